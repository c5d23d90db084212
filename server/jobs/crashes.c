#include "server/jobs/crashes.h"

#include "server/fatal.h"
#include "server/jobs/task.h"
#include "server/log.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_CRASHES = 2 };

static const char *note_path; // global, for the signal handler

static void note_crash(void) {
    const Task *task = task_current();
    int note = task ? open(note_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (note >= 0 && write(note, &task->id, sizeof task->id) > 0)
        fsync(note);
}

static void count_crash(Context *cx, Db *db, void *id) {
    Rows counted = db_select(
        cx, db,
        SQL("UPDATE jobs SET crashes = crashes + 1 WHERE id = ? RETURNING crashes", sql_text(id)));
    if (counted.count == 0 || counted.row[0][0].integer < MAX_CRASHES)
        return;
    Error error = {
        "crashed", "",
        "This job crashed the daemon twice, so it will not run again. Please report it."};
    records_finish(cx, db, id, &(Ending){outcome_of_error(&error), .started_at = NAN});
}

void crashes_watch(Context *cx, Store *store, const char *db_path) {
    note_path = arena_printf(cx, "%s-crash", db_path);
    int note = open(note_path, O_RDONLY | O_CLOEXEC);
    if (note >= 0) {
        Id id = {0};
        bool named = read(note, id.text, sizeof id.text - 1) > 0;
        close(note);
        unlink(note_path);
        if (named) {
            log_line("error", "%s crashed the daemon", id.text);
            store_write(cx, store, count_crash, id.text);
        }
    }
    fatal_watch(note_crash);
}
