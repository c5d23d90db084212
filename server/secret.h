// Secrets come from files or the environment, never the command line, which others can see.
#pragma once

#include "engine/core/context.h"

// The whole file as text.
char *secret_from_file(Context *cx, const char *path);
// NULL if it is unset or empty. It is unset afterwards, so that no child process inherits it; so
// call this before any thread starts.
char *secret_from_environment(Context *cx, const char *name);
