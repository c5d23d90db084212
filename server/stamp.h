// Ids and times for what the daemon stores.
#pragma once

#include "api/json.h"

typedef struct {
    char text[32];
} Id;

// The prefix, an underscore and 16 random hexadecimal digits.
Id id_new(const char *prefix);
Id id_from(const char *text);
// Unpredictable, and below 2^53 so that every JSON reader keeps it exactly.
uint64_t seed_new(void);

// Seconds since 1970, UTC.
double time_now(void);

typedef struct {
    char text[40];
} Timestamp;

// RFC 3339, to the millisecond.
Timestamp time_format(double seconds);
// The same as JSON; null for NaN.
json_t *json_time(double seconds);
