// A thread that does one chore at the start and then at intervals.
#pragma once

#include "engine/core/context.h"

// `chore` gets a fresh context each time, which is cancelled when `cx` closes. A failure is logged.
void ticker_start(Context *cx, const char *name, double interval_seconds, ContextBody *chore,
                  void *argument);
