#include "server/worker/last_words.h"

#include "server/fatal.h"
#include "server/log.h"
#include "server/thread.h"
#include "server/worker/assignment.h"

#include <poll.h>
#include <semaphore.h>

enum { PATIENCE_MILLISECONDS = 3000, STEP_MILLISECONDS = 5 };

// A signal handler can be given nothing, so this is global.
static struct {
    LastWords *say;
    void *owner;
    pthread_t thread;
    sem_t woken;
    const Assignment *_Atomic culprit;
    atomic_bool said;
} watch;

static void wait_for_last_words(void) {
    const Assignment *assignment = assignment_current(), *none = NULL;
    if (!assignment)
        return;
    if (atomic_compare_exchange_strong(&watch.culprit, &none, assignment))
        sem_post(&watch.woken);
    for (int waited = 0; !watch.said && waited < PATIENCE_MILLISECONDS; waited += STEP_MILLISECONDS)
        poll(NULL, 0, STEP_MILLISECONDS);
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
    fatal_watch(wait_for_last_words);
}
