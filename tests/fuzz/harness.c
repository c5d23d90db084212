#include "tests/fuzz/harness.h"

#include <string.h>

enum { MEMORY_BYTES = 128 << 20, LOG_ROWS = 120 };
#define SECONDS 0.02

bool harness_run(ContextBody *body, void *argument) {
    json_setup();
    Supervisor supervisor = {.memory_limit = MEMORY_BYTES, .deadline = clock_seconds() + SECONDS};
    Context cx = {&supervisor};
    bool done = context_try(&cx, body, argument);
    context_close(&cx);
    return done;
}

json_t *parse_text(Context *cx, const char *text) {
    return json_parse(cx, (Bytes){text, strlen(text)});
}

static Dataset open_dataset(Context *cx, const Host *host, const char *id) {
    (void)host;
    static const char *const names[] = {"time", "power", "temperature", NULL};
    if (strcmp(id, "DATASET") != 0)
        fail(cx, ERROR_NOT_FOUND, "no such data set");
    return (Dataset){id, LOG_ROWS, 3, names, JSON_OF({"columns", json_strings(names, 3)})};
}

static void read_dataset(Context *cx, const Host *host, const Dataset *dataset, int64_t first,
                         Matrix rows) {
    (void)cx, (void)host, (void)dataset;
    Random random = random_stream(1, "log", 0);
    double temperature = 0;
    for (int t = 0; t < first + rows.rows; t++) {
        double power = random_normal(&random);
        if (t >= first)
            mat_assign(mat_rows(rows, t - (int)first, 1),
                       (Matrix){1, 3, (double[]){t, power, temperature}});
        temperature = 0.8 * temperature + power + 0.1 * random_normal(&random);
    }
}

static Dataset create_dataset(Context *cx, const Host *host, const char *const *names,
                              int columns) {
    (void)cx, (void)host;
    return (Dataset){"created", 0, columns, names};
}

static void append_rows(Context *cx, const Host *host, Dataset *dataset, Matrix rows) {
    (void)host;
    dataset->rows += mat_copy(cx, rows).rows;
}

static FinishedJob read_job(Context *cx, const Host *host, const char *id, bool with_params) {
    (void)host, (void)id, (void)with_params;
    fail(cx, ERROR_NOT_FOUND, "no such job");
}

static void save_checkpoint(Context *cx, const Host *host, Bytes state) {
    (void)cx, (void)host, (void)state;
}

static Bytes load_checkpoint(Context *cx, const Host *host) {
    (void)cx, (void)host;
    return (Bytes){0};
}

const Host harness_host = {
    .dataset_open = open_dataset,
    .dataset_read = read_dataset,
    .dataset_create = create_dataset,
    .dataset_append = append_rows,
    .job_read = read_job,
    .checkpoint_save = save_checkpoint,
    .checkpoint_load = load_checkpoint,
};
