// The settings that belong to the whole process.
#pragma once

#include "engine/core/context.h"

// Call first, before any thread starts. It may start the program again with the same arguments.
void process_setup(char **argv);
// Blocks until SIGTERM or SIGINT.
void process_wait_for_stop(void);
