// Errors as RFC 9457 problem documents.
#pragma once

#include "api/fields.h"

#define ERROR_BUSY "queue_full"
#define ERROR_STOPPING "shutting_down"

extern const Field problem_fields[];

// The HTTP status of a code. One that is not listed means a request that cannot be solved: 422.
int problem_status(const char *code);
json_t *problem_document(Context *cx, const Error *error, int status);
