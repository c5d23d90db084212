#include "server/worker/remote_host.h"

#include "server/cluster/protocol.h"
#include "server/stamp.h"

#include <string.h>

typedef struct RemoteDataset {
    Id id;
    int index;
    struct RemoteDataset *next;
} RemoteDataset;

static RemoteHost *self(const Host *host) {
    return (RemoteHost *)host;
}

typedef struct {
    Link *link;
    const char *method, *path;
    Bytes body, reply;
} Call;

static void make_call(Context *cx, void *argument) {
    Call *call = argument;
    call->reply = link_call(cx, call->link, call->method, call->path, call->body);
}

Bytes remote_host_call(Context *cx, const RemoteHost *host, const char *method, const char *suffix,
                       Bytes body) {
    Call call = {host->link, method, arena_printf(cx, "%s%s", host->attempt_path, suffix), body};
    if (context_try(cx, make_call, &call))
        return call.reply;
    if (error_is(&cx->error, ERROR_CONFLICT)) {
        cx->supervisor->cancelled = true;
        context_poll(cx);
    }
    fail_with(cx, &cx->error);
}

static const char *dataset_path(Context *cx, const char *id) {
    return arena_printf(cx, WORK_PATH "/datasets/%s", link_escape(cx, id));
}

static Dataset open_dataset(Context *cx, const Host *host, const char *id) {
    Params described = param_object(
        link_json(cx, self(host)->link, "GET", dataset_path(cx, id), NULL), "description");
    Dataset dataset = {arena_printf(cx, "%s", id), param_int64(described, "rows"),
                       .description = described.json};
    dataset.names = param_texts(described, "columns", &dataset.columns);
    return dataset;
}

// The rows from `done` on that one call can move.
static Matrix next_piece(Matrix rows, int done) {
    return mat_rows(rows, done, MIN(rows.rows - done, protocol_rows_per_call(rows.cols)));
}

static void read_dataset(Context *cx, const Host *host, const Dataset *dataset, int64_t first,
                         Matrix rows) {
    ArenaMark mark = arena_mark(cx);
    for (int done = 0; done < rows.rows; arena_release(cx, mark)) {
        Matrix piece = next_piece(rows, done);
        const char *path = arena_printf(cx, "%s/rows?first=%ld&count=%d",
                                        dataset_path(cx, dataset->id), first + done, piece.rows);
        Bytes numbers = link_call(cx, self(host)->link, "GET", path, (Bytes){0});
        if (numbers.size != mat_size(piece) * sizeof(double))
            fail(cx, ERROR_INTERNAL, "Rows of data set %s came in the wrong size.", dataset->id);
        memcpy(piece.data, numbers.data, numbers.size);
        done += piece.rows;
    }
}

static Dataset create_dataset(Context *cx, const Host *host, const char *const *names,
                              int columns) {
    RemoteHost *remote = self(host);
    json_t *listed = json_strings(names, (size_t)columns);
    json_t *body = JSON_OF({"index", json_integer(remote->created_count)}, {"columns", listed});
    Bytes reply = remote_host_call(cx, remote, "PUT", "/dataset", json_to_text(cx, body));
    RemoteDataset *created = NEW(cx, RemoteDataset);
    created->id = id_from(param_text((Params){cx, NULL, json_parse(cx, reply), ""}, "id"));
    created->index = remote->created_count++;
    created->next = remote->created;
    remote->created = created;
    return (Dataset){created->id.text, 0, columns, names, JSON_OF({"columns", listed})};
}

static void append_rows(Context *cx, const Host *host, Dataset *dataset, Matrix rows) {
    const RemoteDataset *created = self(host)->created;
    while (strcmp(created->id.text, dataset->id) != 0)
        created = created->next;
    ArenaMark mark = arena_mark(cx);
    for (int done = 0; done < rows.rows; arena_release(cx, mark)) {
        Matrix piece = next_piece(rows, done);
        remote_host_call(
            cx, self(host), "PUT",
            arena_printf(cx, "/rows?index=%d&first=%ld", created->index, dataset->rows),
            (Bytes){piece.data, mat_size(piece) * sizeof(double)});
        dataset->rows += piece.rows;
        done += piece.rows;
    }
}

static FinishedJob read_job(Context *cx, const Host *host, const char *id, bool with_params) {
    const char *path = arena_printf(cx, WORK_PATH "/results/%s?params=%s", link_escape(cx, id),
                                    with_params ? "true" : "false");
    Params job = link_json(cx, self(host)->link, "GET", path, NULL);
    return (FinishedJob){param_text(job, "type"), (uint64_t)param_int64(job, "seed"),
                         json_object_get(job.json, "params"), param_json(job, "result")};
}

static json_t *list_children(Context *cx, const Host *host) {
    (void)host;
    fail(cx, ERROR_INTERNAL, "A job with children stays on the daemon.");
}

static void save_checkpoint(Context *cx, const Host *host, Bytes state) {
    ArenaMark mark = arena_mark(cx);
    remote_host_call(cx, self(host), "PUT", "/checkpoint", state);
    arena_release(cx, mark);
}

static Bytes load_checkpoint(Context *cx, const Host *host) {
    return remote_host_call(cx, self(host), "GET", "/checkpoint", (Bytes){0});
}

RemoteHost remote_host(Link *link, const char *attempt_path) {
    return (RemoteHost){{open_dataset, read_dataset, create_dataset, append_rows, read_job,
                         list_children, save_checkpoint, load_checkpoint},
                        link,
                        attempt_path};
}
