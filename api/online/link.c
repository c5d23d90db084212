#include "api/online/link.h"

#include "api/online/settings.h"
#include "engine/core/hash.h"

#include <inttypes.h>

enum { MAX_BATCH_ROWS = 100000 };

#define LARGEST_SAMPLE 1e50 // sums of squares of such numbers stay finite

#define T_FIELD(help)                                                                              \
    { "t", FIELD_INTEGER, help, .required = true, .min = 0, .max = 0x1p52 }
#define RESTART_FIELD                                                                              \
    {                                                                                              \
        "restart", FIELD_BOOLEAN,                                                                  \
            "The plant was reset or samples were lost: t may jump, and no transition leads here.", \
            .fallback = "false"                                                                    \
    }

const Field link_step_fields[] = {
    T_FIELD("The step's number: 0, then one more each time."),
    {"state", FIELD_MATRIX, "The state measured now.", .required = true},
    {"applied", FIELD_MATRIX, "The input really applied at the step before. The one advised."},
    RESTART_FIELD,
    {0},
};

const Field link_step_reply[] = {
    {"t", FIELD_INTEGER, "The step's number."},
    {"input", FIELD_NUMBER, "The input to apply now.", LIST},
    {0},
};

const Field link_batch_fields[] = {
    T_FIELD("The number of the first row's step."),
    {"states", FIELD_MATRIX, "A row for each step.", .required = true},
    {"inputs", FIELD_MATRIX, "The input applied at each of those states.", .required = true},
    RESTART_FIELD,
    {0},
};

PlantLink link_new(Params params, int n, int p) {
    return (PlantLink){n,
                       p,
                       regulator_read_limits(params, "sensor_range", n),
                       .state = mat_zeros(params.cx, n, 1),
                       .input = mat_zeros(params.cx, p, 1),
                       .last_t = -1};
}

void link_archive(Archive *archive, PlantLink *link) {
    archive_int(archive, &link->n);
    archive_int(archive, &link->p);
    archive_matrix(archive, &link->sensor_range.min);
    archive_matrix(archive, &link->sensor_range.max);
    archive_int64(archive, &link->next);
    archive_matrix(archive, &link->state);
    archive_matrix(archive, &link->input);
    archive_bool(archive, &link->open);
    archive_int64(archive, &link->last_t);
    archive_uint64(archive, &link->last_digest);
}

void link_archive_symmetric(Archive *archive, Matrix *M) {
    int size = M->rows;
    archive_int(archive, &size);
    if (archive->loading)
        *M = mat_uninitialized(archive->cx, size, size);
    for (int i = 0; i < size; i++) {
        archive_doubles(archive, mat_row(*M, i), i + 1);
        for (int j = 0; j < i; j++)
            AT(*M, j, i) = AT(*M, i, j);
    }
}

static uint64_t digest_of(uint64_t hash, Matrix M) {
    return hash_bytes(hash, M.data, mat_size(M) * sizeof(double));
}

static void require_plausible(Params body, const char *name, Matrix rows, Limits range) {
    if (mat_max_abs(rows) > LARGEST_SAMPLE)
        param_fail(body, name, "has a number beyond %g. Nothing was learned from it.",
                   LARGEST_SAMPLE);
    for (size_t i = 0; range.min.data && i < mat_size(rows); i++) {
        size_t column = i % (size_t)range.min.rows;
        if (rows.data[i] < range.min.data[column] || rows.data[i] > range.max.data[column])
            param_fail(body, name,
                       "has %g for state %zu, outside sensor_range. Nothing was learned from it. "
                       "Send a good reading, or a later step with \"restart\": true.",
                       rows.data[i], column + 1);
    }
}

// Checks the call's place in the sequence, and records it. `steps` is how many it brings.
static Samples admit(Params body, PlantLink *link, int steps, uint64_t digest) {
    int64_t t = param_int64(body, "t");
    bool restart = param_bool(body, "restart");
    digest += restart;
    if (t == link->last_t && digest == link->last_digest)
        return (Samples){.repeated = true};
    if (t < link->next || (t > link->next && !restart))
        fail_field(body.cx, param_path(body, "t"), ERROR_CONFLICT,
                   "t is %" PRId64 ", but the next step is %" PRId64 ". %s", t, link->next,
                   t < link->next ? "That one was already learned from, and cannot be changed."
                                  : "If samples were lost, send \"restart\": true.");
    Samples samples = {.new_run = restart || !link->open};
    link->last_t = t;
    link->last_digest = digest;
    link->next = t + steps;
    link->open = true;
    return samples;
}

Samples link_take_step(Params body, PlantLink *link) {
    Context *cx = body.cx;
    Matrix state = param_matrix(body, "state", link->n, 1);
    Matrix applied =
        param_has(body, "applied") ? param_matrix(body, "applied", link->p, 1) : (Matrix){0};
    require_plausible(body, "state", state, link->sensor_range);
    require_plausible(body, "applied", applied, (Limits){0});
    Samples samples = admit(body, link, 1, digest_of(digest_of('s', state), applied));
    if (samples.repeated)
        return samples;
    Matrix before = mat_vstack(cx, link->state, applied.data ? applied : link->input);
    samples.transitions = mat_rows(mat_as_row(mat_vstack(cx, before, state)), 0, !samples.new_run);
    link->state = state;
    return samples;
}

json_t *link_step_json(const PlantLink *link) {
    return JSON_OF({"t", json_integer(link->next - 1)}, {"input", json_vector(link->input)});
}

Samples link_take_batch(Params body, PlantLink *link) {
    Context *cx = body.cx;
    Matrix states = param_matrix(body, "states", ANY_SIZE, link->n);
    int count = states.rows;
    if (count < 1 || count > MAX_BATCH_ROWS)
        param_fail(body, "states", "must have from 1 to %d rows.", MAX_BATCH_ROWS);
    Matrix inputs = param_matrix(body, "inputs", count, link->p);
    require_plausible(body, "states", states, link->sensor_range);
    require_plausible(body, "inputs", inputs, (Limits){0});
    Samples samples = admit(body, link, count, digest_of(digest_of('b', states), inputs));
    if (samples.repeated)
        return samples;
    Matrix before = mat_vstack(cx, mat_as_row(mat_vstack(cx, link->state, link->input)),
                               mat_hstack(cx, states, inputs));
    Matrix transitions = mat_hstack(cx, mat_rows(before, 0, count), states);
    samples.transitions = mat_rows(transitions, samples.new_run, count - samples.new_run);
    mat_assign(link->state, mat_rows(states, count - 1, 1));
    mat_assign(link->input, mat_rows(inputs, count - 1, 1));
    return samples;
}
