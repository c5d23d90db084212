// The link between a live learner and the caller's plant: samples in order, each learned from once.
//
// Steps are numbered by the caller. A call must carry the next number; the last call may be sent
// again, and gets the same answer. A refused call changes nothing.
#pragma once

#include "api/live/live.h"
#include "engine/control/model.h"

typedef struct {
    int n, p;
    Limits sensor_range; // may be absent
    int64_t next;        // the t that is expected
    Matrix state, input; // of the step before it, if `open`
    bool open;
    int64_t last_t; // the last call's, and a hash of its numbers
    uint64_t last_digest;
} PlantLink;

#define SENSOR_RANGE_FIELD                                                                         \
    {                                                                                              \
        "sensor_range", FIELD_OBJECT, "A state outside this is refused as a bad sample.",          \
            .fields = regulator_limits_fields                                                      \
    }

extern const Field link_step_fields[], link_step_reply[], link_batch_fields[];

PlantLink link_new(Params params, int n, int p);
void link_archive(Archive *archive, PlantLink *link);
// Keeps one triangle. A learner's sums are most of what each step writes to disk.
void link_archive_symmetric(Archive *archive, Matrix *M);

// What a call brought.
typedef struct {
    bool repeated;      // it is the last call again, and nothing else is set
    bool new_run;       // the transitions do not follow on from earlier ones
    Matrix transitions; // a row [x u next] each
} Samples;

// After a step that is not repeated, write the input for `link->state` to `link->input`.
Samples link_take_step(Params body, PlantLink *link);
json_t *link_step_json(const PlantLink *link);
Samples link_take_batch(Params body, PlantLink *link);
