// Any reply, laid out for reading. What is too large for that is summed up; --json has it all.
#pragma once

#include "clients/cli/command.h"

// A number, text or short list, on one line and safe to print.
const char *render_inline(const json_t *value);
// The members of an object, one under another.
void render_members(const json_t *object, int indent);
// To the right of `lead`. Rows and columns are headed by the lists of names, if given.
void render_matrix(const char *lead, const json_t *matrix, const json_t *row_names,
                   const json_t *column_names);
// A list of objects as a table of the members `keys`, a NULL-terminated list; or of all, for NULL.
void render_table(const json_t *items, const char *const *keys, int indent);
// Prints the last reply as JSON if that was asked for, and else its members. Returns 0.
int render_reply(const Call *call, const json_t *reply);
