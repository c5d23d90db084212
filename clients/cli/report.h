// Models, controllers and certificates, in a control engineer's words.
#pragma once

#include "clients/cli/command.h"

enum { REPORT_INDENT = 13 };

// Each takes a job that has succeeded.
void report_model(const json_t *identify);
// `identify` gives the signals their names, and is NULL for a model that was written out.
void report_controller(const json_t *lqr, const json_t *identify);
// Any job, in whatever state; as JSON if that was asked for. Returns 0.
int report_job(const Call *call, const json_t *job);

// Prints a wrapped paragraph under a heading, or under the last one if `heading` is "".
void report_line(const char *heading, const char *format, ...) PRINTF_LIKE(2, 3);
// "a 1, b 2", from lists of names and of numbers.
const char *report_pairs(const json_t *names, const json_t *values, const char *unit);
// A mode's modulus as "time constant 12 s", or in samples if `dt` is NaN.
const char *report_time_constant(double modulus, double dt);
