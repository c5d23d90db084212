// Turns words into JSON. The daemon checks the result; nothing here knows any job's fields.
#include "clients/cli/fields.h"

#include "clients/cli/daemon.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

char *fields_read_file(const char *file, size_t *size) {
    FILE *in = strcmp(file, "-") == 0 ? stdin : fopen(file, "rb");
    char *content, block[1 << 16];
    FILE *copy = in ? open_memstream(&content, size) : NULL;
    for (size_t taken = 1; copy && taken > 0 && !ferror(in) && !feof(in);)
        taken = fwrite(block, 1, fread(block, 1, sizeof block, in), copy);
    if (!copy || !feof(in) || fclose(copy) != 0)
        die(EXIT_FILE, "cannot read %s: %s", file, strerror(errno));
    if (in != stdin)
        fclose(in);
    return held(content);
}

static json_t *read_json(const char *file) {
    size_t size, mark = strlen("\ufeff");
    const char *text = fields_read_file(file, &size);
    size_t skipped = strncmp(text, "\ufeff", mark) == 0 ? mark : 0;
    json_error_t error;
    json_t *value = json_loadb(text + skipped, size - skipped, JSON_REJECT_DUPLICATES, &error);
    if (!value)
        die(EXIT_FILE, "%s, line %d, column %d: %s", file, error.line, error.column, error.text);
    return held_json(value);
}

// Takes ".5" and "+1" too, which JSON does not.
static json_t *number_or_null(const char *text) {
    json_t *exact = held_json(json_loads(text, JSON_DECODE_ANY, NULL));
    if (json_is_number(exact))
        return exact;
    char *end;
    double value = strtod(text, &end);
    bool is_decimal = end > text && !*end && !strpbrk(text, "xX") && (*text != '0' || !text[1]);
    return is_decimal ? held_json(json_real(value)) : NULL;
}

json_t *fields_number(const char *what, const char *text) {
    json_t *number = number_or_null(text);
    if (!number)
        die(EXIT_USAGE, "%s takes a number, not \"%s\"", what, text);
    return number;
}

json_t *fields_split(const char *text) {
    json_t *list = held_json(json_array());
    for (char *rest = text_of("%s", text), *word; (word = strsep(&rest, ","));)
        json_array_append(list, string_of(word + strspn(word, " ")));
    return list;
}

json_t *fields_literal(const char *text) {
    if (!text)
        return NULL;
    json_error_t error;
    json_t *value = held_json(json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error));
    if (value || (value = number_or_null(text)))
        return value;
    if (*text != '[' && *text != '{')
        return string_of(text);
    size_t inner = strcspn(text + 1, "[]{}\"");
    if (*text == '{' || strcmp(text + 1 + inner, "]") != 0)
        die(EXIT_USAGE, "%s is not JSON (%s); put it in single quotes for the shell", text,
            error.text);
    json_t *list = fields_split(text_of("%.*s", (int)inner, text + 1));
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_set(list, i, fields_literal(json_string_value(json_array_get(list, i))));
    return list;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcasecmp(strchr(text, 0) - strlen(end), end) == 0;
}

json_t *fields_value(const Call *call, const char *name, const char *text) {
    if (!text || *text != '@')
        return fields_literal(text);
    bool wants_id = ends_with(name, "dataset");
    if (!wants_id && ends_with(text, ".json"))
        return read_json(text + 1);
    json_t *id = value_at(daemon_upload(call, text + 1, NULL), "id");
    return wants_id ? id : held_json(json_pack("{sO}", "dataset", id));
}

const char *fields_cut(const char *word, bool at_last, const char **value) {
    const char *equals = at_last ? strrchr(word, '=') : strchr(word, '=');
    if (!equals || equals == word)
        die(EXIT_USAGE, "\"%s\" is not of the form NAME=VALUE", word);
    *value = equals + 1;
    return json_string_value(string_of(text_of("%.*s", (int)(equals - word), word)));
}

void fields_add(const Call *call, json_t *object, const char *word) {
    if (strchr(word, '=') && *word != '{') {
        const char *value, *name = fields_cut(word, false, &value);
        set_at(object, name, fields_value(call, name, value));
    } else if (json_object_update_recursive(object, *word == '{'
                                                        ? fields_literal(word)
                                                        : read_json(word + (*word == '@'))) != 0) {
        die(EXIT_FILE, "%s must hold a JSON object", word);
    }
}

json_t *fields_from(const Call *call, int first) {
    json_t *object = held_json(json_object());
    for (int i = first; i < call->word_count; i++)
        fields_add(call, object, call->words[i]);
    return object;
}
