// Field tables: the one description of a request or reply. Validation, defaults, the OpenAPI
// document and the reference pages all come from them.
#pragma once

#include "api/json.h"

#include <math.h>

typedef enum {
    FIELD_BOOLEAN,
    FIELD_INTEGER,
    FIELD_NUMBER,
    FIELD_TEXT,    // one of `choices`, if there are any
    FIELD_MATRIX,  // a number, a flat array, rows, {shape, base64} or {dataset}
    FIELD_OBJECT,  // with the members `fields`; any members if there are none
    FIELD_DATASET, // the id of a data set, which stays until the job ends
    FIELD_JOB,     // the id of a job that succeeded, likewise; or an object, if it has `fields`
    FIELD_ANY,     // the reader checks it
} FieldType;

typedef enum {
    SINGLE,
    LIST,        // an array of the type
    ONE_OR_LIST, // a lone value is turned into an array of one
} FieldCount;

// A table ends with {0}.
typedef struct Field {
    const char *name;
    FieldType type;
    const char *help; // one line
    FieldCount count;
    bool required;
    const char *fallback;       // the default, as JSON text
    double min, max;            // inclusive bounds of a number, when min < max; max may be INFINITY
    bool open;                  // the bounds themselves are excluded
    const char *const *choices; // NULL-terminated
    const struct Field *fields;
} Field;

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

// The stored things that a request names: two arrays of {id, field}.
typedef struct {
    json_t *datasets, *jobs;
} References;

// Checks `object` against the table and fills in the defaults, in place. A null member counts as
// absent. `path` is where the object sits in the request, such as "params", or "" at the top.
// `references` may be NULL.
void fields_check(Context *cx, const Field *fields, json_t *object, const char *path,
                  References *references);

// The JSON Schema of an object with these fields. In a reply any member may be null.
typedef enum { SCHEMA_OF_REQUEST, SCHEMA_OF_REPLY } SchemaUse;
json_t *fields_schema(Context *cx, const Field *fields, SchemaUse use);
