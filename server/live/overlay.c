// Queues of recent records, with a tree to find them.
#include "server/live/overlay.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_KEPT_BYTES = 256 << 10, LARGEST_KEPT_RECORD = 2 << 10 };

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

static void push(RecordQueue *queue, Pending *pending) {
    pending->next = NULL;
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = pending;
    queue->newest = pending;
}

static Pending *pop(RecordQueue *queue) {
    Pending *oldest = queue->oldest;
    queue->oldest = oldest->next;
    return oldest;
}

void overlay_put(Context *cx, Overlay *overlay, int64_t sequence, RecordKey key, Bytes value) {
    Pending *pending = heap_require(cx, malloc(sizeof *pending + value.size));
    *pending = (Pending){key, sequence, NULL, {pending->data, value.size}};
    memcpy(pending->data, value.data, value.size);
    push(&overlay->uncommitted, pending);
    *(Pending **)heap_require(cx, tsearch(pending, &overlay->latest, compare_keys)) = pending;
}

const Bytes *overlay_find(const Overlay *overlay, RecordKey key) {
    Pending **node = tfind(&key, &overlay->latest, compare_keys);
    return node ? &(*node)->value : NULL;
}

static void drop(Overlay *overlay, Pending *pending) {
    if (overlay_find(overlay, pending->key) == &pending->value)
        tdelete(pending, &overlay->latest, compare_keys);
    free(pending);
}

static void keep_at_most(Overlay *overlay, size_t bytes) {
    while (overlay->kept_bytes > bytes) {
        Pending *oldest = pop(&overlay->kept);
        overlay->kept_bytes -= sizeof *oldest + oldest->value.size;
        drop(overlay, oldest);
    }
}

void overlay_prune(Overlay *overlay, int64_t committed) {
    while (overlay->uncommitted.oldest && overlay->uncommitted.oldest->sequence <= committed) {
        Pending *oldest = pop(&overlay->uncommitted);
        if (oldest->value.size > LARGEST_KEPT_RECORD) {
            drop(overlay, oldest);
        } else {
            push(&overlay->kept, oldest);
            overlay->kept_bytes += sizeof *oldest + oldest->value.size;
        }
    }
    keep_at_most(overlay, MOST_KEPT_BYTES);
}

void overlay_clear(Overlay *overlay) {
    overlay_prune(overlay, INT64_MAX);
    keep_at_most(overlay, 0);
}
