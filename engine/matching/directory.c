// A chained hash table from ids to slots.
#include "engine/matching/directory.h"

#include "engine/core/hash.h"
#include "engine/matching/seats.h"
#include "engine/matching/sparse.h"

#include <stdlib.h>
#include <string.h>

static int *chain_of(const Directory *directory, const char *id) {
    uint64_t hash = hash_text(id);
    return &directory->chains[(uint32_t)(hash ^ hash >> 32) % (uint32_t)directory->chain_count];
}

static void link_slot(Directory *directory, int slot) {
    int *chain = chain_of(directory, directory->entries[slot].id);
    directory->entries[slot].next = *chain;
    *chain = slot;
}

int directory_find(const Directory *directory, const char *id) {
    int slot = directory->count ? *chain_of(directory, id) : NOBODY;
    while (slot != NOBODY && strcmp(directory->entries[slot].id, id) != 0)
        slot = directory->entries[slot].next;
    return slot;
}

void directory_add(Context *cx, Directory *directory, int slot, const char *id) {
    directory->entries =
        sparse_reserve(cx, directory->entries, &directory->room, slot + 1, sizeof(DirectoryEntry));
    directory->slots = MAX(directory->slots, slot + 1);
    if (2 * directory->count >= directory->chain_count) {
        directory->chains = sparse_reserve(cx, directory->chains, &directory->chain_count,
                                           4 * directory->count + 7, sizeof(int));
        for (int chain = 0; chain < directory->chain_count; chain++)
            directory->chains[chain] = NOBODY;
        for (int other = 0; other < directory->slots; other++)
            if (directory->entries[other].id)
                link_slot(directory, other);
    }
    directory->entries[slot].id = sparse_copy(cx, id, (int)strlen(id) + 1, 1);
    link_slot(directory, slot);
    directory->count++;
}

void directory_remove(Directory *directory, int slot) {
    DirectoryEntry *entry = &directory->entries[slot];
    int *link = chain_of(directory, entry->id);
    while (*link != slot)
        link = &directory->entries[*link].next;
    *link = entry->next;
    free(entry->id);
    entry->id = NULL;
    directory->count--;
}

void directory_free(Directory *directory) {
    for (int slot = 0; slot < directory->slots; slot++)
        free(directory->entries[slot].id);
    free(directory->entries);
    free(directory->chains);
}
