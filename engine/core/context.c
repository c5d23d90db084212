// Failure and supervision. The arena is in arena.c.
#include "engine/core/context.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct Frame {
    jmp_buf landing;
    Context *cx;
    struct Frame *outer;
} Frame;

// The engine's only state outside a context: where a failure on this thread lands.
static _Thread_local Frame *innermost;

bool context_try(Context *cx, ContextBody *body, void *argument) {
    Frame frame;
    frame.cx = cx;
    frame.outer = innermost;
    innermost = &frame;
    if (setjmp(frame.landing) != 0) {
        innermost = frame.outer;
        return false;
    }
    body(cx, argument);
    innermost = frame.outer;
    return true;
}

bool context_attempt(Context *cx, ContextBody *body, void *argument) {
    if (context_try(cx, body, argument))
        return true;
    const Error *error = &cx->error;
    if (error_is(error, ERROR_CANCELLED) || error_is(error, ERROR_TIMEOUT) ||
        error_is(error, ERROR_MEMORY))
        fail_with(cx, error);
    return false;
}

Context *context_current(void) {
    return innermost ? innermost->cx : NULL;
}

void fail_with(Context *cx, const Error *error) {
    if (!innermost)
        abort();
    // The arena that failed may belong to something older than the work being abandoned.
    memmove(&cx->error, error, sizeof *error);
    memmove(&innermost->cx->error, error, sizeof *error);
    longjmp(innermost->landing, 1);
}

static PRINTF_LIKE(3, 0) Error
    describe(const char *field, const char *code, const char *format, va_list arguments) {
    Error error;
    snprintf(error.code, sizeof error.code, "%s", code);
    snprintf(error.field, sizeof error.field, "%s", field ? field : "");
    vsnprintf(error.detail, sizeof error.detail, format, arguments);
    return error;
}

void fail(Context *cx, const char *code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error error = describe("", code, format, arguments);
    va_end(arguments);
    fail_with(cx, &error);
}

void fail_field(Context *cx, const char *field, const char *code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error error = describe(field, code, format, arguments);
    va_end(arguments);
    fail_with(cx, &error);
}

bool error_is(const Error *error, const char *code) {
    return strcmp(error->code, code) == 0;
}

void context_poll(Context *cx) {
    const Supervisor *supervisor = cx->supervisor;
    if (atomic_load_explicit(&supervisor->cancelled, memory_order_relaxed))
        fail(cx, ERROR_CANCELLED, "The job was cancelled.");
    if (supervisor->deadline > 0 && clock_seconds() > supervisor->deadline)
        fail(cx, ERROR_TIMEOUT, "The job ran past its timeout. Raise it, or ask for less work.");
}

void context_progress(Context *cx, double fraction) {
    if (cx->supervisor->progress)
        cx->supervisor->progress(cx->supervisor->owner, fraction);
    context_poll(cx);
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
