// Reading ids and rankings of them.
#include "api/matching/roster.h"

#include <string.h>

Roster roster_new(const char *noun, const Directory *known) {
    return (Roster){noun, known, json_object(), .slots = known ? known->slots : 0};
}

static int known_slot(const Roster *roster, const char *id) {
    return roster->known ? directory_find(roster->known, id) : NOBODY;
}

static _Noreturn void fail_id(const Roster *roster, Params params, const char *name,
                              const char *code, const char *id, const char *complaint) {
    const char *path = param_path(params, name);
    fail_field(params.cx, path, code, "%.150s names the %s \"%.*s\"%s", path, roster->noun,
               MAX_ID_BYTES, id, complaint);
}

int roster_enrol(Roster *roster, Params params, const char *name, const char *id) {
    if (!*id || strlen(id) > MAX_ID_BYTES || !json_string(id))
        param_fail(params, name, "must be 1 to %d bytes of UTF-8 text.", MAX_ID_BYTES);
    if (json_object_get(roster->enrolled, id))
        fail_id(roster, params, name, "repeated_id", id, " a second time. Give each id once.");
    int slot = known_slot(roster, id);
    if (slot == NOBODY) {
        while (roster->known && directory_has(roster->known, roster->next_free))
            roster->next_free++;
        slot = roster->next_free++;
    }
    if (slot >= MAX_PARTICIPANTS)
        fail_field(params.cx, param_path(params, name), ERROR_TOO_LARGE,
                   "A market holds at most %d %ss. Split it, or remove some.", MAX_PARTICIPANTS,
                   roster->noun);
    roster->slots = MAX(roster->slots, slot + 1);
    json_object_set(roster->enrolled, id, json_integer(slot));
    return slot;
}

int roster_slot(const Roster *roster, Params params, const char *name, const char *id) {
    int slot = known_slot(roster, id);
    if (slot != NOBODY)
        return slot;
    const json_t *enrolled = json_object_get(roster->enrolled, id);
    if (!enrolled)
        fail_id(roster, params, name, "unknown_id", id, ", which is not in the market.");
    return (int)json_integer_value(enrolled);
}

static void add_entry(Roster *roster, Params params, const char *name, const json_t *entry,
                      size_t place, PreferenceList *list) {
    const char *id = json_string_value(entry);
    if (!id)
        param_fail(params, name, "must hold ids, as text, and entry %zu is not one.", place);
    int slot = roster_slot(roster, params, name, id);
    if (roster->seen_in[slot] == roster->lists)
        fail_id(roster, params, name, "repeated_id", id, " twice. Give each id once.");
    roster->seen_in[slot] = roster->lists;
    list->other[list->count] = slot;
    list->utility[list->count++] = -(double)place;
}

static PreferenceList read_list(Roster *roster, Params params, const char *name, bool ties) {
    size_t places = (size_t)param_count(params, name), most = places;
    const json_t *array = param_json(params, name);
    for (size_t place = 0; place < places; place++)
        most += json_array_size(json_array_get(array, place));
    if (roster->seen_room < roster->slots) {
        roster->seen_room = roster->slots;
        roster->seen_in = NEW_ARRAY(params.cx, int, roster->slots);
    }
    roster->lists++;

    PreferenceList list = {0, NEW_ARRAY(params.cx, int, most), NEW_ARRAY(params.cx, double, most)};
    for (size_t place = 0; place < places; place++) {
        const json_t *entry = json_array_get(array, place);
        if (ties && json_is_array(entry))
            for (size_t k = 0; k < json_array_size(entry); k++)
                add_entry(roster, params, name, json_array_get(entry, k), place, &list);
        else
            add_entry(roster, params, name, entry, place, &list);
    }
    return list;
}

PreferenceList roster_ranking(Roster *roster, Params params, const char *name) {
    return read_list(roster, params, name, true);
}

PreferenceList roster_set(Roster *roster, Params params, const char *name) {
    return read_list(roster, params, name, false);
}
