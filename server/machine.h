// What this process may use of the machine, within its container's or service's limits.
#pragma once

#include <stdint.h>

int machine_cores(void);
uint64_t machine_memory_bytes(void);
// What it uses now; NaN if that cannot be read.
double machine_resident_bytes(void);
