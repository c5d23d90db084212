#include "server/cluster/roster.h"

#include "server/log.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_ids(const void *first, const void *second) {
    return strcmp(first, second);
}

void roster_init(Roster *roster) {
    *roster = (Roster){0};
    TAILQ_INIT(&roster->entries);
}

void roster_clear(void *roster) {
    tdestroy(((Roster *)roster)->by_id, free);
}

RosterEntry *roster_find(Roster *roster, const char *id) {
    RosterEntry **found = tfind(id, &roster->by_id, compare_ids);
    return found ? *found : NULL;
}

static void count_in(Roster *roster, const RosterEntry *entry, int sign) {
    roster->count += sign;
    roster->refusing += sign * entry->refusing;
    roster->cores += entry->refusing ? 0 : sign * entry->card.cores;
}

RosterEntry *roster_add(Roster *roster, const WorkerCard *card) {
    RosterEntry *entry = malloc(sizeof *entry);
    if (entry)
        *entry = (RosterEntry){*card, strcmp(card->release, FLYBALL_VERSION) != 0};
    if (!entry || !tsearch(entry, &roster->by_id, compare_ids)) {
        free(entry);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&roster->entries, entry, in_order);
    count_in(roster, entry, 1);
    log_line(entry->refusing ? "warning" : "info",
             "%s joined from %s, with %d cores and release %s", card->id.text, card->host,
             card->cores, card->release);
    return entry;
}

void roster_remove(Roster *roster, RosterEntry *entry) {
    tdelete(entry, &roster->by_id, compare_ids);
    TAILQ_REMOVE(&roster->entries, entry, in_order);
    count_in(roster, entry, -1);
    free(entry);
}
