// The ids of one side of a live market. Each holds a numbered slot until it leaves.
#pragma once

#include "engine/core/context.h"

typedef struct {
    char *id; // NULL in a free slot
    int next; // in its hash chain
} DirectoryEntry;

// On the heap; start one zeroed.
typedef struct {
    DirectoryEntry *entries;
    int *chains;
    int slots; // one past the last slot ever used
    int count, room, chain_count;
} Directory;

// The slot of an id, or NOBODY.
int directory_find(const Directory *directory, const char *id);
// Copies a new id into a free slot.
void directory_add(Context *cx, Directory *directory, int slot, const char *id);
void directory_remove(Directory *directory, int slot);
void directory_free(Directory *directory);

static inline bool directory_has(const Directory *directory, int slot) {
    return slot < directory->slots && directory->entries[slot].id;
}
