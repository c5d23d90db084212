// What a live resource is: a state machine that the runner (server/live) keeps durable.
//
// The runner checks a call against its tables, runs one call at a time on each resource, replays
// idempotency keys, and replies after the commit. A call that fails changes nothing.
//
// A learner's decision is simply its new state. Each call gets a private copy, loaded into the
// call's arena, and changes it freely; the runner then saves it, if it differs. So a learner is
// `create`, `archive` and its calls, and can ignore all that is marked "resident" below.
//
// A resident type is too large to copy. Its state stays on the heap and its calls only read it:
// they write what they decided as an event, which `apply` carries out, then and on every replay.
#pragma once

#include "api/formats/archive.h"
#include "api/params.h"

// What creating any of them takes. The runner reads these.
#define LIVE_CREATION_FIELDS                                                                       \
    {"seed", FIELD_INTEGER, "Drawn if absent.", .min = 0, .max = INFINITY}, {                      \
        "label", FIELD_TEXT, "A name of your own."                                                 \
    }

typedef struct LiveRequest LiveRequest;

// Resident: the name of a record. Records hold what grows with age, and so stays out of the state.
typedef struct {
    int kind;
    int64_t number, part;
} RecordKey;

struct LiveRequest {
    Context *cx;
    Params body;             // checked, with its defaults; may name data sets and jobs, to read now
    Params query;            // likewise
    const char *const *path; // the decoded values of the {placeholders} in the call's path

    // Resident. What is written commits with the call. A record that is absent has no bytes.
    Archive *event;
    Bytes (*record_read)(LiveRequest *request, RecordKey key);
    void (*record_write)(LiveRequest *request, RecordKey key, Bytes value);
};

// A table of calls ends with {0}.
typedef struct {
    const char *method; // a GET never changes the state
    const char *path;   // under the resource: "", "/ask", "/agents/{agent}"
    const char *summary;
    const Field *body, *query; // NULL takes no members
    const Field *reply;
    json_t *(*run)(LiveRequest *request, void *state);
    bool only_reads; // a POST that is safe to repeat, so its reply is not stored under a key
} LiveCall;

typedef struct {
    const char *name;
    const char *summary; // one line
    const Field *params;
    const char *example; // `params` as JSON, for the reference

    // The first is GET "", which describes the resource. Its reply also answers the creation, and
    // the runner adds `id`, `type`, `seed`, `label`, `created_at` and a learner's `params` to it.
    const LiveCall *calls;

    size_t state_size; // the runner allocates the state, zeroed, for `create` and for loading
    void (*create)(Params params, uint64_t seed, void *state);
    // Saves or loads the whole state, settings and seed included: `create` runs only once. When
    // loading, it also rebuilds in `archive->cx` whatever is derived and not stored.
    void (*archive)(Archive *archive, void *state);
    int version; // of the archives that this release writes, from 1

    // Resident. `release` frees what the state holds, even if it is half built.
    void (*apply)(Archive *event, void *state);
    void (*release)(void *state);
} LiveType;

extern const LiveType market_type;
extern const LiveType ars_learner, adaptive_learner, explore_learner;

extern const LiveType *const learner_types[];
extern const size_t learner_type_count;
