// The parts of the commands on stored things that other commands share.
#pragma once

#include "clients/cli/command.h"

#define LIMIT_OPTION                                                                               \
    { "limit", "N", "how many at most (50)" }
#define OUTPUT_OPTION                                                                              \
    { "output", "FILE", "where to write, instead of standard output", 'o' }

int resources_list(const Call *call, const char *collection);
// The export format that a file's name implies.
const char *resources_export_format(const char *file);
