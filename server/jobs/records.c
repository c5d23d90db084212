#include "server/jobs/records.h"

#include "api/problem.h"
#include "server/log.h"
#include "server/stamp.h"

void records_fail_missing(Context *cx, const char *id) {
    fail(cx, ERROR_NOT_FOUND, "There is no job \"%.80s\". GET /v1/jobs lists them.", id);
}

JobStatus records_status(const char *name) {
    JobStatus status = JOB_QUEUED;
    while (status < JOB_CANCELLED && strcmp(job_status_names[status], name) != 0)
        status++;
    return status;
}

Bytes records_document(Context *cx, Db *db, const char *id, const char *kind) {
    Rows found = db_select(cx, db,
                           SQL("SELECT body FROM job_documents WHERE job = ? AND kind = ?",
                               sql_text(id), sql_text(kind)));
    return found.count ? sql_bytes(found.row[0][0]) : (Bytes){0};
}

static void save_document(Context *cx, Db *db, const char *id, const char *kind, Bytes body) {
    if (body.size > 0)
        db_run(cx, db,
               SQL("INSERT OR REPLACE INTO job_documents VALUES (?, ?, ?)", sql_text(id),
                   sql_text(kind), sql_blob(body)));
}

void records_set_params(Context *cx, NewJob *job, json_t *params) {
    json_t *echo = submission_echo(params);
    job->params = json_to_text(cx, params);
    job->echo = echo == params ? (Bytes){0} : json_to_text(cx, echo);
}

void records_insert(Context *cx, Db *db, const NewJob *job) {
    db_run(cx, db,
           SQL("INSERT INTO jobs (id, type, status, seed, timeout, label, parent, expected_seconds,"
               " created_at) VALUES (?, ?, 'queued', ?, nullif(?, 0), ?, ?, ?, ?)",
               sql_text(job->id), sql_text(job->type), sql_int((int64_t)job->seed),
               sql_real(job->timeout), sql_text(job->label), sql_text(job->parent),
               sql_real(job->expected_seconds), sql_real(time_now())));
    save_document(cx, db, job->id, "params", job->params);
    save_document(cx, db, job->id, "echo", job->echo);
    if (job->parent)
        db_run(cx, db,
               SQL("INSERT INTO pins VALUES (?, ?)", sql_text(job->parent), sql_text(job->id)));
}

static void pin_each(Context *cx, Db *db, const char *id, json_t *references) {
    size_t i;
    json_t *reference;
    json_array_foreach (references, i, reference) {
        const char *target = json_string_value(json_object_get(reference, "id"));
        if (db_run(cx, db,
                   SQL("INSERT OR REPLACE INTO pins SELECT ?1, ?2"
                       " WHERE ?2 IN (SELECT id FROM datasets) OR ?2 IN (SELECT id FROM jobs)",
                       sql_text(id), sql_text(target))) == 0)
            fail_field(cx, json_string_value(json_object_get(reference, "field")), "unknown_id",
                       "There is nothing with the id \"%.80s\".", target);
    }
}

void records_pin(Context *cx, Db *db, const char *id, References references) {
    pin_each(cx, db, id, references.datasets);
    pin_each(cx, db, id, references.jobs);
}

void records_require_unpinned(Context *cx, Db *db, const char *target) {
    Rows pins = db_select(cx, db,
                          SQL("SELECT job FROM pins WHERE target = ?1"
                              " OR target IN (SELECT id FROM jobs WHERE parent = ?1) LIMIT 1",
                              sql_text(target)));
    if (pins.count > 0)
        fail(cx, ERROR_CONFLICT, "Job %s still needs %.80s. Wait for it, or cancel it.",
             pins.row[0][0].text, target);
}

void records_mark_running(Context *cx, Db *db, const char *id, double started_at) {
    db_run(cx, db,
           SQL("UPDATE jobs SET status = 'running', started_at = coalesce(started_at, ?2)"
               " WHERE id IN (?1, (SELECT parent FROM jobs WHERE id = ?1)) AND +status = 'queued'",
               sql_text(id), sql_real(started_at)));
}

void records_save_checkpoint(Context *cx, Db *db, const char *id, Bytes state) {
    if (db_run(
            cx, db,
            SQL("UPDATE jobs SET crashes = 0 WHERE id = ? AND finished_at IS NULL", sql_text(id))))
        save_document(cx, db, id, "checkpoint", state);
}

bool records_commit_checkpoint(Store *store, const char *id, StoreBody *save, void *argument) {
    Write write = {save, argument};
    store_submit(store, &write);
    if (!store_wait(&write))
        log_line("warning", "%s: no checkpoint: %s", id, write.error.detail);
    return !write.failed;
}

bool records_finish(Context *cx, Db *db, const char *id, const Ending *ending) {
    const Outcome *outcome = &ending->outcome;
    const char *error = outcome->status == JOB_FAILED
                            ? json_to_text(cx, problem_document(cx, &outcome->error, 422)).data
                            : NULL;
    if (!db_run(cx, db,
                SQL("UPDATE jobs SET status = ?, error = ?, progress = ?, compute_seconds = ?,"
                    " peak_bytes = ?, started_at = coalesce(started_at, ?), finished_at = ?"
                    " WHERE id = ? AND finished_at IS NULL",
                    sql_text(job_status_names[outcome->status]), sql_text(error),
                    sql_real(outcome->status == JOB_SUCCEEDED ? 1 : ending->progress),
                    sql_real(outcome->compute_seconds), sql_int((int64_t)ending->peak_bytes),
                    sql_real(ending->started_at), sql_real(time_now()), sql_text(id))))
        return false;
    save_document(cx, db, id, "result", ending->result);
    db_run(cx, db,
           SQL("DELETE FROM job_documents WHERE job = ? AND kind = 'checkpoint'", sql_text(id)));
    db_run(cx, db, SQL("DELETE FROM pins WHERE job = ?", sql_text(id)));
    return true;
}

void records_delete(Context *cx, Db *db, const char *id) {
    Rows found = db_select(cx, db, SQL("SELECT status FROM jobs WHERE id = ?", sql_text(id)));
    if (found.count == 0)
        records_fail_missing(cx, id);
    if (records_status(found.row[0][0].text) <= JOB_RUNNING)
        fail(cx, ERROR_CONFLICT, "Job %s has not ended. Cancel it first.", id);
    records_require_unpinned(cx, db, id);
    db_run(cx, db, SQL("DELETE FROM jobs WHERE id = ?", sql_text(id)));
}
