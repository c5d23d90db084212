// What a worker does with a job, from its claim to its outcome.
//
// Each step runs between `board_enter` and `board_leave`. So the attempt is the current one for as
// long as the step takes, commit included, and that is the whole fence.
#include "server/routes.h"

#include "api/problem.h"
#include "server/cluster/cluster.h"
#include "server/cluster/protocol.h"

#include <stdlib.h>

#define ATTEMPT_PATH WORK_PATH "/jobs/{id}/{attempt}"
#define COMMIT_CHECK_SECONDS 1.0

enum { MAX_BODY_BYTES = MAX_RESULT_BYTES + (1 << 20) };

// A data set that the attempt is writing. It goes with the task's arena if the attempt is revoked.
typedef struct DraftDataset {
    Dataset dataset;
    struct DraftDataset *next;
} DraftDataset;

typedef struct {
    Request *request;
    Task *task;
    Leaving leaving;
} Call;

static Attempt attempt_of(const Request *request) {
    cluster_id(request, request->path_values[1]);
    return (Attempt){request->path_values[0], request->path_values[1]};
}

static Call enter(Request *request) {
    return (Call){request,
                  board_enter(request->cx, cluster_of(request)->board, attempt_of(request))};
}

// What outlasts the request is done in the task's context, and the rest in the request's.
static void serve(Call *call, Context *cx, ContextBody *step) {
    bool served = context_try(cx, step, call);
    Error error = cx->error;
    board_leave(cluster_of(call->request)->board, call->task, call->leaving);
    if (!served)
        fail_with(call->request->cx, &error);
}

static void reply_done(Request *request) {
    reply_bytes(request, 204, NULL, (Bytes){0});
}

// Collects a body that may be larger than other JSON is allowed to be.
static void gather(Request *request) {
    const char *length = request_header(request, "Content-Length");
    Text *body = request->state;
    if (!body) {
        body = request->state = NEW(request->cx, Text);
        body->cx = request->cx;
        text_reserve(body, length ? MIN(strtoull(length, NULL, 10), MAX_BODY_BYTES) : 0);
    }
    if (body->size + request->bytes.size > MAX_BODY_BYTES)
        fail(request->cx, ERROR_TOO_LARGE, "A worker may send %d MB at once.",
             MAX_BODY_BYTES >> 20);
    if (request->bytes.size > 0)
        text_append(body, request->bytes.data, request->bytes.size);
}

static Bytes gathered(const Request *request) {
    const Text *body = request->state;
    return (Bytes){body->data, body->size};
}

// Claiming

typedef struct {
    const Task *task;
    Blame blame;
} Claim;

static void write_claim(Context *cx, Db *db, void *argument) {
    const Claim *claim = argument;
    const Task *task = claim->task;
    records_mark_running(cx, db, task->id.text, task->started_at);
    db_run(cx, db,
           SQL("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?)", sql_text(task->id.text),
               sql_text(task->placement.attempt.text), sql_text(task->placement.worker.text),
               sql_text(FLYBALL_VERSION), sql_int(claim->blame.crashes),
               sql_int(claim->blame.losses)));
}

static void grant(Context *cx, void *argument) {
    Call *call = argument;
    Server *server = call->request->server;
    Claim claim = {call->task, board_blame(server->cluster->board, call->task)};
    call->leaving = LEAVE_GIVEN_UP;
    store_write(cx, server->store, write_claim, &claim);
    const SqlValue *row =
        store_select(cx, server->store,
                     SQL("SELECT type, seed, coalesce(timeout, 0) FROM jobs WHERE id = ?",
                         sql_text(call->task->id.text)))
            .row[0];
    reply_json(call->request, 200,
               JSON_OF({"type", json_string(row[0].text)}, {"seed", json_integer(row[1].integer)},
                       {"timeout", json_double(options_timeout(&server->options, row[2].real))},
                       {"memory_mb", json_integer(server->options.job_memory_mb)},
                       {"alone", json_boolean(claim.blame.suspect)}));
    call->leaving = LEAVE_HELD;
}

static void claim(Request *request) {
    Board *board = cluster_of(request)->board;
    if (strcmp(param_text(request->body, "release"), FLYBALL_VERSION) != 0)
        param_fail(request->body, "release", "must be the daemon's, " FLYBALL_VERSION ".");
    Id worker = cluster_id(request, param_text(request->body, "worker"));
    serve(&(Call){request, board_claim(request->cx, board, attempt_of(request), worker.text)},
          request->cx, grant);
}

// Params and checkpoints

static void read_document(Context *cx, Db *db, void *argument) {
    Request *request = argument;
    const Route *route = request->route;
    reply_bytes(request, 200, route->media_type,
                records_document(cx, db, request->path_values[0], route->detail));
}

