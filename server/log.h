// The log: one line per event on standard error, as "TIME LEVEL message".
#pragma once

#include "engine/core/context.h"

// `level` is "info", "warning" or "error". Control characters become "?", so text from a user
// cannot forge a line.
void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2, 3);
