#include "server/worker/last_words.h"

#include "server/log.h"
#include "server/thread.h"
#include "server/worker/assignment.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 3000, STEP_MILLISECONDS = 5 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

// A signal handler can be given nothing, so this is global.
static struct {
    LastWords *say;
    void *owner;
    pthread_t thread;
    sem_t woken;
    const Assignment *_Atomic culprit;
    atomic_bool said;
    struct sigaction earlier_actions[NSIG];
} watch;

static void on_fatal_signal(int number, siginfo_t *info, void *unused) {
    (void)unused;
    const Assignment *assignment = assignment_current(), *none = NULL;
    if (assignment && (info->si_code > 0 || info->si_pid == getpid())) {
        if (atomic_compare_exchange_strong(&watch.culprit, &none, assignment))
            sem_post(&watch.woken);
        for (int waited = 0; !watch.said && waited < PATIENCE_MILLISECONDS;
             waited += STEP_MILLISECONDS)
            poll(NULL, 0, STEP_MILLISECONDS);
    }
    sigaction(number, &watch.earlier_actions[number], NULL);
    if (info->si_code <= 0) // a fault happens again by itself
        raise(number);
}

static void *wait_to_speak(void *unused) {
    while (sem_wait(&watch.woken) != 0) {
    }
    const Assignment *culprit = watch.culprit;
    if (culprit) {
        log_line("error", "%s crashed this worker", culprit->job.text);
        watch.say(watch.owner, culprit->attempt.text);
    }
    watch.said = true;
    return unused;
}

static void stop(void *unused) {
    (void)unused;
    sem_post(&watch.woken);
    pthread_join(watch.thread, NULL);
}

void last_words_watch(Context *cx, LastWords *say, void *owner) {
    watch.say = say;
    watch.owner = owner;
    sem_init(&watch.woken, 0, 0);
    thread_require(cx, &watch.thread, "last words", wait_to_speak, NULL);
    context_defer(cx, stop, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &watch.earlier_actions[fatal_signals[i]]);
}
