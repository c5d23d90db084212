// A thread whose work should never end, and is begun again whenever it fails.
#pragma once

#include "engine/core/context.h"

// `work` gets a fresh context each time, which is cancelled when `cx` closes. A failure is logged
// once, however often it repeats.
void retry_start(Context *cx, const char *name, ContextBody *work, void *argument);
// Sleeps, polling `cx`.
void retry_pause(Context *cx, double seconds);
