// flyballd --worker: takes jobs from the broker, and runs them for a daemon. It stores nothing.
#pragma once

#include "engine/core/context.h"

// Works until SIGTERM or SIGINT. Closing `cx` gives its jobs back. `options` are the `Options`.
void worker_serve(Context *cx, void *options);
