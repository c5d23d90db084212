// What the process gives up before it reads a model. This backs up the daemon's screen of the XML.
#include "simulator/robot.h"

#include <errno.h>
#include <linux/landlock.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NICENESS = 10 };

static bool lower_limit(int resource, rlim_t value) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(value, limit.rlim_max);
    return setrlimit(resource, &limit) == 0;
}

// Where the kernel has Landlock, a rule set that grants nothing also stops the changes to files
// that need no descriptor, and the start of other programs.
static void forbid_paths(void) {
    struct landlock_ruleset_attr every_right = {(LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    long rules = syscall(SYS_landlock_create_ruleset, &every_right, sizeof every_right, 0);
    if (rules >= 0) {
        syscall(SYS_landlock_restrict_self, rules, 0);
        close((int)rules);
    }
}

void sandbox_enter(Context *cx) {
    if (getpriority(PRIO_PROCESS, 0) < NICENESS)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    bool confined = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
                    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && lower_limit(RLIMIT_CORE, 0);
    forbid_paths();
    // With no descriptors to be had, no file or socket can be opened.
    confined = confined && lower_limit(RLIMIT_NOFILE, 0) &&
               lower_limit(RLIMIT_DATA, (rlim_t)PHYSICS_MEMORY_MB << 20);
    if (!confined)
        fail(cx, ERROR_SIMULATOR, "the simulator cannot limit itself: %s", strerror(errno));
}
