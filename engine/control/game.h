// The game against the model's error at one multiplier: its solution, and the proof that it gives.
//
// With left = F F' and a multiplier m, suppose that P is positive definite, m I - F'PF is too, and
//
//     P  >  (A - BK)' (P + P F (m I - F'PF)^-1 F'P) (A - BK)  +  [I; -K]' (weights + m right) [I;
//     -K].
//
// Then on every plant in the set x'Px falls by more than the stage cost at each step. So each is
// stable, and costs at most trace(P W).
#pragma once

#include "engine/control/robust.h"

typedef struct {
    Matrix A, B, W;
    Matrix joint;   // [Q S; S' R]
    Matrix F;       // a factor of `left`, without zero columns
    Matrix K;       // the gain to certify; absent to find the best
    Matrix nominal; // the cost-to-go on the model itself, below that of any game
} Game;

// A solution that guides the search. It proves nothing.
typedef struct {
    Matrix K, P;
    double bound;
    // Per step of the worst case: the adversary's energy, and what the set allows it, in all and
    // through the state alone. The bound's slope in m is allowance - energy.
    double energy, allowance, state_allowance;
} Play;

// False if the adversary wins.
bool game_play(Context *cx, const Game *game, Matrix right, double multiplier, Play *play);
// The play in which the adversary's `energy` is that of a multiplier of 1, to first order.
Play game_first_order(Context *cx, const Game *game, Matrix right, Matrix K);
// Finds a P near the play's for which the strict inequality above holds, and checks it directly,
// so that no fault of the solver can become a certificate.
bool game_prove(Context *cx, const Game *game, Matrix right, double multiplier, const Play *play,
                Guarantee *guarantee);
