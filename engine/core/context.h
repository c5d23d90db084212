// The context that every engine call takes: an arena, a supervisor and an error.
//
// Failure unwinds. `fail` does not return: it jumps to the innermost `context_try` on the thread.
// Memory belongs to the arena and anything else is registered with `context_defer`, so code between
// the two needs no cleanup. Never fail while holding a lock.
#pragma once

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Codes that any module may raise. A module's own, such as "not_stabilizable", are plain strings.
#define ERROR_INVALID "invalid_field"
#define ERROR_UNPARSABLE "unparsable"
#define ERROR_NOT_FOUND "not_found"
#define ERROR_CONFLICT "conflict"
#define ERROR_TOO_LARGE "too_large"
#define ERROR_NUMERICAL "numerical_failure"
#define ERROR_MEMORY "out_of_memory"
#define ERROR_CANCELLED "cancelled"
#define ERROR_TIMEOUT "timeout"
#define ERROR_INTERNAL "internal"

typedef struct {
    char code[40];    // stable, for programs
    char field[160];  // the request field at fault, or empty
    char detail[640]; // what went wrong and what to do, for people
} Error;

typedef struct Pool Pool;

// Work waits only behind work of about its own length.
typedef enum { LANE_LONG, LANE_MEDIUM, LANE_SHORT, LANE_COUNT } Lane;

// The limits and controls of one piece of work, shared by all the threads that take part in it.
typedef struct {
    Pool *pool;          // NULL runs parallel loops on the calling thread
    Lane lane;           // whose threads help with its loops
    size_t memory_limit; // bytes; 0 for none
    double deadline;     // on `clock_seconds`; 0 for none
    atomic_bool cancelled;
    atomic_size_t memory_used;
    atomic_size_t memory_peak;
    void (*progress)(void *owner, double fraction); // optional; called from any thread
    void *owner;
} Supervisor;

// One thread uses a context at a time. Start one as `Context cx = {.supervisor = &supervisor}`.
typedef struct {
    Supervisor *supervisor;
    struct Block *blocks;
    struct Deferred *deferred;
    Error error;
} Context;

// Runs what was deferred and frees the arena. The context may then be used again.
void context_close(Context *cx);

// Failure

typedef void ContextBody(Context *cx, void *argument);

// Runs `body`. False means that it failed, and `cx->error` says why.
bool context_try(Context *cx, ContextBody *body, void *argument);
// The same for trying one method before another: a cancel, timeout or lack of memory still unwinds.
bool context_attempt(Context *cx, ContextBody *body, void *argument);
// The context of the innermost `context_try` on this thread, or NULL. Safe in a signal handler.
Context *context_current(void);

_Noreturn void fail(Context *cx, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void fail_field(Context *cx, const char *field, const char *code, const char *format, ...)
    PRINTF_LIKE(4, 5);
_Noreturn void fail_with(Context *cx, const Error *error);
bool error_is(const Error *error, const char *code);

// Supervision

// Fails if the work was cancelled or is past its deadline. Every long loop calls it.
void context_poll(Context *cx);
// Reports the share of the whole job that is done, and polls.
void context_progress(Context *cx, double fraction);
// Seconds on a monotonic clock.
double clock_seconds(void);

// Memory

// Zeroed and aligned for any type. Fails past the supervisor's limit, and on overflow.
void *arena_alloc(Context *cx, size_t count, size_t size) __attribute__((returns_nonnull));
// The same without the zeroing.
void *arena_reserve(Context *cx, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Context *cx, const void *source, size_t count, size_t size);
char *arena_printf(Context *cx, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(Context *cx, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
#define NEW(cx, type) ((type *)arena_alloc(cx, 1, sizeof(type)))
#define NEW_ARRAY(cx, type, count) ((type *)arena_alloc(cx, (size_t)(count), sizeof(type)))
// For the little that outlives an arena: returns `memory` from malloc, or fails if it is NULL.
void *heap_require(Context *cx, void *memory) __attribute__((returns_nonnull));

typedef struct {
    struct Block *block;
    size_t used;
    struct Deferred *deferred;
} ArenaMark;

// `arena_release` frees all that was allocated, and runs all that was deferred, since the mark.
ArenaMark arena_mark(const Context *cx);
void arena_release(Context *cx, ArenaMark mark);
// Calls `cleanup`, which must not fail, at release or close; at once if it cannot be registered.
void context_defer(Context *cx, void (*cleanup)(void *resource), void *resource);

typedef struct {
    const void *data;
    size_t size;
} Bytes;
