// Typed reading of a JSON object that `fields_check` has passed, or of a stored result.
//
// Reading a member that is absent fails with "is required", so test optional ones with `param_has`.
// Every failure names the field by its full path.
#pragma once

#include "api/fields.h"
#include "api/host.h"

typedef struct {
    Context *cx;
    const Host *host; // resolves data sets and jobs; NULL where none may be named
    json_t *json;
    const char *path; // such as "params.model"; "" at the top of a request
} Params;

enum {
    ANY_SIZE = -1,
    MAX_MATRIX_ENTRIES = 1 << 25,
};

bool param_has(Params params, const char *name);
json_t *param_json(Params params, const char *name);
bool param_bool(Params params, const char *name);
int param_int(Params params, const char *name);
int64_t param_int64(Params params, const char *name);
double param_number(Params params, const char *name);
const char *param_text(Params params, const char *name);
// The same for optional members. The fallback is not echoed: see `param_set_default` for that.
int param_int_or(Params params, const char *name, int fallback);
int64_t param_int64_or(Params params, const char *name, int64_t fallback);
double param_number_or(Params params, const char *name, double fallback);
const char *param_text_or(Params params, const char *name, const char *fallback);
// A caller's own name for something, which lists show and so must be short. NULL if it is absent.
const char *param_label(Params params, const char *name);
// The position of the member's text in the NULL-terminated `choices`.
int param_choice(Params params, const char *name, const char *const *choices);
// A list of texts, NULL-terminated. An absent list is empty.
const char *const *param_texts(Params params, const char *name, int *count);
Params param_object(Params params, const char *name);
// The length of a list, 0 if it is absent, and the object at one position in it.
int param_count(Params params, const char *name);
Params param_item(Params params, const char *name, int index);

// A finite matrix of the given shape, in which either size may be ANY_SIZE. A flat array is a
// column, unless only a row fits.
Matrix param_matrix(Params params, const char *name, int rows, int cols);
// A column. When `length` is given, one number stands for all its entries.
Matrix param_vector(Params params, const char *name, int length);
// Overwrites the column `values` from one number, or from an array in which null leaves an entry as
// it is. An absent member leaves them all.
void param_overwrite(Params params, const char *name, Matrix values);

typedef enum { SYMMETRIC, SEMIDEFINITE, DEFINITE } Definiteness;

// A symmetric n x n weight or covariance: also a number (times identity) or a flat diagonal.
Matrix param_weight(Params params, const char *name, int n, Definiteness definiteness);

Dataset param_dataset(Params params, const char *name);
// The result of the job whose id the member holds, which must be of that type.
Params param_job_result(Params params, const char *name, const char *type);

// Records a default that depends on other fields, so that it is echoed with the rest.
void param_set_default(Params params, const char *name, json_t *value);

const char *param_path(Params params, const char *name);
// Fails with ERROR_INVALID. The detail is the field's path, a space, and the formatted text.
_Noreturn void param_fail(Params params, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);
// Fails likewise on the first of the NULL-terminated `names` that is given, if any is.
void param_refuse(Params params, const char *const *names, const char *complaint);
