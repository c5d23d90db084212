// A resource's records that are written but perhaps not committed, which the next call must see.
#pragma once

#include "api/live/live.h"

// Start one zeroed.
typedef struct {
    struct Pending *oldest, *newest;
    void *latest; // a `tsearch` tree of the latest version of each record
} Overlay;

// Copies the value.
void overlay_put(Context *cx, Overlay *overlay, int64_t sequence, RecordKey key, Bytes value);
// NULL if the database has the latest version.
const Bytes *overlay_find(const Overlay *overlay, RecordKey key);
// Drops what the changes up to `committed` wrote.
void overlay_prune(Overlay *overlay, int64_t committed);
