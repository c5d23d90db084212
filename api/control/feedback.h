// Controllers, operating points and input limits, in requests and in results.
#pragma once

#include "api/control/model.h"
#include "engine/control/equilibrium.h"
#include "engine/core/linalg.h"

extern const Field feedback_controller_fields[], feedback_point_fields[], feedback_limits_fields[],
    feedback_poles_fields[];

// Rows for the field table of a job that is given a controller.
#define GAIN_FIELD                                                                                 \
    { "K", FIELD_MATRIX, "A static gain, u = -K x, on the state or on the outputs." }
#define CONTROLLER_FIELD                                                                           \
    {                                                                                              \
        "controller", FIELD_JOB,                                                                   \
            "A dynamic controller, or the id of an lqr job with its operating point and limits.",  \
            .fields = feedback_controller_fields                                                   \
    }
#define POINT_FIELD                                                                                \
    {                                                                                              \
        "operating_point", FIELD_OBJECT,                                                           \
            "Where the controller works. By default the equilibrium nearest the log's mean, or "   \
            "zero.",                                                                               \
            .fields = feedback_point_fields                                                        \
    }
#define LIMITS_FIELD                                                                               \
    { "input_limits", FIELD_OBJECT, "The range of each input.", .fields = feedback_limits_fields }

// Limits that are present, and infinite.
Limits feedback_no_limits(Context *cx, int inputs);
// The member `input_limits`, for that many inputs; absent limits if there is none.
Limits feedback_read_limits(Params params, int inputs);

// A goal without set point or limits: to be near the log's mean.
EquilibriumGoal feedback_goal_near_log(Context *cx, const Plant *plant);
// The goal's equilibrium. Fails with "setpoint_unreachable", saying why.
OperatingPoint feedback_find_point(Context *cx, const Plant *plant, const EquilibriumGoal *goal);

// What a request says about the controller. `point.y` and `point.u` may still be absent.
typedef struct {
    Regulator feedback;
    bool given;    // if not, the controller is a zero gain
    bool on_state; // it reads the state of a model that has outputs
} GivenFeedback;

// Reads the four rows above.
GivenFeedback feedback_read(Params params, const Plant *plant);
// Fills in whatever the operating point lacks, `x` included.
void feedback_complete_point(Context *cx, const Plant *plant, GivenFeedback *given);
// The controller of an lqr result, without `point.x`. Fails for a finite horizon.
Regulator feedback_from_result(Params result);

json_t *feedback_controller_json(const Regulator *feedback);
json_t *feedback_point_json(OperatingPoint point);
json_t *feedback_limits_json(Limits limits); // NULL if absent
json_t *feedback_poles_json(Eigen poles, int count);
