// POST /v1/jobs: check, store, queue, and then answer as `?wait=` asks.
#include "server/jobs/handlers.h"

#include "server/http/idempotency.h"
#include "server/jobs/scheduler.h"
#include "server/webhooks/webhooks.h"

enum { BULKY_PARAMS_BYTES = 1 << 20 };

typedef struct {
    Request *request;
    Task **tasks; // the job, then its children
    NewJob *rows;
    int count;
    size_t bytes;
    bool has_run;
    int owned; // how many of the tasks are still ours to free
} Intake;

static void free_tasks(const Intake *intake) {
    for (int i = 0; i < intake->owned; i++)
        task_free(intake->tasks[i]);
}

static void describe_child(Context *cx, Intake *intake, Params child) {
    Task *task = task_new(cx, intake->request->server, id_new("job").text);
    NewJob *row = &intake->rows[intake->owned];
    intake->tasks[intake->owned++] = task;
    *row = (NewJob){task->id.text,
                    param_text(child, "type"),
                    param_text(child, "label"),
                    intake->rows[0].id,
                    (uint64_t)param_int64(child, "seed"),
                    intake->rows[0].timeout,
                    param_number(child, "seconds")};
    records_set_params(cx, row, param_json(child, "params"));
    intake->bytes += row->params.size;
}

// Runs in the job's own context, where its JSON lives.
static void describe_jobs(Context *cx, void *argument) {
    Intake *intake = argument;
    Task *task = intake->tasks[0];
    Submission *submission = task->submission;
    const JobType *type = submission->type;
    json_t *children =
        type->children ? type->children(&submission->job, submission->prepared) : NULL;
    intake->count = 1 + (int)json_array_size(children);
    scheduler_require_room(cx, task->server->scheduler, intake->count);

    intake->tasks = NEW_ARRAY(intake->request->cx, Task *, intake->count);
    intake->tasks[0] = task;
    intake->rows = NEW_ARRAY(cx, NewJob, intake->count);
    intake->rows[0] = (NewJob){task->id.text,
                               type->name,
                               task->label,
                               NULL,
                               submission->job.seed,
                               task->timeout,
                               fmin(submission->demand.seconds, 1e12)};
    records_set_params(cx, &intake->rows[0], submission->job.params.json);
    intake->bytes = intake->rows[0].params.size;
    for (size_t i = 0; i < json_array_size(children); i++)
        describe_child(cx, intake, (Params){cx, NULL, json_array_get(children, i), ""});
}

static void insert_jobs(Context *cx, Db *db, void *argument) {
    const Intake *intake = argument;
    Task *task = intake->tasks[0];
    for (int i = 0; i < intake->count; i++)
        records_insert(cx, db, &intake->rows[i]);
    records_pin(cx, db, task->id.text, task->submission->job.references);
    if (task->webhook)
        webhooks_register(cx, db, task->id.text, task->webhook);
    idempotency_record(cx, db, intake->request, 202, (Bytes){task->id.text, strlen(task->id.text)});
    if (intake->has_run)
        task_record_ending(cx, db, task);
}

static void take_in(Context *cx, void *argument) {
    Intake *intake = argument;
    Request *request = intake->request;
    Task *task = intake->tasks[0];
    task_read_request(task, request);
    if (!context_try(&task->cx, describe_jobs, intake))
        fail_with(cx, &task->cx.error);
    // For a caller who waits anyway, a tiny job and its result share one commit.
    intake->has_run = task_is_tiny(task) && param_number(request->query, "wait") > 0;
    if (intake->has_run)
        task_run(task);
    Write write = {insert_jobs, intake, intake->bytes > BULKY_PARAMS_BYTES ? intake->bytes : 0};
    store_submit(request->server->store, &write);
    if (!store_wait(&write))
        fail_with(cx, &write.error);
    if (intake->has_run) {
        task_report_ending(task);
    } else {
        intake->owned = 0;
        scheduler_take(request->server->scheduler, intake->tasks, intake->count);
    }
}

static const char *submit_new(Request *request) {
    Context *cx = request->cx;
    const char *id = arena_printf(cx, "%s", id_new("job").text);
    Task *task = task_new(cx, request->server, id);
    Intake intake = {request, &task, .owned = 1};
    bool taken = context_try(cx, take_in, &intake);
    free_tasks(&intake);
    if (!taken)
        fail_with(cx, &cx->error);
    return id;
}

static const char *submitted_before(Request *request, const char *id) {
    const Sql *find = SQL("SELECT 1 FROM jobs WHERE id = ?", sql_text(id));
    if (store_select(request->cx, request->server->store, find).count == 0)
        fail(request->cx, ERROR_CONFLICT,
             "This Idempotency-Key made job %s, which has been deleted. Use a new key to run it "
             "again.",
             id);
    return id;
}

// What a key records is the job's id, so a retry that waits gets the job as it stands now.
void jobs_submit(Request *request) {
    FirstReply first = idempotency_claim(request);
    const char *id =
        first.status ? submitted_before(request, first.body.data) : submit_new(request);
    request_drop_body(request);
    jobs_answer_after(request, id, param_number(request->query, "wait"), ANSWER_AS_SUBMISSION);
}
