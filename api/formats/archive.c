// The binary form of stored state.
#include "api/formats/archive.h"

#include <endian.h>
#include <string.h>

enum { VARINT_MAX_LENGTH = 10, ABSENT = -1 };

static _Noreturn void fail_damaged(const Archive *archive) {
    fail(archive->cx, ERROR_INTERNAL,
         "Stored state is damaged. Restore the database from a backup.");
}

static const uint8_t *take(Archive *archive, size_t count, size_t size) {
    if (count > archive->unread.size / size)
        fail_damaged(archive);
    const uint8_t *first = archive->unread.data;
    archive->unread = (Bytes){first + count * size, archive->unread.size - count * size};
    return first;
}

Archive archive_to_save(Context *cx, int version) {
    Archive archive = {.cx = cx, .version = version, .saved = {.cx = cx}};
    archive_int(&archive, &archive.version);
    return archive;
}

Archive archive_to_load(Context *cx, Bytes bytes, int newest_version) {
    Archive archive = {.cx = cx, .loading = true, .unread = bytes};
    archive_int(&archive, &archive.version);
    if (archive.version > newest_version)
        fail(cx, ERROR_CONFLICT, "A newer release of Flyball stored this. Upgrade to open it.");
    return archive;
}

Bytes archive_saved(const Archive *archive) {
    return (Bytes){archive->saved.data, archive->saved.size};
}

void archive_uint64(Archive *archive, uint64_t *value) {
    if (archive->loading) {
        *value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            uint8_t byte = *take(archive, 1, 1);
            *value |= (uint64_t)(byte & 0x7f) << shift;
            if (byte < 0x80)
                return;
        }
        fail_damaged(archive);
    }
    uint8_t *out = (uint8_t *)text_reserve(&archive->saved, VARINT_MAX_LENGTH);
    size_t length = 0;
    uint64_t rest = *value;
    for (; rest >= 0x80; rest >>= 7)
        out[length++] = (uint8_t)(rest | 0x80);
    out[length++] = (uint8_t)rest;
    text_advance(&archive->saved, length);
}

void archive_int64(Archive *archive, int64_t *value) {
    uint64_t zigzag = 0;
    if (!archive->loading)
        zigzag = *value < 0 ? ~((uint64_t)*value << 1) : (uint64_t)*value << 1;
    archive_uint64(archive, &zigzag);
    if (archive->loading)
        *value = (int64_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
}

void archive_int(Archive *archive, int *value) {
    int64_t wide = archive->loading ? 0 : *value;
    archive_int64(archive, &wide);
    if (archive->loading)
        *value = (int)wide;
}

void archive_bool(Archive *archive, bool *value) {
    int number = !archive->loading && *value;
    archive_int(archive, &number);
    if (archive->loading)
        *value = number != 0;
}

void archive_doubles(Archive *archive, double *values, size_t count) {
    uint64_t bits;
    if (archive->loading) {
        const uint8_t *in = take(archive, count, sizeof bits);
        for (size_t i = 0; i < count; i++) {
            memcpy(&bits, in + i * sizeof bits, sizeof bits);
            bits = le64toh(bits);
            memcpy(&values[i], &bits, sizeof bits);
        }
        return;
    }
    char *out = text_reserve(&archive->saved, count * sizeof bits);
    for (size_t i = 0; i < count; i++) {
        memcpy(&bits, &values[i], sizeof bits);
        bits = htole64(bits);
        memcpy(out + i * sizeof bits, &bits, sizeof bits);
    }
    text_advance(&archive->saved, count * sizeof bits);
}

void archive_double(Archive *archive, double *value) {
    archive_doubles(archive, value, 1);
}

void archive_matrix(Archive *archive, Matrix *M) {
    bool present = !archive->loading && M->data;
    archive_bool(archive, &present);
    archive_int(archive, &M->rows);
    archive_int(archive, &M->cols);
    if (archive->loading)
        M->data = present ? mat_uninitialized(archive->cx, M->rows, M->cols).data : NULL;
    if (present)
        archive_doubles(archive, M->data, mat_size(*M));
}

void archive_text(Archive *archive, const char **text) {
    int64_t length = archive->loading || !*text ? ABSENT : (int64_t)strlen(*text);
    archive_int64(archive, &length);
    if (length == ABSENT) {
        *text = NULL;
    } else if (archive->loading) {
        const uint8_t *in = take(archive, (size_t)length, 1);
        *text = memcpy(arena_alloc(archive->cx, (size_t)length + 1, 1), in, (size_t)length);
    } else {
        text_append(&archive->saved, *text, (size_t)length);
    }
}

void archive_random(Archive *archive, Random *random) {
    for (size_t i = 0; i < COUNT_OF(random->state); i++)
        archive_uint64(archive, &random->state[i]);
    archive_double(archive, &random->spare_normal);
}

int archive_choice(Archive *archive, int value, const char *const *names) {
    const char *name = archive->loading ? NULL : names[value];
    archive_text(archive, &name);
    for (int i = 0; name && names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    fail_damaged(archive);
}
