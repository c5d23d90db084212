// A field table as JSON Schema, in the dialect of OpenAPI 3.1.
#include "api/fields.h"

#include <string.h>

static json_t *of_type(const char *type) {
    return JSON_OF({"type", json_string(type)});
}

static json_t *either(json_t *first, json_t *second) {
    return JSON_OF({"anyOf", json_pack("[OO]", first, second)});
}

static json_t *number_schema(const Field *field) {
    json_t *schema = of_type(field->type == FIELD_INTEGER ? "integer" : "number");
    if (field->min < field->max && isfinite(field->min))
        JSON_ADD(schema, {field->open ? "exclusiveMinimum" : "minimum", json_double(field->min)});
    if (field->min < field->max && isfinite(field->max))
        JSON_ADD(schema, {field->open ? "exclusiveMaximum" : "maximum", json_double(field->max)});
    return schema;
}

static json_t *text_schema(const Field *field) {
    size_t count = 0;
    while (field->choices && field->choices[count])
        count++;
    return JSON_ADD(of_type("string"),
                    {"enum", count ? json_strings(field->choices, count) : NULL});
}

static json_t *id_schema(const char *format) {
    return JSON_ADD(of_type("string"), {"format", json_string(format)});
}

static json_t *value_schema(Context *cx, const Field *field, SchemaUse use) {
    switch (field->type) {
    case FIELD_BOOLEAN:
        return of_type("boolean");
    case FIELD_INTEGER:
    case FIELD_NUMBER:
        return number_schema(field);
    case FIELD_TEXT:
        return text_schema(field);
    case FIELD_MATRIX:
        return JSON_OF({"$ref", json_string("#/components/schemas/Matrix")});
    case FIELD_OBJECT:
        return field->fields ? fields_schema(cx, field->fields, use) : of_type("object");
    case FIELD_DATASET:
        return id_schema("dataset-id");
    case FIELD_JOB:
        return field->fields ? either(id_schema("job-id"), fields_schema(cx, field->fields, use))
                             : id_schema("job-id");
    case FIELD_ANY:
        break;
    }
    return json_object();
}

static json_t *nullable(json_t *schema) {
    json_t *type = json_object_get(schema, "type"), *choices = json_object_get(schema, "enum");
    if (!type)
        return json_object_size(schema) ? either(schema, of_type("null")) : schema;
    if (choices)
        json_array_append(choices, json_null());
    return JSON_ADD(schema, {"type", json_pack("[Os]", type, "null")});
}

static json_t *field_schema(Context *cx, const Field *field, SchemaUse use) {
    json_t *schema = value_schema(cx, field, use);
    if (field->count != SINGLE) {
        json_t *item = use == SCHEMA_OF_REPLY ? nullable(schema) : schema;
        json_t *list = JSON_ADD(of_type("array"), {"items", item});
        schema = field->count == LIST ? list : either(item, list);
    }
    if (use == SCHEMA_OF_REPLY && !field->required)
        schema = nullable(schema);
    const char *fallback = use == SCHEMA_OF_REQUEST ? field->fallback : NULL;
    return JSON_ADD(
        schema, {"description", field->help ? json_string(field->help) : NULL},
        {"default", fallback ? json_parse(cx, (Bytes){fallback, strlen(fallback)}) : NULL});
}

json_t *fields_schema(Context *cx, const Field *fields, SchemaUse use) {
    json_t *properties = json_object(), *required = json_array();
    for (const Field *field = fields; field && field->name; field++) {
        json_object_set(properties, field->name, field_schema(cx, field, use));
        if (field->required && use == SCHEMA_OF_REQUEST)
            json_array_append(required, json_string(field->name));
    }
    // A later release may add to a reply, so only requests are closed.
    return JSON_ADD(of_type("object"), {"properties", properties},
                    {"required", json_array_size(required) ? required : NULL},
                    {"additionalProperties", use == SCHEMA_OF_REQUEST ? json_false() : NULL});
}
