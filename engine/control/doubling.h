// The doubling iteration behind every Riccati equation here. Step k gives the cost-to-go of a
// horizon of 2^k, so the number of steps also tells how slow the closed loop is.
#pragma once

#include "engine/control/model.h"

typedef struct {
    Matrix A, B;
    Weights weights;
    Matrix start; // the terminal cost of the horizons; absent for zero
    bool rising;  // give up once the cost-to-go falls, as it does when a game has no value
} Doubling;

// The limit, which the caller must verify. Returns the number of steps, or 0 if there is no limit.
int doubling_solve(Context *cx, const Doubling *problem, Matrix *P);

// The equation as P = H + A' P (I + G P)^-1 A, with the cross weight absorbed into A and H.
typedef struct {
    Matrix A, G, H;
} StandardForm;

// False if R is singular.
bool doubling_standard_form(Context *cx, Matrix A, Matrix B, Weights weights, StandardForm *form);
