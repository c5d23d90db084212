// Waiting without a thread: a watcher is called back when its topic is announced or time runs out.
//
// Subscribe first, then look at the state, then sleep. An announcement in between is not lost.
#pragma once

#include "engine/core/context.h"

typedef struct Notifier Notifier;

// Zero it, then set `wake` and `owner`.
typedef struct Watcher {
    void (*wake)(void *owner); // called once per sleep, under the notifier's lock: keep it short
    void *owner;

    uint64_t topic; // hashed; a collision only wakes a watcher early
    double deadline;
    bool sleeping, announced;
    struct Watcher *next, **link;
} Watcher;

// Stops when `cx` closes.
Notifier *notifier_start(Context *cx);
void notifier_subscribe(Notifier *notifier, Watcher *watcher, const char *topic);
void notifier_unsubscribe(Notifier *notifier, Watcher *watcher);
// Wakes the watcher at once if its topic was announced since it subscribed or last woke.
void notifier_sleep(Notifier *notifier, Watcher *watcher, double deadline);
void notifier_announce(Notifier *notifier, const char *topic);
// Wakes every watcher, for shutdown.
void notifier_announce_all(Notifier *notifier);
