// From a request's first line to its route, path values and query.
#pragma once

#include "server/http/exchange.h"

// Fails with a 404 or 405, or on a query that the route does not take.
void router_resolve(Exchange *exchange);
