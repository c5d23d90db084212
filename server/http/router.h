// From a request's first line to its route, path values and query.
#pragma once

#include "server/http/exchange.h"

// Fails on an unknown path or method, on a caller who may not use the route, or on a query that the
// route does not take.
void router_resolve(Exchange *exchange);
