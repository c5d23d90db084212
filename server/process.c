#include "server/process.h"

#include "api/json.h"
#include "server/log.h"

#include <cblas.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

// OpenBLAS starts a thread per core as it loads, each with a 128 MB buffer and no signal mask,
// unless the environment says otherwise. The pool does the threading here.
static void keep_blas_single_threaded(char **argv) {
    char self[4096] = "";
    if (openblas_get_num_threads() > 1 && readlink("/proc/self/exe", self, sizeof self - 1) > 0 &&
        setenv("OPENBLAS_NUM_THREADS", "1", true) == 0)
        execv(self, argv);
    openblas_set_num_threads(1);
    if (strcmp(openblas_get_corename(), "Prescott") == 0)
        log_line("warning", "OpenBLAS does not know this processor, and will be slow. Set "
                            "OPENBLAS_CORETYPE=Haswell if it has AVX2.");
}

void process_setup(char **argv) {
    keep_blas_single_threaded(argv);
    json_setup();

    // Arenas come and go with every job. Keeping their pages spares a fault on each one, and few
    // heaps keep the address space small under hundreds of threads.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_ARENA_MAX, 2);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); // a file size limit is then an error, like a full disk
    sigset_t signals = stop_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

void process_wait_for_stop(void) {
    sigset_t signals = stop_signals();
    int received;
    sigwait(&signals, &received);
}
