#include "server/notifier.h"

#include "engine/core/hash.h"
#include "server/thread.h"

#include <math.h>

enum { BUCKETS = 256 };
// Deadlines are met this coarsely, which bounds how often the watchers are scanned.
#define TICK_SECONDS 0.02

struct Notifier {
    pthread_t timer;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Watcher *buckets[BUCKETS];
    double next_scan;
    bool stopping;
};

static void wake(Watcher *watcher) {
    watcher->announced = !watcher->sleeping;
    if (watcher->sleeping) {
        watcher->sleeping = false;
        watcher->wake(watcher->owner);
    }
}

static void *wake_when_due(void *argument) {
    Notifier *notifier = argument;
    pthread_mutex_lock(&notifier->lock);
    while (!notifier->stopping) {
        double now = clock_seconds(), earliest = now + 3600;
        for (int i = 0; i < BUCKETS; i++)
            for (Watcher *watcher = notifier->buckets[i]; watcher; watcher = watcher->next) {
                if (watcher->sleeping && watcher->deadline <= now)
                    wake(watcher);
                else if (watcher->sleeping)
                    earliest = fmin(earliest, watcher->deadline);
            }
        notifier->next_scan = fmax(earliest, now + TICK_SECONDS);
        thread_wait_until(&notifier->changed, &notifier->lock, notifier->next_scan);
    }
    pthread_mutex_unlock(&notifier->lock);
    return NULL;
}

static void stop(void *argument) {
    Notifier *notifier = argument;
    pthread_mutex_lock(&notifier->lock);
    notifier->stopping = true;
    pthread_mutex_unlock(&notifier->lock);
    pthread_cond_signal(&notifier->changed);
    pthread_join(notifier->timer, NULL);
}

Notifier *notifier_start(Context *cx) {
    Notifier *notifier = NEW(cx, Notifier);
    *notifier = (Notifier){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    thread_require(cx, &notifier->timer, "timer", wake_when_due, notifier);
    context_defer(cx, stop, notifier);
    return notifier;
}

static void unlink_watcher(Watcher *watcher) {
    if (!watcher->link)
        return;
    *watcher->link = watcher->next;
    if (watcher->next)
        watcher->next->link = watcher->link;
    watcher->link = NULL;
}

void notifier_subscribe(Notifier *notifier, Watcher *watcher, const char *topic) {
    pthread_mutex_lock(&notifier->lock);
    unlink_watcher(watcher);
    watcher->topic = hash_text(topic);
    watcher->link = &notifier->buckets[watcher->topic % BUCKETS];
    watcher->next = *watcher->link;
    if (watcher->next)
        watcher->next->link = &watcher->next;
    *watcher->link = watcher;
    pthread_mutex_unlock(&notifier->lock);
}

void notifier_unsubscribe(Notifier *notifier, Watcher *watcher) {
    pthread_mutex_lock(&notifier->lock);
    unlink_watcher(watcher);
    pthread_mutex_unlock(&notifier->lock);
}

void notifier_sleep(Notifier *notifier, Watcher *watcher, double deadline) {
    pthread_mutex_lock(&notifier->lock);
    watcher->sleeping = true;
    watcher->deadline = deadline;
    if (watcher->announced)
        wake(watcher);
    else if (deadline + TICK_SECONDS < notifier->next_scan)
        pthread_cond_signal(&notifier->changed);
    pthread_mutex_unlock(&notifier->lock);
}

void notifier_announce(Notifier *notifier, const char *topic) {
    uint64_t hash = hash_text(topic);
    pthread_mutex_lock(&notifier->lock);
    for (Watcher *watcher = notifier->buckets[hash % BUCKETS]; watcher; watcher = watcher->next)
        if (watcher->topic == hash)
            wake(watcher);
    pthread_mutex_unlock(&notifier->lock);
}

void notifier_announce_all(Notifier *notifier) {
    pthread_mutex_lock(&notifier->lock);
    for (int i = 0; i < BUCKETS; i++)
        for (Watcher *watcher = notifier->buckets[i]; watcher; watcher = watcher->next)
            wake(watcher);
    pthread_mutex_unlock(&notifier->lock);
}
