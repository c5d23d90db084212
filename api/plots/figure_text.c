// Text in a figure: measured without a font, cut between characters, and escaped.
#include "api/plots/figure_parts.h"

#include <string.h>

// Of the UTF-8 character at the start of a text that is not empty.
static int character_size(const char *text) {
    int size = 1;
    while ((text[size] & 0xc0) == 0x80)
        size++;
    return size;
}

static double character_width(const char *text) {
    unsigned char first = (unsigned char)*text;
    if (first >= 0xe3 || strchr("mwMW%@", first)) // from the East Asian scripts on
        return first >= 0xe3 ? FONT_SIZE : 0.9 * FONT_SIZE;
    if (strchr(" .,:;'!|()[]ijlftrI", first))
        return 0.32 * FONT_SIZE;
    return (first >= 'A' && first <= 'Z' ? 0.72 : 0.58) * FONT_SIZE;
}

double lettering_width(const char *text) {
    double width = 0;
    for (; *text; text += character_size(text))
        width += character_width(text);
    return width;
}

// At least one character, if there is one.
static int bytes_that_fit(const char *text, double room) {
    int size = 0;
    while (text[size] && ((room -= character_width(text + size)) >= 0 || size == 0))
        size += character_size(text + size);
    return size;
}

const char *lettering_shorten(Context *cx, const char *text, double room) {
    if (!text[bytes_that_fit(text, room)])
        return text;
    return arena_printf(cx, "%.*s…", bytes_that_fit(text, room - FONT_SIZE), text);
}

const char *lettering_next_line(Context *cx, const char **rest, double room) {
    const char *text = *rest;
    int size = bytes_that_fit(text, room);
    const char *space = text[size] ? memrchr(text, ' ', (size_t)size + 1) : NULL;
    *rest = space ? space + 1 : text + size;
    return arena_printf(cx, "%.*s", space ? (int)(space - text) : size, text);
}

// XML cannot hold control characters, U+FFFE or U+FFFF, even as references.
static bool is_forbidden(const char *text) {
    return (unsigned char)*text < ' ' || strncmp(text, "\xef\xbf\xbe", 3) == 0 ||
           strncmp(text, "\xef\xbf\xbf", 3) == 0;
}

void lettering_escape(Text *out, const char *text) {
    for (; *text; text += character_size(text)) {
        if (strchr("<>&", *text))
            text_put(out, *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;");
        else if (is_forbidden(text))
            text_put(out, " ");
        else
            text_append(out, text, (size_t)character_size(text));
    }
}

void lettering_draw(Text *out, double x, double y, const char *attributes, const char *text) {
    text_printf(out, "<text x='%.1f' y='%.1f' %s>", x, y, attributes);
    lettering_escape(out, text);
    text_put(out, "</text>\n");
}
