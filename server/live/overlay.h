// A resource's records that are written but perhaps not committed, which the next call must see.
// The latest small ones stay a while after that, which spares most rewards a read of the database.
#pragma once

#include "api/live/live.h"

typedef struct {
    struct Pending *oldest, *newest;
} RecordQueue;

// Start one zeroed.
typedef struct {
    RecordQueue uncommitted, kept;
    size_t kept_bytes;
    void *latest; // a `tsearch` tree of the latest version of each record
} Overlay;

// Copies the value.
void overlay_put(Context *cx, Overlay *overlay, int64_t sequence, RecordKey key, Bytes value);
// NULL only if the database has the latest version.
const Bytes *overlay_find(const Overlay *overlay, RecordKey key);
// Lets go of what the changes up to `committed` wrote.
void overlay_prune(Overlay *overlay, int64_t committed);
void overlay_clear(Overlay *overlay);
