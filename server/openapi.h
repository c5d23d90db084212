// The OpenAPI 3.1 document, from the tables of routes and of job types.
#pragma once

#include "api/json.h"

json_t *openapi_document(Context *cx);
// A reference to one of its schemas, such as "lqr.params" or "lqr.result".
json_t *openapi_reference(const char *name);
