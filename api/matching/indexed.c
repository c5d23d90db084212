// Capacities and assignments by index.
#include "api/matching/indexed.h"

#include "engine/matching/seats.h"

int *indexed_capacities(Params params, int arms) {
    param_set_default(params, "capacities", json_pack("[i]", 1));
    int given = param_count(params, "capacities");
    if (given != 1 && given != arms)
        param_fail(params, "capacities", "must have one entry per arm, %d, but has %d.", arms,
                   given);
    const json_t *list = param_json(params, "capacities");
    int *capacity = NEW_ARRAY(params.cx, int, arms);
    for (int arm = 0; arm < arms; arm++)
        capacity[arm] = (int)json_number_value(json_array_get(list, (size_t)(arm % given)));
    return capacity;
}

int indexed_read(Params params, const char *name, const json_t *entry, int count) {
    double index = json_number_value(entry);
    if (!json_is_number(entry) || index != floor(index) || index < 0 || index >= count)
        param_fail(params, name, "must hold indices from 0 to %d, not %.40s.", count - 1,
                   (const char *)json_to_text(params.cx, entry).data);
    return (int)index;
}

json_t *indexed_assignment(const int *assignment, int agents) {
    json_t *list = json_array();
    for (int agent = 0; agent < agents; agent++)
        json_array_append(list, assignment[agent] == NOBODY ? json_null()
                                                            : json_integer(assignment[agent]));
    return list;
}
