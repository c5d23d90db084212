// The fields of a request, as they are typed: NAME=VALUE words and JSON files.
#pragma once

#include "clients/cli/command.h"

#define FIELDS_HELP                                                                                \
    "\nA FIELD is NAME=VALUE, or a JSON file of fields (- for standard input). Dots in NAME "      \
    "reach\n"                                                                                      \
    "into objects. VALUE is JSON, [a,list,of,words], @FILE.json, @FILE of a table, or text.\n"

// The whole file, with a NUL after it.
char *fields_read_file(const char *file, size_t *size);
// Dies, naming `what`, unless `text` is a number.
json_t *fields_number(const char *what, const char *text);
// A value that needs no file. NULL for NULL.
json_t *fields_literal(const char *text);
// The same, or else what "@FILE" stands for as the field `name`.
json_t *fields_value(const Call *call, const char *name, const char *text);
// Splits "a,b" into a list of texts.
json_t *fields_split(const char *text);
// Cuts NAME=VALUE at its first "=", or at its last if it is the name that may hold one.
const char *fields_cut(const char *word, bool at_last, const char **value);

void fields_add(const Call *call, json_t *object, const char *word);
// An object of the call's words from `first` on.
json_t *fields_from(const Call *call, int first);