static void send_document(Request *request) {
    board_leave(cluster_of(request)->board, enter(request).task, LEAVE_HELD);
    store_read(request->cx, request->server->store, read_document, request);
}

static void write_checkpoint(Context *cx, Db *db, void *argument) {
    const Request *request = argument;
    const char *job = request->path_values[0];
    records_save_checkpoint(cx, db, job, gathered(request));
    db_run(cx, db, SQL("UPDATE attempts SET crashes = 0, losses = 0 WHERE job = ?", sql_text(job)));
}

static void commit_checkpoint(Context *cx, void *argument) {
    (void)cx;
    Call *call = argument;
    if (records_commit_checkpoint(call->request->server->store, call->task->id.text,
                                  write_checkpoint, call->request))
        call->leaving = LEAVE_CHECKPOINTED;
}

static void save_checkpoint(Request *request) {
    Call call = enter(request);
    serve(&call, request->cx, commit_checkpoint);
    reply_done(request);
}

// Data sets

// A restart of the daemon keeps an attempt but not its data sets, so then the job starts over.
static _Noreturn void fail_drafts_lost(Context *cx, Call *call) {
    call->leaving = LEAVE_GIVEN_UP;
    fail(cx, ERROR_CONFLICT, "The daemon does not have all that this attempt wrote.");
}

// Where the attempt's data set of that index is, or would go.
static DraftDataset **draft_at(Context *cx, Call *call, int index) {
    DraftDataset **place = &call->task->placement.datasets;
    for (; index > 0; index--, place = &(*place)->next)
        if (!*place)
            fail_drafts_lost(cx, call);
    return place;
}

static void begin_draft(Context *cx, void *argument) {
    Call *call = argument;
    Request *request = call->request;
    DraftDataset **place = draft_at(cx, call, param_int(request->body, "index"));
    if (!*place) {
        Params kept = {cx, NULL, json_deep_copy(request->body.json), ""};
        int columns;
        const char *const *names = param_texts(kept, "columns", &columns);
        if (columns == 0)
            param_fail(kept, "columns", "must name a column.");
        const Host *host = &call->task->host.host;
        DraftDataset *draft = NEW(cx, DraftDataset);
        draft->dataset = host->dataset_create(cx, host, names, columns);
        *place = draft;
    }
    request->state = arena_printf(request->cx, "%s", (*place)->dataset.id);
}

static void create_dataset(Request *request) {
    Call call = enter(request);
    serve(&call, &call.task->cx, begin_draft);
    reply_json(request, 200, JSON_OF({"id", json_string(request->state)}));
}

static void extend_draft(Context *cx, void *argument) {
    Call *call = argument;
    const Request *request = call->request;
    DraftDataset *draft = *draft_at(cx, call, param_int(request->query, "index"));
    int64_t first = param_int64(request->query, "first");
    if (!draft || first > draft->dataset.rows)
        fail_drafts_lost(cx, call);
    Bytes numbers = gathered(request);
    size_t row_bytes = (size_t)draft->dataset.columns * sizeof(double);
    if (numbers.size % row_bytes != 0)
        fail(cx, ERROR_UNPARSABLE, "The body must hold whole rows, of %zu bytes.", row_bytes);
    if (first < draft->dataset.rows) // a repeated call
        return;
    const Host *host = &call->task->host.host;
    Matrix rows = {.rows = (int)(numbers.size / row_bytes),
                   .cols = draft->dataset.columns,
                   .data = (double *)numbers.data};
    host->dataset_append(cx, host, &draft->dataset, rows);
}

static void append_rows(Request *request) {
    Call call = enter(request);
    serve(&call, &call.task->cx, extend_draft);
    reply_done(request);
}

// The outcome

static const Field outcome_fields[] = {
    {"status", FIELD_TEXT,
     "A job that nobody cancelled, and is reported so, goes to another worker.", .required = true,
     .choices = CHOICES("succeeded", "failed", "cancelled")},
    {"result", FIELD_OBJECT, "The result, if there is one."},
    {"error", FIELD_OBJECT, "Why it failed.", .fields = problem_fields},
    {"datasets", FIELD_INTEGER, "How many data sets it created.", .fallback = "0", .min = 0,
     .max = 1e6},
    {"progress", FIELD_NUMBER, "The share that was done.", .fallback = "0", .min = 0, .max = 1},
    {"compute_seconds", FIELD_NUMBER, "The wall time of the engine call.", .min = 0, .max = 1e12},
    {"peak_bytes", FIELD_INTEGER, "The most memory that it held.", .fallback = "0", .min = 0,
     .max = INFINITY},
    {0},
};

