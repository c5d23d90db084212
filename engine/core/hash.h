// FNV-1a. Seeded streams and stored digests depend on its exact values. It is not for secrets.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Continues `hash` over more bytes.
static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3;
    return hash;
}

static inline uint64_t hash_text(const char *text) {
    return hash_bytes(0xcbf29ce484222325, text, strlen(text));
}
