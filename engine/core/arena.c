// The context's memory: a stack of blocks, counted against the supervisor's limit.
#include "engine/core/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Under AddressSanitizer, allocations are fenced so that it still sees overruns and stale pointers.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { FENCE = 32 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
enum { FENCE = 0 };
#endif

enum { FIRST_BLOCK = 16 << 10, LARGEST_SHARED_BLOCK = 1 << 20, CACHE_LINE = 64 };

typedef struct Block {
    struct Block *below;
    size_t capacity, used;
    char memory[];
} Block;

typedef struct Deferred {
    struct Deferred *earlier;
    void (*cleanup)(void *resource);
    void *resource;
} Deferred;

static _Noreturn void fail_over_limit(Context *cx) {
    fail(cx, ERROR_MEMORY, "This needs more memory than its limit of %zu MB. Ask for less.",
         cx->supervisor->memory_limit >> 20);
}

void *heap_require(Context *cx, void *memory) {
    if (!memory)
        fail(cx, ERROR_MEMORY, "The machine is out of memory. Try again, or ask for less.");
    return memory;
}

static void push_block(Context *cx, size_t size) {
    size_t usual = cx->blocks ? MIN(2 * cx->blocks->capacity, LARGEST_SHARED_BLOCK) : FIRST_BLOCK;
    size_t capacity = MAX(usual, size + CACHE_LINE + FENCE);
    Supervisor *supervisor = cx->supervisor;
    size_t total = atomic_fetch_add(&supervisor->memory_used, capacity) + capacity;
    bool allowed = supervisor->memory_limit == 0 || total <= supervisor->memory_limit;
    Block *block = allowed ? malloc(sizeof(Block) + capacity) : NULL;
    if (!block)
        atomic_fetch_sub(&supervisor->memory_used, capacity);
    if (!allowed)
        fail_over_limit(cx);
    block = heap_require(cx, block);
    size_t peak = atomic_load(&supervisor->memory_peak);
    while (peak < total && !atomic_compare_exchange_weak(&supervisor->memory_peak, &peak, total)) {
    }
    *block = (Block){cx->blocks, capacity, 0};
    ASAN_POISON_MEMORY_REGION(block->memory, capacity);
    cx->blocks = block;
}

static size_t aligned_offset(const Block *block, size_t size) {
    uintptr_t alignment = size >= 4 * CACHE_LINE ? CACHE_LINE : _Alignof(max_align_t);
    uintptr_t start = (uintptr_t)block->memory;
    return ((start + block->used + alignment - 1) & ~(alignment - 1)) - start;
}

void *arena_reserve(Context *cx, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        fail_over_limit(cx);
    if (!cx->blocks || aligned_offset(cx->blocks, bytes) + bytes + FENCE > cx->blocks->capacity)
        push_block(cx, bytes);
    Block *block = cx->blocks;
    size_t offset = aligned_offset(block, bytes);
    block->used = offset + bytes + FENCE;
    ASAN_UNPOISON_MEMORY_REGION(block->memory + offset, bytes);
    return block->memory + offset;
}

void *arena_alloc(Context *cx, size_t count, size_t size) {
    return memset(arena_reserve(cx, count, size), 0, count * size);
}

void *arena_copy(Context *cx, const void *source, size_t count, size_t size) {
    void *copy = arena_reserve(cx, count, size);
    return count ? memcpy(copy, source, count * size) : copy;
}

char *arena_vprintf(Context *cx, const char *format, va_list arguments) {
    char small[128];
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(small, sizeof small, format, again) + 1;
    va_end(again);
    if (size <= sizeof small)
        return arena_copy(cx, small, size, 1);
    char *text = arena_reserve(cx, size, 1);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *arena_printf(Context *cx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(cx, format, arguments);
    va_end(arguments);
    return text;
}

static void register_cleanup(Context *cx, void *deferred) {
    cx->deferred = arena_copy(cx, deferred, 1, sizeof(Deferred));
}

void context_defer(Context *cx, void (*cleanup)(void *resource), void *resource) {
    Deferred deferred = {cx->deferred, cleanup, resource};
    if (!context_try(cx, register_cleanup, &deferred)) {
        cleanup(resource);
        fail_with(cx, &cx->error);
    }
}

ArenaMark arena_mark(const Context *cx) {
    return (ArenaMark){cx->blocks, cx->blocks ? cx->blocks->used : 0, cx->deferred};
}

void arena_release(Context *cx, ArenaMark mark) {
    while (cx->deferred != mark.deferred) {
        const Deferred *deferred = cx->deferred;
        cx->deferred = deferred->earlier;
        deferred->cleanup(deferred->resource);
    }
    while (cx->blocks != mark.block) {
        Block *block = cx->blocks;
        cx->blocks = block->below;
        atomic_fetch_sub(&cx->supervisor->memory_used, block->capacity);
        free(block);
    }
    if (mark.block) {
        ASAN_POISON_MEMORY_REGION(mark.block->memory + mark.used, mark.block->used - mark.used);
        mark.block->used = mark.used;
    }
}

void context_close(Context *cx) {
    arena_release(cx, (ArenaMark){0});
}
