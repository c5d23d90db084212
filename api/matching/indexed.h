// What the jobs share when agents and arms are numbered and not named.
#pragma once

#include "api/params.h"

#define MAX_CAPACITY 1e9

#define CAPACITIES_FIELD                                                                           \
    {                                                                                              \
        "capacities", FIELD_INTEGER, "Seats per arm, or one number for all; 1 if absent.",         \
            ONE_OR_LIST, .min = 0, .max = MAX_CAPACITY                                             \
    }

int *indexed_capacities(Params params, int arms);
// One entry of the list `name`, which must be an index below `count`.
int indexed_read(Params params, const char *name, const json_t *entry, int count);
// Each agent's arm, or null.
json_t *indexed_assignment(const int *assignment, int agents);
