// Text that grows in an arena. Start one as `Text text = {.cx = cx}`.
#pragma once

#include "engine/core/context.h"

typedef struct {
    Context *cx;
    char *data; // ends in a NUL once anything was appended
    size_t size, capacity;
} Text;

// Room for `size` more bytes. Write there, then call `text_advance` with the count written.
char *text_reserve(Text *text, size_t size);
void text_advance(Text *text, size_t size);
void text_append(Text *text, const void *bytes, size_t size);
void text_put(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
// A finite number, in the shortest form that reads back exactly.
void text_number(Text *text, double value);
// As `text_number`, but never readable as an integer: 3 is "3.0".
void text_real(Text *text, double value);
void text_base64(Text *text, Bytes bytes);
// False if `encoded` is not base64.
bool text_decode_base64(Context *cx, Bytes encoded, Bytes *decoded);

// The entry of the NULL-terminated `known` that `word` most likely misspells, or NULL.
const char *text_nearest(const char *word, const char *const *known);
// The same as a sentence to append, " Did you mean ...?"; or "".
const char *text_suggestion(Context *cx, const char *word, const char *const *known);
// "a, b, c" from a NULL-terminated list.
const char *text_join(Context *cx, const char *const *words);
