// The game is a Riccati equation in which the adversary is one more input, of weight -m.
#include "engine/control/game.h"

#include "engine/control/doubling.h"
#include "engine/control/lyapunov.h"
#include "engine/control/riccati.h"
#include "engine/core/linalg.h"

#include <math.h>

static Weights stage_weights(Context *cx, const Game *game, Matrix right, double multiplier) {
    Matrix joint = mat_copy(cx, game->joint);
    mat_axpy(joint, multiplier, right);
    return weights_split(cx, joint, game->A.rows);
}

static bool solve_value(Context *cx, const Game *game, Weights stage, double multiplier,
                        Matrix *P) {
    int n = game->A.rows;
    Matrix price = mat_scaled(cx, -multiplier, mat_identity(cx, game->F.cols));
    Doubling problem = {.start = game->nominal, .rising = true};
    if (game->K.data) {
        problem.A = model_closed_loop(cx, game->A, game->B, game->K);
        problem.B = game->F;
        problem.weights = (Weights){weights_under_gain(cx, stage, game->K), price};
    } else {
        problem.A = game->A;
        problem.B = mat_hstack(cx, game->B, game->F);
        problem.weights = (Weights){stage.Q, mat_block_diagonal(cx, stage.R, price),
                                    model_pad(cx, stage.S, n, problem.B.cols)};
    }
    return doubling_solve(cx, &problem, P) > 0;
}

// The adversary's best reply to a next state x is `reply` x, which makes that state cost x'Tx.
// False unless m I - F'PF is positive definite.
static bool best_reply(Context *cx, const Game *game, Matrix P, double multiplier, Matrix *reply,
                       Matrix *T) {
    Matrix FtP = mat_mul_tn(cx, game->F, P), room = mat_mul(cx, FtP, game->F), root;
    mat_scale(room, -1);
    mat_add_identity(room, multiplier);
    if (!linalg_cholesky(cx, room, &root))
        return false;
    Matrix half = linalg_solve_lower(cx, root, PLAIN, FtP);
    *reply = linalg_solve_lower(cx, root, TRANSPOSED, half);
    *T = mat_add(cx, P, mat_mul_tn(cx, half, half));
    return true;
}

// The left side of the inequality less its right.
static Matrix slack_of(Context *cx, Weights stage, Matrix loop, Matrix K, Matrix P, Matrix T) {
    Matrix slack = mat_sub(cx, P, mat_congruence(cx, loop, T));
    mat_axpy(slack, -1, weights_under_gain(cx, stage, K));
    return slack;
}

// The adversary plays `move` x, and the state has covariance X.
static void measure(Context *cx, Matrix right, Matrix move, Matrix X, Play *play) {
    Weights allowed = weights_split(cx, right, X.rows);
    play->energy = mat_dot(mat_mul(cx, move, X), move);
    play->allowance = mat_dot(weights_under_gain(cx, allowed, play->K), X);
    play->state_allowance = mat_dot(allowed.Q, X);
}

bool game_play(Context *cx, const Game *game, Matrix right, double multiplier, Play *play) {
    Weights stage = stage_weights(cx, game, right, multiplier);
    Matrix reply, T, X;
    play->K = game->K;
    if (!solve_value(cx, game, stage, multiplier, &play->P) ||
        !best_reply(cx, game, play->P, multiplier, &reply, &T) ||
        !(game->K.data || riccati_gain(cx, game->A, game->B, stage, T, &play->K)))
        return false;
    Matrix loop = model_closed_loop(cx, game->A, game->B, play->K);
    // For too small a multiplier, doubling can settle on a matrix that solves nothing.
    double defect = mat_norm(slack_of(cx, stage, loop, play->K, play->P, T));
    if (!(defect <= 1e-8 * mat_norm(play->P)) || !lyapunov_is_stable(cx, loop))
        return false;
    Matrix move = mat_mul(cx, reply, loop);
    mat_gemm(loop, 1, game->F, PLAIN, move, PLAIN, 1);
    if (!lyapunov_covariance(cx, loop, game->W, &X))
        return false;
    play->bound = mat_dot(play->P, game->W);
    measure(cx, right, move, X, play);
    return true;
}

Play game_first_order(Context *cx, const Game *game, Matrix right, Matrix K) {
    Play play = {K, game->nominal, mat_dot(game->nominal, game->W)};
    Matrix loop = model_closed_loop(cx, game->A, game->B, K), X;
    if (lyapunov_covariance(cx, loop, game->W, &X))
        measure(cx, right, mat_mul(cx, mat_mul_tn(cx, game->F, play.P), loop), X, &play);
    return play;
}

// Solves with `padding` added to the stage weight, and wants half of it back as slack: that half
// stands clear of the rounding in the check itself.
static bool prove_padded(Context *cx, const Game *game, Weights stage, double multiplier,
                         Matrix padding, Matrix *P) {
    Weights padded = {mat_add(cx, stage.Q, padding), stage.R, stage.S};
    Matrix reply, T, root;
    if (!solve_value(cx, game, padded, multiplier, P) || !linalg_cholesky(cx, *P, &root) ||
        !best_reply(cx, game, *P, multiplier, &reply, &T))
        return false;
    Matrix loop = model_closed_loop(cx, game->A, game->B, game->K);
    Matrix slack = slack_of(cx, stage, loop, game->K, *P, T);
    mat_axpy(slack, -0.5, padding);
    return linalg_cholesky(cx, slack, &root);
}

// The diagonal of P, kept positive.
static Matrix scale_of(Context *cx, Matrix P) {
    Matrix scale = mat_zeros(cx, P.rows, P.rows);
    double least = fmax(1e-16 * mat_max_abs(P), 1e-100);
    for (int i = 0; i < P.rows; i++)
        AT(scale, i, i) = fmax(AT(P, i, i), least);
    return scale;
}

bool game_prove(Context *cx, const Game *game, Matrix right, double multiplier, const Play *play,
                Guarantee *guarantee) {
    static const double shares[] = {1e-12, 1e-10, 1e-8, 1e-6};
    Game fixed = *game;
    fixed.K = play->K;
    fixed.nominal = play->P;
    Matrix scale = scale_of(cx, play->P), P;
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        // A slightly higher multiplier makes room for the padding at the edge of feasibility.
        double raised = multiplier * (1 + 1e3 * shares[i]);
        Weights stage = stage_weights(cx, game, right, raised);
        if (prove_padded(cx, &fixed, stage, raised, mat_scaled(cx, shares[i], scale), &P)) {
            *guarantee = (Guarantee){play->K, P, mat_dot(P, game->W), raised};
            return isfinite(guarantee->bound);
        }
    }
    return false;
}
