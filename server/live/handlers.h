// The handlers behind `live_routes`. A route's `detail` is its Family.
#pragma once

#include "server/http/request.h"
#include "server/live/journal.h"

// Markets, or learners.
typedef struct {
    bool markets;
    const char *noun;
    const char *member_path; // up to where a call's own path starts
    const LiveType *const *types;
    size_t type_count;
} Family;

static inline const Family *family_of(const Route *route) {
    return route->detail;
}

void collection_create(Request *request);
void collection_list(Request *request);
// What a type says of a resource, with what the runner knows. `params` may be NULL.
json_t *collection_describe(const Entry *entry, json_t *description, json_t *params);

// The call that a route names, or NULL if this type has none such.
const LiveCall *runner_find_call(const LiveType *type, const Route *route);
void runner_call(Request *request);
void runner_delete(Request *request);
