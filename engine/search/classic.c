// The cart-pole and the pendulum, with Gymnasium's constants and integrators.
#include "engine/search/builtin.h"
#include "engine/search/lockstep.h"

#include <math.h>

// Adding and taking away this number rounds to a whole one, in a way that vectorises.
#define ROUNDER 0x1.8p52

ALWAYS_INLINE double nearest_whole(double x) {
    return (x + ROUNDER) - ROUNDER;
}

// To within rounding, by Taylor series about the nearest multiple of pi. libm's do not vectorise.
ALWAYS_INLINE void sine_and_cosine(double angle, double *sine, double *cosine) {
    const double pi_remainder = 1.2246467991473532e-16;
    double turns = nearest_whole(angle * M_1_PI);
    double x = (angle - turns * M_PI) - turns * pi_remainder, xx = x * x;
    double sign = 1 - 2 * fabs(turns - 2 * nearest_whole(turns / 2));
    double odd = 0, even = 0, coefficient = 1 / 51090942171709440000.0; // 1 / 21!
#pragma GCC unroll 11
    for (int k = 21; k > 0; k -= 2) {
        odd = coefficient - odd * xx;
        even = coefficient * k - even * xx;
        coefficient *= k * (k - 1);
    }
    *sine = sign * x * odd;
    *cosine = sign * even;
}

static void draw_uniform(Lockstep *group, const double *half_widths, int count) {
    lockstep_draw(group, random_lanes_uniform, group->state, count);
    for (int i = 0; i < count; i++)
        for (int l = 0; l < WIDTH; l++)
            group->state[i][l] = half_widths[i] * (2 * group->state[i][l] - 1);
}

static void cartpole_reset(Lockstep *group) {
    draw_uniform(group, (double[]){0.05, 0.05, 0.05, 0.05}, 4);
}

VECTORIZED static void cartpole_step(Lockstep *group) {
    const double gravity = 9.8, pole_mass = 0.1, mass = 1.1, half_length = 0.5, dt = 0.02;
    const double moment = pole_mass * half_length / mass, push = 10 / mass;
    double *x = group->state[0], *angle = group->state[1];
    double *speed = group->state[2], *rate = group->state[3], *action = group->action[0];
    EACH_LANE (l) {
        double sine, cosine;
        sine_and_cosine(angle[l], &sine, &cosine);
        double drive =
            lanes_keep(action[l] > 0, 2 * push) - push + moment * rate[l] * rate[l] * sine;
        double spin =
            (gravity * sine - cosine * drive) / (half_length * 4 / 3 - moment * cosine * cosine);
        x[l] += dt * speed[l];
        angle[l] += dt * rate[l];
        speed[l] += dt * (drive - moment * spin * cosine);
        rate[l] += dt * spin;
        group->reward[l] = 1;
        group->over[l] = lanes_keep((fabs(x[l]) > 2.4) | (fabs(angle[l]) > 12 * M_PI / 180), 1);
    }
}

VECTORIZED static void cartpole_observe(Lockstep *group) {
    Lanes *state = group->state, *observation = group->observation;
    EACH_LANE (l) {
        observation[0][l] = state[0][l];
        observation[1][l] = state[2][l];
        observation[2][l] = state[1][l];
        observation[3][l] = state[3][l];
    }
}

Environment builtin_cartpole(Context *cx) {
    static const Dynamics dynamics = {cartpole_reset, cartpole_step, cartpole_observe};
    Environment environment = lockstep_environment(cx, &dynamics, 4, 1, 2, 2);
    environment.dt = 0.02;
    return environment;
}

#define MAX_TORQUE 2.0
#define MAX_RATE 8.0

static void pendulum_reset(Lockstep *group) {
    draw_uniform(group, (double[]){M_PI, 1}, 2);
}

VECTORIZED static void pendulum_step(Lockstep *group) {
    const double dt = 0.05;
    double *angle = group->state[0], *rate = group->state[1];
    const double *sine = group->observation[1], *action = group->action[0];
    EACH_LANE (l) {
        double torque = lanes_clip(action[l], -MAX_TORQUE, MAX_TORQUE);
        double from_top = angle[l] - 2 * M_PI * nearest_whole(angle[l] * (M_1_PI / 2));
        group->reward[l] =
            -(from_top * from_top + 0.1 * rate[l] * rate[l] + 1e-3 * torque * torque);
        rate[l] = lanes_clip(rate[l] + dt * (15 * sine[l] + 3 * torque), -MAX_RATE, MAX_RATE);
        angle[l] += dt * rate[l];
    }
}

VECTORIZED static void pendulum_observe(Lockstep *group) {
    Lanes *state = group->state, *observation = group->observation;
    EACH_LANE (l) {
        double sine, cosine;
        sine_and_cosine(state[0][l], &sine, &cosine);
        observation[0][l] = cosine;
        observation[1][l] = sine;
        observation[2][l] = state[1][l];
        observation[3][l] = cosine * state[1][l];
    }
}

Environment builtin_pendulum(Context *cx) {
    static const Dynamics dynamics = {pendulum_reset, pendulum_step, pendulum_observe};
    Environment environment = lockstep_environment(cx, &dynamics, 4, 1, 1, 1);
    environment.dt = 0.05;
    environment.blank.min[0] = -MAX_TORQUE;
    environment.blank.max[0] = MAX_TORQUE;
    return environment;
}
