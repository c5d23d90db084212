// Checking a request against its field table. The schema of a table is in schema.c.
#include "api/fields.h"

#include <string.h>

// Where a value sits. It is spelled out only for an error or a reference, so checking is cheap.
typedef struct Place {
    const struct Place *parent;
    const char *name; // NULL for a position in a list
    size_t index;
} Place;

typedef struct {
    Context *cx;
    References *references;
} Checker;

static const char *path_of(Context *cx, const Place *place) {
    if (!place->parent)
        return place->name;
    const char *parent = path_of(cx, place->parent);
    if (!place->name)
        return arena_printf(cx, "%s[%zu]", parent, place->index);
    return arena_printf(cx, "%s%s%s", parent, *parent ? "." : "", place->name);
}

static _Noreturn void refuse(Context *cx, const Place *place, const char *expected,
                             const json_t *value) {
    const char *path = path_of(cx, place);
    const char *found = json_is_array(value)    ? "an array"
                        : json_is_object(value) ? "an object"
                                                : json_to_text(cx, value).data;
    fail_field(cx, path, ERROR_INVALID, "%s must be %s, not %.80s.", *path ? path : "The body",
               expected, found);
}

static _Noreturn void refuse_unknown(Context *cx, const Field *fields, const Place *place) {
    size_t count = 0;
    while (fields[count].name)
        count++;
    const char **names = NEW_ARRAY(cx, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = fields[i].name;
    const char *path = path_of(cx, place);
    fail_field(cx, path, "unknown_field", "%.100s is not a known field.%s The fields here: %s.",
               path, text_suggestion(cx, place->name, names),
               count ? text_join(cx, names) : "none");
}

static void check_bounds(Context *cx, const Field *field, const json_t *value, const Place *place) {
    double number = json_number_value(value), min = field->min, max = field->max;
    bool inside = field->open ? number > min && number < max : number >= min && number <= max;
    if (inside || min >= max)
        return;
    Text bounds = {.cx = cx};
    if (isfinite(min))
        text_printf(&bounds, "%s %.16g", field->open ? "above" : "at least", min);
    if (isfinite(max))
        text_printf(&bounds, "%s%s %.16g", bounds.size ? " and " : "",
                    field->open ? "below" : "at most", max);
    refuse(cx, place, bounds.data, value);
}

static void check_text(Context *cx, const Field *field, const json_t *value, const Place *place) {
    const char *text = json_string_value(value);
    if (!text)
        refuse(cx, place, "text", value);
    if (!field->choices)
        return;
    for (const char *const *choice = field->choices; *choice; choice++)
        if (strcmp(text, *choice) == 0)
            return;
    const char *path = path_of(cx, place);
    fail_field(cx, path, ERROR_INVALID, "%s must be one of %s; not \"%.80s\".%s", path,
               text_join(cx, field->choices), text, text_suggestion(cx, text, field->choices));
}

static void note_reference(Checker checker, FieldType type, json_t *id, const Place *place) {
    if (!json_is_string(id))
        refuse(checker.cx, place, type == FIELD_JOB ? "a job's id" : "a data set's id", id);
    if (checker.references)
        json_array_append_new(
            type == FIELD_JOB ? checker.references->jobs : checker.references->datasets,
            JSON_OF({"id", id}, {"field", json_string(path_of(checker.cx, place))}));
}

static void check_object(Checker checker, const Field *fields, json_t *object, const Place *place);

static void check_matrix(Checker checker, json_t *value, const Place *place) {
    static const Field stored[] = {{"dataset", FIELD_DATASET}, {0}};
    static const Field packed[] = {
        {"shape", FIELD_INTEGER, .count = LIST, .required = true, .min = 0, .max = INT32_MAX},
        {"base64", FIELD_TEXT, .required = true},
        {0},
    };
    if (json_is_object(value))
        check_object(checker, json_object_get(value, "dataset") ? stored : packed, value, place);
    else if (!json_is_array(value) && !json_is_number(value))
        refuse(checker.cx, place, "a matrix, such as [[1, 0], [0, 1]]", value);
}

// Returns the value to keep, which differs when an integer was written as 1e3.
static json_t *check_value(Checker checker, const Field *field, json_t *value, const Place *place) {
    Context *cx = checker.cx;
    double number = json_number_value(value);
    switch (field->type) {
    case FIELD_BOOLEAN:
        if (!json_is_boolean(value))
            refuse(cx, place, "true or false", value);
        break;
    case FIELD_INTEGER:
        if (!json_is_number(value) || number != floor(number))
            refuse(cx, place, "a whole number", value);
        check_bounds(cx, field, value, place);
        if (json_is_real(value) && fabs(number) > 0x1p53)
            refuse(cx, place, "a whole number below 2^53", value);
        return json_is_real(value) ? json_integer((json_int_t)number) : value;
    case FIELD_NUMBER:
        if (!json_is_number(value))
            refuse(cx, place, "a number", value);
        check_bounds(cx, field, value, place);
        break;
    case FIELD_TEXT:
        check_text(cx, field, value, place);
        break;
    case FIELD_MATRIX:
        check_matrix(checker, value, place);
        break;
    case FIELD_OBJECT:
        check_object(checker, field->fields, value, place);
        break;
    case FIELD_DATASET:
    case FIELD_JOB:
        if (field->fields && !json_is_string(value))
            check_object(checker, field->fields, value, place);
        else
            note_reference(checker, field->type, value, place);
        break;
    case FIELD_ANY:
        break;
    }
    return value;
}

static json_t *check_member(Checker checker, const Field *field, json_t *value,
                            const Place *place) {
    if (field->count == SINGLE)
        return check_value(checker, field, value, place);
    if (field->count == ONE_OR_LIST && !json_is_array(value))
        return json_pack("[O]", check_value(checker, field, value, place));
    if (!json_is_array(value))
        refuse(checker.cx, place, "an array", value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = json_array_get(value, i);
        json_t *checked = check_value(checker, field, item, &(Place){place, NULL, i});
        if (checked != item)
            json_array_set(value, i, checked);
    }
    return value;
}

static const Field *find_field(const Field *fields, const char *name) {
    for (; fields->name; fields++)
        if (strcmp(fields->name, name) == 0)
            return fields;
    return NULL;
}

static void check_object(Checker checker, const Field *fields, json_t *object, const Place *place) {
    Context *cx = checker.cx;
    if (!json_is_object(object))
        refuse(cx, place, "an object", object);
    if (!fields)
        return;
    const char *key;
    json_t *given;
    json_object_foreach (object, key, given)
        if (!find_field(fields, key))
            refuse_unknown(cx, fields, &(Place){place, key});

    for (const Field *field = fields; field->name; field++) {
        Place member = {place, field->name};
        json_t *value = given = json_object_get(object, field->name);
        if (!value || json_is_null(value))
            value = field->fallback ? json_loads(field->fallback, JSON_DECODE_ANY, NULL) : NULL;
        if (!value && field->required) {
            const char *path = path_of(cx, &member);
            fail_field(cx, path, "missing_field", "%s is required%s%s", path,
                       field->help ? ": " : ".", field->help ? field->help : "");
        }
        if (value)
            value = check_member(checker, field, value, &member);
        if (value && value != given)
            json_object_set(object, field->name, value);
        else if (!value && given)
            json_object_del(object, field->name);
    }
}

void fields_check(Context *cx, const Field *fields, json_t *object, const char *path,
                  References *references) {
    if (references && !references->datasets)
        *references = (References){json_array(), json_array()};
    check_object((Checker){cx, references}, fields, object, &(Place){NULL, path});
}
