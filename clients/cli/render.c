// JSON as indented text, with matrices and lists of objects as aligned tables.
#include "clients/cli/render.h"

#include "clients/cli/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ENTRIES = 12, MOST_ROWS = 40, LONGEST_TEXT = 400 };

static bool is_matrix(const json_t *value) {
    const json_t *row = json_array_get(value, 0), *entry = json_array_get(row, 0);
    return json_is_number(entry) || json_is_null(entry);
}

static const char *list_inline(const json_t *list) {
    size_t count = json_array_size(list);
    const char *text = "";
    for (size_t i = 0; i < count && i < MOST_ENTRIES; i++) {
        const json_t *item = json_array_get(list, i);
        text = text_of(json_is_array(item) ? "%s%s[%s]" : "%s%s%s", text, i ? ", " : "",
                       render_inline(item));
    }
    return count > MOST_ENTRIES ? text_of("%s, ... (%zu in all)", text, count)
           : count              ? text
                                : "none";
}

static const char *object_inline(const json_t *object) {
    const char *text = "", *key;
    const json_t *member;
    size_t count = 0;
    json_object_foreach ((json_t *)object, key, member)
        if (count++ < MOST_ENTRIES)
            text = text_of("%s%s%s %s", text, *text ? ", " : "", plain(key), render_inline(member));
    return text_of("{%s%s}", text, count > MOST_ENTRIES ? ", ..." : "");
}

const char *render_inline(const json_t *value) {
    if (json_is_integer(value))
        return text_of("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return text_of(fabs(json_real_value(value)) >= 1e5 && fabs(json_real_value(value)) < 1e9
                           ? "%.0f"
                           : "%.5g",
                       json_real_value(value));
    if (json_is_string(value))
        return plain(text_of("%.*s%s", LONGEST_TEXT, json_string_value(value),
                             json_string_length(value) > LONGEST_TEXT ? "..." : ""));
    if (json_is_array(value))
        return list_inline(value);
    if (json_is_object(value))
        return object_inline(value);
    return json_is_true(value) ? "yes" : json_is_false(value) ? "no" : "-";
}

// `cells` is row-major. Columns from `first_number` on are aligned to the right.
static void print_grid(const char **cells, size_t rows, size_t columns, size_t first_number,
                       const char *lead) {
    int *widths = held(calloc(columns + 1, sizeof *widths));
    for (size_t i = 0; i < rows * columns; i++)
        if (plain_width(cells[i]) > widths[i % columns])
            widths[i % columns] = plain_width(cells[i]);
    for (size_t i = 0; i < rows; i++) {
        int owed = i ? plain_width(lead) : 0;
        fputs(i ? "" : lead, stdout);
        for (size_t j = 0; j < columns; j++) {
            const char *cell = cells[i * columns + j];
            int slack = widths[j] - plain_width(cell), before = j >= first_number ? slack : 0;
            printf("%*s%s", owed + before, "", cell);
            owed = widths[j] ? slack - before + 2 : 0;
        }
        putchar('\n');
    }
}

static const char *name_in(const json_t *names, size_t index) {
    return json_array_get(names, index) ? render_inline(json_array_get(names, index)) : "";
}

void render_matrix(const char *lead, const json_t *matrix, const json_t *row_names,
                   const json_t *column_names) {
    size_t rows = json_array_size(matrix), columns = json_array_size(json_array_get(matrix, 0));
    if (rows > MOST_ROWS || columns > MOST_ENTRIES) {
        printf("%s %zu x %zu numbers (see --json)\n", lead, rows, columns);
        return;
    }
    const char **cells = held(calloc((rows + 1) * (columns + 1), sizeof *cells)), **cell = cells;
    for (size_t j = 0; column_names && j <= columns; j++)
        *cell++ = j ? name_in(column_names, j - 1) : "";
    for (size_t i = 0; i < rows; i++) {
        *cell++ = name_in(row_names, i);
        for (size_t j = 0; j < columns; j++)
            *cell++ = render_inline(json_array_get(json_array_get(matrix, i), j));
    }
    print_grid(cells, rows + (column_names != NULL), columns + 1, 1, text_of("%s ", lead));
}

static const char *const *keys_of(const json_t *items) {
    json_t *all = held_json(json_object()), *member;
    for (size_t i = 0; i < json_array_size(items); i++)
        json_object_update_missing(all, json_array_get(items, i));
    const char **keys = held(calloc(json_object_size(all) + 1, sizeof *keys)), **next = keys, *key;
    json_object_foreach (all, key, member)
        *next++ = key;
    return keys;
}

void render_table(const json_t *items, const char *const *keys, int indent) {
    keys = keys ? keys : keys_of(items);
    size_t rows = json_array_size(items), columns = 0;
    while (keys[columns])
        columns++;
    const char **cells = held(calloc((rows + 1) * columns + 1, sizeof *cells));
    for (size_t j = 0; j < columns; j++) {
        cells[j] = plain(keys[j]);
        for (size_t i = 0; i < rows; i++)
            cells[(i + 1) * columns + j] =
                render_inline(json_object_get(json_array_get(items, i), keys[j]));
    }
    print_grid(cells, rows + 1, columns, columns, text_of("%*s", indent, ""));
}

void render_members(const json_t *object, int indent) {
    const char *key;
    const json_t *member;
    int width = 0;
    json_object_foreach ((json_t *)object, key, member)
        if (plain_width(plain(key)) > width)
            width = plain_width(plain(key));
    json_object_foreach ((json_t *)object, key, member) {
        const char *name = text_of("%*s%s", indent, "", plain(key));
        const char *lead = text_of("%s%*s", name, indent + width + 1 - plain_width(name), "");
        if (json_object_size(member)) {
            puts(name);
            render_members(member, indent + 2);
        } else if (json_is_object(json_array_get(member, 0))) {
            puts(name);
            render_table(member, NULL, indent + 2);
        } else if (is_matrix(member)) {
            render_matrix(lead, member, NULL, NULL);
        } else {
            printf("%s %s\n", lead, render_inline(member));
        }
    }
}

int render_reply(const Call *call, const json_t *reply) {
    if (call->json)
        print_json_text(flyball_reply_text(call->client));
    else
        render_members(reply, 0);
    return 0;
}
