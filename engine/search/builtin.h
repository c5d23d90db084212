// The environments that need no simulator.
#pragma once

#include "engine/control/model.h"
#include "engine/search/environment.h"

// Gymnasium's CartPole-v1. It observes x, its rate, the angle and its rate. An action above zero
// pushes right, and any other left.
Environment builtin_cartpole(Context *cx);

// Gymnasium's Pendulum-v1. To its cos, sin and rate it adds cos * rate, without which no linear
// policy can both pump the swing at the bottom and damp it at the top.
Environment builtin_pendulum(Context *cx);

// x[t+1] = A x + B u + w from x[0] = w, earning minus the stage cost. It observes the state.
Environment builtin_linear(Context *cx, const Model *model, Weights weights);
// The exact long-run cost per step of a policy there, limits aside. INFINITY if it is unstable.
double builtin_linear_cost(Context *cx, const Model *model, Weights weights, const Policy *policy);
