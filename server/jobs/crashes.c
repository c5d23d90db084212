#include "server/jobs/crashes.h"

#include "server/jobs/task.h"
#include "server/log.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { MAX_CRASHES = 2, SPARE_STACK_BYTES = 64 << 10 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

// A signal handler can be given nothing, so these are global.
static const char *note_path;
static struct sigaction earlier_actions[NSIG];

static void note_crash(int number, siginfo_t *info, void *unused) {
    (void)unused;
    const Task *task = task_current();
    bool own_fault = info->si_code > 0 || info->si_pid == getpid();
    int note = task && own_fault ? open(note_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (note >= 0 && write(note, &task->id, sizeof task->id) > 0)
        fsync(note);
    sigaction(number, &earlier_actions[number], NULL);
    if (info->si_code <= 0) // a fault happens again by itself
        raise(number);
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
    struct sigaction action = {.sa_sigaction = note_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
}

void crashes_guard(void (*body)(void *argument), void *argument) {
    char spare[SPARE_STACK_BYTES];
    stack_t earlier;
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, &earlier);
    body(argument);
    sigaltstack(&earlier, NULL);
}
