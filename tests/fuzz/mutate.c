// The fuzzers' mutations.
#include "tests/fuzz/harness.h"

#include <string.h>

static const double usual_numbers[] = {0, 1, 1, 2, 3, 5, 20, -1, 0.5, 0.9, 0.01};
static const double extreme_numbers[] = {1e-300, 1e-12, 1000, 1e6, 2147483647, 1e15, 1e160, -1e308};
static const char *const words[] = {
    "DATASET", "time", "power", "temperature", "sin(power)", "1/power", "temperature[-1]",
    "ann",     "bo",   "x",     "y",           "speed",      "torque",  "",
};

#define PICK(random, array) (array)[random_below(random, COUNT_OF(array))]

static bool one_in(Random *random, uint64_t odds) {
    return random_below(random, odds) == 0;
}

static json_t *any_number(Random *random) {
    double value = one_in(random, 6) ? PICK(random, extreme_numbers) : PICK(random, usual_numbers);
    return value == floor(value) && fabs(value) < 1e16 ? json_integer((json_int_t)value)
                                                       : json_real(value);
}

static json_t *any_array(Random *random, uint64_t length, uint64_t width) {
    json_t *array = json_array();
    for (uint64_t i = 0; i < length; i++)
        json_array_append(array, width ? any_array(random, width, 0) : any_number(random));
    return array;
}

static json_t *any_matrix(Random *random, json_t *old) {
    size_t length = json_array_size(old), at = length ? random_below(random, length) : 0;
    if (length && !one_in(random, 3)) {
        json_t *entry = json_array_get(old, at);
        json_array_set(old, at,
                       json_is_array(entry) ? any_matrix(random, entry) : any_number(random));
        return old;
    }
    return one_in(random, 3) ? any_number(random)
                             : any_array(random, random_below(random, 4), random_below(random, 4));
}

static json_t *any_choice(Random *random, const char *const *choices) {
    size_t count = 1;
    while (choices[count])
        count++;
    return json_string(choices[random_below(random, count)]);
}

static json_t *anything(Random *random, json_t *old) {
    const char *word = PICK(random, words);
    switch (random_below(random, 6)) {
    case 0:
        return json_string(word);
    case 1:
        return json_pack("[ss]", word, PICK(random, words));
    case 2:
        return JSON_OF({word, anything(random, NULL)});
    default:
        return any_matrix(random, old);
    }
}

static json_t *any_single(Random *random, const Field *field, json_t *old) {
    if (field->fields) {
        json_t *object = json_is_object(old) ? old : json_object();
        mutate_object(random, field->fields, object);
        return object;
    }
    switch (field->type) {
    case FIELD_BOOLEAN:
        return json_boolean(one_in(random, 2));
    case FIELD_INTEGER:
    case FIELD_NUMBER:
        return one_in(random, 8) ? json_double(one_in(random, 2) ? field->min : field->max)
                                 : any_number(random);
    case FIELD_TEXT:
        return field->choices ? any_choice(random, field->choices)
                              : json_string(PICK(random, words));
    case FIELD_MATRIX:
        return any_matrix(random, old);
    case FIELD_DATASET:
        return json_string("DATASET");
    default:
        return anything(random, old);
    }
}

static void mutate_member(Random *random, const Field *field, json_t *object) {
    json_t *old = json_object_get(object, field->name);
    if (field->count == SINGLE) {
        json_object_set(object, field->name, any_single(random, field, old));
        return;
    }
    json_t *list = json_is_array(old) ? old : json_array();
    size_t at = random_below(random, json_array_size(list) + 1);
    if (at == json_array_size(list))
        json_array_append(list, any_single(random, field, NULL));
    else if (one_in(random, 4))
        json_array_remove(list, at);
    else
        json_array_set(list, at, any_single(random, field, json_array_get(list, at)));
    json_object_set(object, field->name, list);
}

void mutate_object(Random *random, const Field *fields, json_t *object) {
    size_t count = 0;
    for (; fields && fields[count].name; count++)
        if (fields[count].required && !json_object_get(object, fields[count].name))
            mutate_member(random, &fields[count], object);
    if (count == 0)
        return;
    const Field *field = &fields[random_below(random, count)];
    if (json_object_get(object, field->name) && one_in(random, 5))
        json_object_del(object, field->name);
    else
        mutate_member(random, field, object);
}

typedef struct {
    uint8_t *data;
    size_t size, room;
    Random random;
    json_t *(*change)(Context *cx, Random *random, json_t *input);
} Mutation;

static void change_json(Context *cx, void *argument) {
    Mutation *mutation = argument;
    json_t *input = json_loadb((const char *)mutation->data, mutation->size, 0, NULL);
    bool afresh = one_in(&mutation->random, 30);
    Bytes text = json_to_text(cx, mutation->change(cx, &mutation->random, afresh ? NULL : input));
    if (text.size <= mutation->room)
        memcpy(mutation->data, text.data, mutation->size = text.size);
}

size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned seed,
                   json_t *(*change)(Context *cx, Random *random, json_t *input)) {
    Mutation mutation = {data, size, room, random_stream(seed, "mutation", 0), change};
    if (one_in(&mutation.random, 20) || !harness_run(change_json, &mutation))
        return LLVMFuzzerMutate(data, size, room);
    return mutation.size;
}

size_t mutate_bytes(uint8_t *data, size_t size, size_t room, unsigned seed, const Bytes *samples) {
    for (unsigned i = 0; samples[i].data; i++)
        if (seed % 256 == i && samples[i].size <= room)
            memcpy(data, samples[i].data, size = samples[i].size);
    return LLVMFuzzerMutate(data, size, room);
}