static void read_outcome(Context *cx, void *argument) {
    Call *call = argument;
    Task *task = call->task;
    Params body = {cx, NULL, json_parse(cx, gathered(call->request)), ""};
    fields_check(cx, outcome_fields, body.json, "", NULL);
    JobStatus status = records_status(param_text(body, "status"));
    if (status == JOB_CANCELLED && !task->supervisor.cancelled) {
        call->leaving = LEAVE_GIVEN_UP;
        return;
    }
    json_t *result =
        status == JOB_SUCCEEDED || param_has(body, "result") ? param_json(body, "result") : NULL;
    if (result && *draft_at(cx, call, param_int(body, "datasets")))
        fail_drafts_lost(cx, call);
    Outcome outcome = {status, result, protocol_error(json_object_get(body.json, "error")),
                       param_number_or(body, "compute_seconds", NAN)};
    task->ending = (Ending){outcome, .progress = param_number(body, "progress"),
                            .started_at = task->started_at,
                            .peak_bytes = (size_t)param_int64(body, "peak_bytes")};
    task_make_storable(task);
    call->leaving = LEAVE_ENDED;
}

// Until it is told, the worker keeps its result and would send it again.
static void answer_once_recorded(Request *request) {
    Rows unfinished = store_select(request->cx, request->server->store,
                                   SQL("SELECT 1 FROM jobs WHERE id = ? AND finished_at IS NULL",
                                       sql_text(request->path_values[0])));
    if (unfinished.count == 0)
        reply_done(request);
    else if (request->server->stopping || request_abandoned(request))
        fail(request->cx, ERROR_STOPPING, "The outcome is not recorded yet. Send it again.");
    else
        request_sleep(request, clock_seconds() + COMMIT_CHECK_SECONDS, answer_once_recorded);
}

static void take_outcome(Request *request) {
    request_watch(request, request->path_values[0]);
    Call call = enter(request);
    serve(&call, &call.task->cx, read_outcome);
    if (call.leaving == LEAVE_ENDED)
        request_sleep(request, clock_seconds() + COMMIT_CHECK_SECONDS, answer_once_recorded);
    else
        reply_done(request);
}

static const Field claim_fields[] = {
    {"worker", FIELD_TEXT, "The worker's id.", .required = true},
    {"release", FIELD_TEXT, "Its release, which must be the daemon's.", .required = true},
    {0},
};

static const Field grant_fields[] = {
    {"type", FIELD_TEXT, "The job's type."},
    {"seed", FIELD_INTEGER, "Its seed."},
    {"timeout", FIELD_NUMBER, "Seconds that it may run; 0 for no limit."},
    {"memory_mb", FIELD_INTEGER, "The daemon's --job-memory."},
    {"alone", FIELD_BOOLEAN, "Whether the worker must run nothing beside it."},
    {0},
};

static const Field draft_fields[] = {
    {"index", FIELD_INTEGER, "How many data sets the attempt began before.", .required = true,
     .min = 0, .max = 1e6},
    {"columns", FIELD_TEXT, "The names of its columns.", LIST, .required = true},
    {0},
};

static const Field rows_query[] = {
    {"index", FIELD_INTEGER, "The data set's.", .required = true, .min = 0, .max = 1e6},
    {"first", FIELD_INTEGER, "How many rows were sent before.", .required = true, .min = 0,
     .max = INFINITY},
    {0},
};

static json_t *bytes_schema(Context *cx, const Route *route) {
    (void)cx, (void)route;
    return JSON_OF({"description", json_string("Raw bytes.")});
}

static json_t *outcome_schema(Context *cx, const Route *route) {
    (void)route;
    return fields_schema(cx, outcome_fields, SCHEMA_OF_REQUEST);
}

const Route attempt_routes[] = {
    {"PUT", ATTEMPT_PATH, "For workers: claim a job.", claim, .body = claim_fields,
     .reply = grant_fields},
    {"GET", ATTEMPT_PATH "/params", "For workers: read the job's params, whole.", send_document,
     .media_type = "application/json", .privileged = true, .detail = "params"},
    {"GET", ATTEMPT_PATH "/checkpoint", "For workers: read its last checkpoint, if any.",
     send_document, .media_type = "application/octet-stream", .privileged = true,
     .detail = "checkpoint"},
    {"PUT", ATTEMPT_PATH "/checkpoint", "For workers: save a checkpoint.", save_checkpoint,
     .quiet = true, .status = 204, .body_schema = bytes_schema, .receive = gather},
    {"PUT", ATTEMPT_PATH "/dataset", "For workers: begin a data set.", create_dataset,
     .body = draft_fields,
     .reply = (const Field[]){{"id", FIELD_TEXT, "Its id, once the job has ended."}, {0}}},
    {"PUT", ATTEMPT_PATH "/rows", "For workers: add rows to it, as little-endian doubles.",
     append_rows, rows_query, .quiet = true, .status = 204, .body_schema = bytes_schema,
     .receive = gather},
    {"PUT", ATTEMPT_PATH "/outcome", "For workers: end the job.", take_outcome, .status = 204,
     .body_schema = outcome_schema, .receive = gather},
    {0},
};
