#include "api/text.h"

#include "api/formats/number.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <string.h>

char *text_reserve(Text *text, size_t size) {
    if (text->size + size >= text->capacity) {
        text->capacity = MAX(2 * text->capacity, text->size + size + 256);
        char *larger = arena_reserve(text->cx, text->capacity, 1);
        if (text->size > 0)
            memcpy(larger, text->data, text->size);
        text->data = larger;
    }
    return text->data + text->size;
}

void text_advance(Text *text, size_t size) {
    text->size += size;
    text->data[text->size] = '\0';
}

void text_append(Text *text, const void *bytes, size_t size) {
    char *end = text_reserve(text, size);
    if (size > 0)
        memcpy(end, bytes, size);
    text_advance(text, size);
}

void text_put(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *end = text_reserve(text, size);
    va_start(arguments, format);
    vsnprintf(end, size + 1, format, arguments);
    va_end(arguments);
    text_advance(text, size);
}

void text_number(Text *text, double value) {
    char *start = text_reserve(text, NUMBER_MAX_LENGTH);
    text_advance(text, (size_t)(number_format(start, value) - start));
}

void text_real(Text *text, double value) {
    size_t start = text->size;
    text_number(text, value);
    if (!strpbrk(text->data + start, ".e"))
        text_put(text, ".0");
}

void text_base64(Text *text, Bytes bytes) {
    size_t size = BASE64_ENCODE_RAW_LENGTH(bytes.size);
    base64_encode_raw(text_reserve(text, size), bytes.size, bytes.data);
    text_advance(text, size);
}

bool text_decode_base64(Context *cx, Bytes encoded, Bytes *decoded) {
    uint8_t *bytes = arena_reserve(cx, BASE64_DECODE_LENGTH(encoded.size), 1);
    *decoded = (Bytes){bytes, 0};
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    return base64_decode_update(&decoder, &decoded->size, bytes, encoded.size, encoded.data) &&
           base64_decode_final(&decoder);
}

enum { LONGEST_COMPARED = 64 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Insertions, deletions, replacements and swaps of neighbours, whatever the case.
static size_t edit_distance(const char *a, const char *b) {
    size_t m = strnlen(a, LONGEST_COMPARED), n = strnlen(b, LONGEST_COMPARED);
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= m; i++)
        for (size_t j = 0; j <= n; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                           cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[m][n];
}

const char *text_nearest(const char *word, const char *const *known) {
    const char *nearest = NULL;
    size_t length = strlen(word), least = length / 2 + 1;
    for (; *known; known++) {
        size_t distance = edit_distance(word, *known);
        if (length >= 3 && strcasestr(*known, word))
            distance = MIN(distance, length / 2);
        if (distance < least) {
            least = distance;
            nearest = *known;
        }
    }
    return nearest;
}

const char *text_suggestion(Context *cx, const char *word, const char *const *known) {
    const char *nearest = text_nearest(word, known);
    return nearest ? arena_printf(cx, " Did you mean \"%s\"?", nearest) : "";
}

const char *text_join(Context *cx, const char *const *words) {
    Text text = {.cx = cx};
    text_put(&text, "");
    for (size_t i = 0; words[i]; i++)
        text_printf(&text, "%s%s", i ? ", " : "", words[i]);
    return text.data;
}
