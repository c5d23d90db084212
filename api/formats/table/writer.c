// A stored table as CSV, with its times and texts restored.
#include "api/formats/table.h"
#include "api/formats/table/cell.h"
#include "api/formats/table/timeline.h"

#include <math.h>
#include <string.h>

static void write_text(Text *out, const json_t *string) {
    const char *text = json_string_value(string);
    size_t size = json_string_length(string);
    // Bare, these could start a comment, JSON or a byte order mark, or pass for spaced numbers.
    bool quoted = strspn(text, "#{[\xef") || (strspn(text, "0123456789") && strchr(text, ' ')) ||
                  strpbrk(text, ",;\"\t\r\n");
    text_put(out, quoted ? "\"" : "");
    text_put(out, cell_needs_guard((Slice){text, text + size}) ? "'" : "");
    for (size_t i = 0; i < size; i++)
        text_append(out, text[i] == '"' ? "\"\"" : &text[i], text[i] == '"' ? 2 : 1);
    text_put(out, quoted ? "\"" : "");
}

void table_write_header(Text *out, const json_t *description) {
    const json_t *names = json_object_get(description, "columns");
    for (size_t i = 0; i < json_array_size(names); i++) {
        write_text(out, json_array_get(names, i));
        text_put(out, i + 1 < json_array_size(names) ? "," : "\n");
    }
}

static const json_t *entry_for(const json_t *description, const char *member, int column) {
    const json_t *entries = json_object_get(description, member);
    if (!entries)
        return NULL;
    const json_t *name = json_array_get(json_object_get(description, "columns"), (size_t)column);
    return json_object_get(entries, json_string_value(name));
}

void table_write_rows(Text *out, const json_t *description, Matrix rows) {
    struct {
        const json_t *labels, *times;
    } *columns = arena_alloc(out->cx, (size_t)rows.cols, sizeof *columns);
    for (int j = 0; j < rows.cols; j++) {
        columns[j].labels = entry_for(description, "labels", j);
        columns[j].times = entry_for(description, "times", j);
    }
    for (int i = 0; i < rows.rows; i++)
        for (int j = 0; j < rows.cols; j++) {
            double value = AT(rows, i, j);
            if (!isfinite(value))
                text_put(out, columns[j].labels ? "" : "NaN");
            else if (columns[j].labels)
                write_text(out, json_array_get(columns[j].labels, (size_t)value));
            else if (columns[j].times)
                timeline_write(out, columns[j].times, value);
            else
                text_number(out, value);
            text_append(out, j + 1 < rows.cols ? "," : "\n", 1);
        }
}
