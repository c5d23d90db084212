// Controllers, operating points and input limits, in requests and in results.
#pragma once

#include "api/control/model.h"
#include "engine/control/equilibrium.h"
#include "engine/core/linalg.h"

extern const Field regulator_controller_fields[], regulator_point_fields[],
    regulator_limits_fields[], regulator_poles_fields[];

// Rows for the field table of a job that is given a controller.
#define GAIN_FIELD                                                                                 \
    { "K", FIELD_MATRIX, "A static gain, u = -K x, on the state or on the outputs." }
#define CONTROLLER_FIELD                                                                           \
    {                                                                                              \
        "controller", FIELD_JOB,                                                                   \
            "A dynamic controller, or the id of an lqr job with its operating point and limits.",  \
            .fields = regulator_controller_fields                                                  \
    }
#define POINT_FIELD                                                                                \
    {                                                                                              \
        "operating_point", FIELD_OBJECT,                                                           \
            "Where the controller works. By default the equilibrium nearest the log's mean, or "   \
            "zero.",                                                                               \
            .fields = regulator_point_fields                                                       \
    }
#define LIMITS_FIELD                                                                               \
    { "input_limits", FIELD_OBJECT, "The range of each input.", .fields = regulator_limits_fields }

// Limits that are present, and infinite.
Limits regulator_no_limits(Context *cx, int inputs);
// The member `name`, a {min, max} for `count` values; absent limits if there is none.
Limits regulator_read_limits(Params params, const char *name, int count);
// The roots of the diagonal of the inputs' covariance, as a column.
Matrix regulator_input_std(Context *cx, Matrix covariance);
// For each input, the share of steps at which normal noise of that deviation takes u past a limit.
Matrix regulator_share_past(Context *cx, Limits limits, Matrix u, Matrix std);

// A goal without set point or limits: to be near the log's mean.
EquilibriumGoal regulator_goal_near_log(Context *cx, const Plant *plant);
// The goal's equilibrium. Fails with "setpoint_unreachable", saying why.
OperatingPoint regulator_find_point(Context *cx, const Plant *plant, const EquilibriumGoal *goal);

// What a request says about the controller. `point.y` and `point.u` may still be absent.
typedef struct {
    Regulator regulator;
    bool given;    // if not, the controller is a zero gain
    bool on_state; // it reads the state of a model that has outputs
} GivenRegulator;

// Reads the four rows above.
GivenRegulator regulator_read(Params params, const Plant *plant);
// For a controller that reads the state, drops the plant's outputs, which then play no part.
void regulator_drop_unread_outputs(Plant *plant, GivenRegulator *given);
// Fills in whatever the operating point lacks, `x` included.
void regulator_complete_point(Context *cx, const Plant *plant, GivenRegulator *given);
// The controller of an lqr result, without `point.x`. Fails for a finite horizon.
Regulator regulator_from_result(Params result);

typedef struct {
    Plant plant;
    Controller controller;
} JobLoop;

// The two halves of a finished lqr or evaluate job's loop. A finite horizon gives its first gain.
JobLoop regulator_loop_of_job(Params params, Params result);

json_t *regulator_controller_json(const Regulator *regulator);
json_t *regulator_point_json(OperatingPoint point);
json_t *regulator_limits_json(Limits limits); // NULL if absent
json_t *regulator_poles_json(Eigen poles, int count);
