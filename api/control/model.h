// The `model` parameter and the weights that go with it, for every job that takes a plant.
#pragma once

#include "api/params.h"
#include "engine/control/model.h"

enum { MAX_STATES = 1000, MAX_INPUTS = 1000, MAX_OUTPUTS = 1000 };

// The members of an inline model, which are also those of an identified linear one.
extern const Field model_fields[];

// Rows for a job's field table.
#define MODEL_FIELD                                                                                \
    {                                                                                              \
        "model", FIELD_JOB, "The plant: its matrices, or the id of an identify job.",              \
            .required = true, .fields = model_fields                                               \
    }
#define Q_FIELD                                                                                    \
    {                                                                                              \
        "Q", FIELD_MATRIX,                                                                         \
            "Weight on the state, or on the outputs. Identity, or inverse logged variances."       \
    }
#define R_FIELD                                                                                    \
    { "R", FIELD_MATRIX, "Weight on the inputs. Identity, or inverse logged variances." }
#define S_FIELD                                                                                    \
    { "S", FIELD_MATRIX, "Cross weight: the cost has the term 2 x'Su. As many rows as Q." }

// One group of logged columns. Each member is a column vector, absent for an inline model.
typedef struct {
    Matrix mean, std, min, max;
} Logged;

typedef struct {
    Model model;
    // NULL-terminated. Those that the model does not name are x1.., u1.. and y1..
    const char *const *states, *const *inputs, *const *outputs;
    Params fields; // the model's own object, for members such as L and initial_state

    bool identified;
    Params fit; // if so, the object with its `model`, `uncertainty`, `diagnostics` and `log`
    Logged x, u, y;
} Plant;

// The names and the log of what a controller is given: the outputs, or else the state.
static inline const char *const *model_measurement_names(const Plant *plant) {
    return model_has_outputs(&plant->model) ? plant->outputs : plant->states;
}

static inline Logged model_logged_measurements(const Plant *plant) {
    return model_has_outputs(&plant->model) ? plant->y : plant->x;
}

// Reads the member `name` of `params`. A continuous model comes back discretised. c, and with
// outputs D, d, V and cross, are always present. B may have no columns.
Plant model_read(Params params, const char *name);
// The same for one fit within an identify result: the result itself, or its `arx`.
Plant model_read_fit(Params fit);
// The member `name` of `params`, or zeros if it is absent.
Matrix model_matrix_or_zeros(Params params, const char *name, int rows, int cols);
Matrix model_vector_or_zeros(Params params, const char *name, int length);
// Just the members A and B of `params`, within the limits.
void model_read_pair(Params params, Matrix *A, Matrix *B);
// Each fails, naming the member `name`: unless the plant has inputs; unless its state is measured
// too.
void model_require_inputs(Params params, const char *name, const Plant *plant);
void model_require_state_feedback(Params params, const char *name, const Plant *plant);

// Roughly what one Riccati solve takes on one core, for a job's Demand.
double model_riccati_seconds(int states, int inputs);

// Reads Q, R and S from `params`, and echoes the defaults. The result always weighs the state: a
// weight on the outputs is carried over through C and D. It is jointly semidefinite.
Weights model_read_weights(Params params, const Plant *plant);
// Whether Q weighs the outputs: it does unless it has the state's size and not theirs.
bool model_weighs_outputs(Params params, const Plant *plant);

// x1, x2, ... for the letter x, NULL-terminated: what columns are called when nobody names them.
const char *const *model_numbered_names(Context *cx, char letter, int count);
