// Reading the ids of one side of a market. An unknown or repeated id fails, and is named.
#pragma once

#include "api/params.h"
#include "engine/matching/directory.h"
#include "engine/matching/stable.h"

enum { MAX_PARTICIPANTS = 200000, MAX_ID_BYTES = 256 }; // participants on each side

#define RANKING_HELP "best first; ids inside a nested array are tied"

typedef struct {
    const char *noun;       // "agent" or "arm"
    const Directory *known; // those who joined before this request; may be NULL
    json_t *enrolled;       // this request's, as {id: slot}
    int slots, next_free;
    int *seen_in; // per slot: the last list that named it
    int seen_room, lists;
} Roster;

Roster roster_new(const char *noun, const Directory *known);
// The slot of a participant that this request defines: its old one, or else the first free one.
// Here and below, `name` is the field at fault.
int roster_enrol(Roster *roster, Params params, const char *name, const char *id);
int roster_slot(const Roster *roster, Params params, const char *name, const char *id);

// The array of ids `name`. An entry's utility is minus its place, which tied entries share.
PreferenceList roster_ranking(Roster *roster, Params params, const char *name);
// The same for a set, in which nothing may be nested.
PreferenceList roster_set(Roster *roster, Params params, const char *name);
