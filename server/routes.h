// The tables of routes that make up the API.
#pragma once

#include "server/http/request.h"

extern const Route service_routes[], dataset_routes[], job_routes[], web_routes[];
extern const Route worker_routes[], attempt_routes[], input_routes[];
extern Route live_routes[]; // filled by `live_start`

// All of them, NULL-terminated.
extern const Route *const route_tables[];
