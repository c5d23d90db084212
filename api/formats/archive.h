// The binary form of stored state, which every later release must be able to open.
//
// One function describes a value for both directions: each `archive_` call appends its argument
// when saving, and overwrites it when loading. An archive starts with a version. To add a member,
// raise the version and read the member under `if (archive->version >= N)`.
//
// Integers are zigzag varints, doubles are little-endian IEEE 754 (so exact, NaN included), and
// texts and matrices carry their sizes. What is loaded lives in the archive's arena.
#pragma once

#include "api/json.h"
#include "engine/core/random.h"

typedef struct {
    Context *cx;
    bool loading;
    int version;
    Text saved;
    Bytes unread;
} Archive;

Archive archive_to_save(Context *cx, int version);
// Fails if the bytes have a version above `newest_version`.
Archive archive_to_load(Context *cx, Bytes bytes, int newest_version);
Bytes archive_saved(const Archive *archive);

void archive_bool(Archive *archive, bool *value);
void archive_int(Archive *archive, int *value);
void archive_int64(Archive *archive, int64_t *value);
void archive_uint64(Archive *archive, uint64_t *value);
void archive_double(Archive *archive, double *value);
// In place: when loading, allocate the array first.
void archive_doubles(Archive *archive, double *values, size_t count);
void archive_matrix(Archive *archive, Matrix *M);       // may be absent
void archive_text(Archive *archive, const char **text); // may be NULL
void archive_random(Archive *archive, Random *random);
// An enum, stored by its name in the NULL-terminated `names`: `x = archive_choice(archive, x,
// names)`.
int archive_choice(Archive *archive, int value, const char *const *names);
