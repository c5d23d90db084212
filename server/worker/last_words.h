// Telling the daemon which job crashed this worker, before the process dies.
//
// A fatal signal that a job's own thread raised wakes a thread that can still make a call. If the
// process is too damaged for that, the daemon sees only a worker that went silent.
#pragma once

#include "engine/core/context.h"

typedef void LastWords(void *owner, const char *attempt);

// Watches until `cx` closes. `say` is called at most once, and has a few seconds.
void last_words_watch(Context *cx, LastWords *say, void *owner);
