// A queue of pending records, with a tree to find them.
#include "server/live/overlay.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct Pending {
    RecordKey key; // first, so that a key can stand for its record in a search
    int64_t sequence;
    struct Pending *next;
    Bytes value;
    char data[];
} Pending;

static int compare_keys(const void *first, const void *second) {
    const RecordKey *a = first, *b = second;
    if (a->kind != b->kind)
        return a->kind - b->kind;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->part > b->part) - (a->part < b->part);
}

void overlay_put(Context *cx, Overlay *overlay, int64_t sequence, RecordKey key, Bytes value) {
    Pending *pending = heap_require(cx, malloc(sizeof *pending + value.size));
    *pending = (Pending){key, sequence, NULL, {pending->data, value.size}};
    memcpy(pending->data, value.data, value.size);
    *(overlay->oldest ? &overlay->newest->next : &overlay->oldest) = pending;
    overlay->newest = pending;
    *(Pending **)heap_require(cx, tsearch(pending, &overlay->latest, compare_keys)) = pending;
}

const Bytes *overlay_find(const Overlay *overlay, RecordKey key) {
    Pending **node = tfind(&key, &overlay->latest, compare_keys);
    return node ? &(*node)->value : NULL;
}

void overlay_prune(Overlay *overlay, int64_t committed) {
    for (Pending *oldest; (oldest = overlay->oldest) && oldest->sequence <= committed;) {
        if (overlay_find(overlay, oldest->key) == &oldest->value)
            tdelete(oldest, &overlay->latest, compare_keys);
        overlay->oldest = oldest->next;
        free(oldest);
    }
}
