#include "server/fatal.h"

#include "engine/core/context.h"

#include <signal.h>
#include <unistd.h>

enum { SPARE_STACK_BYTES = 64 << 10 };

// A signal handler can be given nothing, so these are global.
static void (*the_witness)(void);
static struct sigaction earlier_actions[NSIG];

static void on_fatal_signal(int number, siginfo_t *info, void *unused) {
    (void)unused;
    if (info->si_code > 0 || info->si_pid == getpid())
        the_witness();
    sigaction(number, &earlier_actions[number], NULL);
    if (info->si_code <= 0) // a fault happens again by itself
        raise(number);
}

void fatal_watch(void (*witness)(void)) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    the_witness = witness;
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &action, &earlier_actions[signals[i]]);
}

void fatal_guard(void (*body)(void *argument), void *argument) {
    char spare[SPARE_STACK_BYTES];
    stack_t earlier;
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, &earlier);
    body(argument);
    sigaltstack(&earlier, NULL);
}
