#include "server/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static bool read_line(const char *path, char *line, int size) {
    FILE *file = fopen(path, "re");
    bool found = file && fgets(line, size, file);
    if (file)
        fclose(file);
    if (found)
        line[strcspn(line, "\n")] = '\0';
    return found;
}

// A limit of this process's control group (version 2): a number, over a second one if there is one.
static double group_limit(const char *name) {
    char group[PATH_MAX / 2], path[PATH_MAX], line[64], *rest;
    if (!read_line("/proc/self/cgroup", group, sizeof group) || strncmp(group, "0::", 3) != 0)
        return INFINITY;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group + 3, name);
    if (!read_line(path, line, sizeof line))
        return INFINITY;
    double limit = strtod(line, &rest);
    return rest == line ? INFINITY : limit / fmax(strtod(rest, NULL), 1);
}

int machine_cores(void) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return (int)fmin(count, ceil(group_limit("cpu.max")));
}

uint64_t machine_memory_bytes(void) {
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        bytes = fmin(bytes, (double)limit.rlim_cur);
    if (getrlimit(RLIMIT_DATA, &limit) == 0)
        bytes = fmin(bytes, (double)limit.rlim_cur);
    return (uint64_t)fmin(bytes, group_limit("memory.max"));
}

double machine_resident_bytes(void) {
    char line[128];
    const char *second =
        read_line("/proc/self/statm", line, sizeof line) ? strchr(line, ' ') : NULL;
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : NAN;
}
