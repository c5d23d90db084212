// Learning of a crash before the process dies of it.
#pragma once

// `witness` runs on the thread that raised a fatal signal, within the limits of a signal handler.
// A signal sent from outside does not call it. A process has one witness.
void fatal_watch(void (*witness)(void));
// Runs `body` with a spare stack for the handler, so that a stack overflow is caught too.
void fatal_guard(void (*body)(void *argument), void *argument);
