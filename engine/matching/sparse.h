// Sparse rows on the heap, for state that outlives a call: arrays of structs sorted by their first
// member, an int that is distinct and not negative.
#pragma once

#include "engine/core/context.h"

// The position of the first entry whose key is not below `key`. Distinct keys confine it to a range
// as wide as the row has gaps, so a full row needs no search.
static inline int sparse_position(const void *entries, int count, size_t size, int key) {
#define KEY_AT(position) (*(const int *)((const char *)entries + (size_t)(position)*size))
    if (count == 0 || key > KEY_AT(count - 1))
        return count;
    int gaps = KEY_AT(count - 1) - (count - 1);
    int low = MAX(key - gaps, 0);
    // It halves without a branch, which would be mispredicted every other time.
    for (int length = MIN(key, count - 1) - low + 1; length > 1; length -= length / 2)
        low += KEY_AT(low + length / 2 - 1) < key ? length / 2 : 0;
    return low;
#undef KEY_AT
}

// Removes the entry with that key, and says whether there was one.
bool sparse_remove(void *entries, int *count, size_t size, int key);
// Returns `items` with room for `needed` of them; `*room` grows, and what it gains is zeroed.
void *sparse_reserve(Context *cx, void *items, int *room, int needed, size_t size);
// A copy to `free`; NULL if there are no items.
void *sparse_copy(Context *cx, const void *items, int count, size_t size);
