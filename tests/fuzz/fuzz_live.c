// A market or learner, and a series of calls on it. The state is saved and loaded between calls.
// The input is {type, params, calls: [{call, path, body}]}, with types and calls by their index.
#include "tests/fuzz/harness.h"

#include "api/live/live.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RECORDS = 256, MAX_CALLS = 24 };

typedef struct {
    LiveRequest request; // first, so that a LiveRequest is its Series
    const LiveType *type;
    void *state;
    json_t *last_reply;
    Params call;
    Archive event;
    int record_count;
    struct {
        RecordKey key;
        Bytes value;
    } records[MAX_RECORDS];
} Series;

static const LiveType *type_of(Params input) {
    size_t index = (size_t)param_int(input, "type") % (2 * learner_type_count);
    return index < learner_type_count ? learner_types[index] : &market_type;
}

static const LiveCall *call_of(const LiveType *type, Params call) {
    size_t count = 1;
    while (type->calls[count].path)
        count++;
    return &type->calls[(size_t)param_int(call, "call") % count];
}

static Bytes read_record(LiveRequest *request, RecordKey key) {
    const Series *series = (Series *)request;
    for (int i = series->record_count - 1; i >= 0; i--) {
        RecordKey held = series->records[i].key;
        if (held.kind == key.kind && held.number == key.number && held.part == key.part)
            return series->records[i].value;
    }
    return (Bytes){0};
}

static void write_record(LiveRequest *request, RecordKey key, Bytes value) {
    Series *series = (Series *)request;
    if (series->record_count == MAX_RECORDS)
        fail(request->cx, ERROR_TOO_LARGE, "enough records");
    series->records[series->record_count].key = key;
    series->records[series->record_count++].value = value;
}

// No mutation would guess a match's id, so rewards go to the matches of the last round.
static void name_real_matches(json_t *body, const json_t *round) {
    const json_t *matches = json_object_get(round, "matches");
    size_t i;
    json_t *reward;
    json_array_foreach (json_object_get(body, "rewards"), i, reward)
        if (json_array_size(matches) > 0)
            json_object_set(
                reward, "match",
                json_object_get(json_array_get(matches, i % json_array_size(matches)), "id"));
}

static void make_call(Context *cx, void *argument) {
    static const Field none[] = {{0}};
    Series *series = argument;
    const LiveCall *call = call_of(series->type, series->call);
    LiveRequest *request = &series->request;
    request->body = param_object(series->call, "body");
    request->query = (Params){cx, NULL, json_object(), ""};
    request->path = param_texts(series->call, "path", NULL);
    if (param_count(series->call, "path") < 2)
        param_fail(series->call, "path", "is too short");
    name_real_matches(request->body.json, series->last_reply);
    fields_check(cx, call->body ? call->body : none, request->body.json, "", NULL);
    fields_check(cx, call->query ? call->query : none, request->query.json, "", NULL);
    json_t *reply = call->run(request, series->state);
    json_to_text(cx, reply);
    if (json_object_get(reply, "matches"))
        series->last_reply = reply;
}

static void *new_state(Context *cx, const LiveType *type) {
    void *state = arena_alloc(cx, 1, type->state_size);
    if (type->release)
        context_defer(cx, type->release, state);
    return state;
}

static Bytes save(Context *cx, const Series *series) {
    Archive archive = archive_to_save(cx, series->type->version);
    series->type->archive(&archive, series->state);
    return archive_saved(&archive);
}

static void play(Context *cx, void *bytes) {
    Params input = {cx, &harness_host, json_parse(cx, *(Bytes *)bytes), ""};
    Series *series = NEW(cx, Series);
    const LiveType *type = series->type = type_of(input);
    series->request = (LiveRequest){cx, .event = &series->event, .record_read = read_record,
                                    .record_write = write_record};
    fields_check(cx, type->params, param_json(input, "params"), "params", NULL);
    type->create(param_object(input, "params"), 1, series->state = new_state(cx, type));
    Bytes saved = save(cx, series);
    for (int i = 0; i < MIN(param_count(input, "calls"), MAX_CALLS); i++) {
        Archive stored = archive_to_load(cx, saved, type->version);
        type->archive(&stored, series->state = new_state(cx, type));
        Bytes again = save(cx, series);
        if (again.size != saved.size || memcmp(again.data, saved.data, saved.size) != 0)
            abort(); // a restart would have changed it
        series->call = param_item(input, "calls", i);
        series->event = archive_to_save(cx, type->version);
        size_t empty = series->event.saved.size;
        int records = series->record_count;
        if (!context_attempt(cx, make_call, series)) {
            series->record_count = records;
            continue;
        }
        if (series->event.saved.size > empty) {
            Archive event = archive_to_load(cx, archive_saved(&series->event), type->version);
            type->apply(&event, series->state);
        }
        saved = save(cx, series);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    harness_run(play, &(Bytes){data, size});
    return 0;
}

static json_t *new_call(Random *random) {
    static const char *const values[] = {"ann", "bo", "x", "y", "1", "2", "0"};
    return json_pack("{si s[ss] s{}}", "call", (int)random_below(random, 1000), "path",
                     values[random_below(random, COUNT_OF(values))],
                     values[random_below(random, COUNT_OF(values))], "body");
}

static json_t *change(Context *cx, Random *random, json_t *json) {
    Params input = {
        cx, NULL,
        json ? json : json_pack("{si s[]}", "type", (int)random_below(random, 1000), "calls"), ""};
    const LiveType *type = type_of(input);
    param_set_default(input, "params", parse_text(cx, type->example));
    if (random_below(random, 6) == 0) {
        mutate_object(random, type->params, param_object(input, "params").json);
        return input.json;
    }
    int count = param_count(input, "calls"), at = (int)random_below(random, (uint64_t)count + 1);
    if (at == count)
        json_array_append(param_json(input, "calls"), new_call(random));
    Params call = param_item(input, "calls", at);
    mutate_object(random, call_of(type, call)->body, param_object(call, "body").json);
    return input.json;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_json(data, size, room, seed, change);
}
