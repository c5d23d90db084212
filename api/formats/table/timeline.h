// A column of times, as seconds since the midnight that starts its first day.
//
// Counting from there keeps nanoseconds, and lets a log dated 01/02/2024 be read without knowing
// which is the month: that matters only once the date changes.
#pragma once

#include "api/formats/table/calendar.h"
#include "api/json.h"

typedef struct {
    DateOrder order; // may be set beforehand, from a look ahead
    bool started, has_clock, past_a_day;
    Moment first;
    double previous;
    int midnights; // that a time of day without a date has passed
} Timeline;

// Returns NULL, or the end of a sentence that says what is wrong with `moment`.
const char *timeline_place(Timeline *line, const Moment *moment, double *seconds);
// {date?, clock, zone?, wraps?}: all that `timeline_write` needs.
json_t *timeline_describe(Context *cx, const Timeline *line);
void timeline_write(Text *out, const json_t *description, double seconds);
