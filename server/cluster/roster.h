// The workers that have reported lately. The board owns it, and its lock guards it.
#pragma once

#include "server/stamp.h"

#include <sys/queue.h>

// What a worker says of itself.
typedef struct {
    Id id; // first, so that a worker can be looked up by an id
    char host[72], release[32];
    int cores;
} WorkerCard;

typedef struct RosterEntry {
    WorkerCard card;
    bool refusing; // it is of another release
    int running;   // counted only for a copy
    int64_t finished;
    double heard_at;
    int silent_ticks;
    TAILQ_ENTRY(RosterEntry) in_order;
} RosterEntry;

typedef struct {
    void *by_id; // a search tree
    TAILQ_HEAD(, RosterEntry) entries;
    int count, refusing;
    int cores; // of those that take work
} Roster;

void roster_init(Roster *roster);
void roster_clear(void *roster);
RosterEntry *roster_find(Roster *roster, const char *id);
// NULL without memory.
RosterEntry *roster_add(Roster *roster, const WorkerCard *card);
void roster_remove(Roster *roster, RosterEntry *entry);
