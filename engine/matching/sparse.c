// Sparse rows on the heap.
#include "engine/matching/sparse.h"

#include <stdlib.h>
#include <string.h>

bool sparse_remove(void *entries, int *count, size_t size, int key) {
    int position = sparse_position(entries, *count, size, key);
    if (position == *count)
        return false;
    char *entry = (char *)entries + (size_t)position * size;
    if (*(int *)entry != key)
        return false;
    memmove(entry, entry + size, (size_t)(--*count - position) * size);
    return true;
}

void *sparse_reserve(Context *cx, void *items, int *room, int needed, size_t size) {
    if (needed <= *room)
        return items;
    int larger = MAX(needed, *room + *room / 2);
    char *moved = heap_require(cx, reallocarray(items, (size_t)larger, size));
    memset(moved + (size_t)*room * size, 0, (size_t)(larger - *room) * size);
    *room = larger;
    return moved;
}

void *sparse_copy(Context *cx, const void *items, int count, size_t size) {
    if (count == 0)
        return NULL;
    return memcpy(sparse_reserve(cx, NULL, &(int){0}, count, size), items, (size_t)count * size);
}
