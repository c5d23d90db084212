#include "engine/identify/subspace.h"

#include "engine/core/linalg.h"

#include <math.h>

Subspace subspace_new(Context *cx, int outputs, int horizon) {
    int size = outputs * horizon;
    return (Subspace){mat_zeros(cx, size, size), NEW_ARRAY(cx, double, size),
                      mat_zeros(cx, size, outputs)};
}

// The left singular vectors of weight^-1 M, taken back through the weight, which may be absent.
static void leading_directions(Context *cx, Matrix M, Matrix weight, const Subspace *subspace) {
    if (weight.data)
        M = linalg_solve_lower(cx, weight, PLAIN, M);
    SymmetricEigen eigen = linalg_symmetric_eigen(cx, mat_mul_nt(cx, M, M));
    Matrix U = mat_uninitialized(cx, M.rows, M.rows);
    for (int j = 0; j < M.rows; j++) {
        subspace->singular_values[j] = sqrt(fmax(0, eigen.values[M.rows - 1 - j]));
        for (int i = 0; i < M.rows; i++)
            AT(U, i, j) = AT(eigen.vectors, i, M.rows - 1 - j);
    }
    mat_assign(subspace->observability, weight.data ? mat_mul(cx, weight, U) : U);
}

void subspace_of_hankel(Context *cx, Matrix hankel, const Subspace *subspace) {
    leading_directions(cx, hankel, (Matrix){0}, subspace);
}

// M L^-1 for a lower triangular L.
static Matrix divide_right(Context *cx, Matrix M, Matrix L) {
    return mat_transpose(cx, linalg_solve_lower(cx, L, TRANSPOSED, mat_transpose(cx, M)));
}

// The regression of a window's last outputs on the rest of it, with a column for each place.
static Matrix markov_parameters(Context *cx, const Compression *compression, bool feedthrough) {
    int last = 2 * compression->horizon - 1, m = compression->m;
    Places given = compress_places(cx, compression, (Places){0}, OF_BOTH, 0, last);
    given = compress_places(cx, compression, given, OF_INPUTS, last, last + feedthrough);
    Matrix L = compress_factor(cx, compression,
                               compress_places(cx, compression, given, OF_OUTPUTS, last, last + 1));
    Matrix found = divide_right(cx, mat_block(cx, L, given.count, 0, m, given.count),
                                mat_block(cx, L, 0, 0, given.count, given.count));
    Matrix markov = mat_zeros(cx, m, compression->covariance.cols);
    for (int i = 0; i < m; i++)
        for (int j = 0; j < given.count; j++)
            AT(markov, i, given.at[j]) = AT(found, i, j);
    return markov;
}

// The same regression for each of the future's outputs, stacked, over the places from `first` to
// `end`.
static Matrix shifted_markov(Context *cx, const Compression *compression, Matrix markov, int first,
                             int end) {
    int m = compression->m, s = compression->horizon, columns = m + compression->p;
    Matrix stacked = mat_zeros(cx, s * m, end - first);
    for (int row = 0; row < s; row++) {
        int from = first + (s - 1 - row) * columns;
        mat_set_block(stacked, row * m, 0,
                      mat_block(cx, markov, 0, from, m, MIN(end - first, markov.cols - from)));
    }
    return stacked;
}

// `weight` may be absent.
static void ho_kalman(Context *cx, const Compression *compression, Matrix markov, Matrix weight,
                      bool predictor, const Subspace *subspace) {
    int m = compression->m, columns = m + compression->p, past = compression->horizon * columns;
    Matrix hankel = shifted_markov(cx, compression, markov, 0, past);
    subspace_of_hankel(cx, weight.data ? mat_mul(cx, hankel, weight) : hankel, subspace);
    if (!predictor)
        mat_gemm(subspace->gain, 1, subspace->observability, TRANSPOSED,
                 mat_block(cx, hankel, 0, past - columns, hankel.rows, m), PLAIN, 0);
}

// The future outputs as `on_past` times the past, and factors of the covariances that weigh it.
typedef struct {
    Matrix on_past;
    Matrix past, past_given_inputs;
    Matrix explained,
        future; // for CVA: factors of the part that the past explains, and of the whole
} Projection;

static Matrix cholesky(Context *cx, Matrix covariance) {
    Compression whole = {covariance.rows, 0, 0, 0, covariance};
    return compress_factor(cx, &whole, compress_places(cx, &whole, (Places){0}, OF_BOTH, 0, 1));
}

static Projection project(Context *cx, const Compression *compression, Matrix past_root) {
    int s = compression->horizon, inputs = s * compression->p, outputs = s * compression->m;
    int past = past_root.rows;
    Places places = compress_places(cx, compression, (Places){0}, OF_INPUTS, s, 2 * s);
    places = compress_places(cx, compression, places, OF_BOTH, 0, s);
    places = compress_places(cx, compression, places, OF_OUTPUTS, s, 2 * s);
    Matrix L = compress_factor(cx, compression, places);
    Matrix future = mat_block(cx, L, inputs + past, inputs, outputs, past + outputs);
    Projection projection = {.past = past_root,
                             .past_given_inputs = mat_block(cx, L, inputs, inputs, past, past),
                             .explained = mat_block(cx, future, 0, 0, outputs, past),
                             .future = cholesky(cx, mat_mul_nt(cx, future, future))};
    projection.on_past = divide_right(cx, projection.explained, projection.past_given_inputs);
    return projection;
}

// Takes the effect of the future's own rows out of its outputs first, by the Markov parameters.
static void project_for_predictor(Context *cx, const Compression *compression, Matrix markov,
                                  Projection *projection) {
    int s = compression->horizon, past = projection->past.rows;
    Matrix cleaning = mat_scaled(cx, -1, shifted_markov(cx, compression, markov, past, 2 * past));
    Places outputs = compress_places(cx, compression, (Places){0}, OF_OUTPUTS, 0, s);
    for (int i = 0; i < outputs.count; i++)
        AT(cleaning, i, outputs.at[i]) += 1;
    Matrix cross =
        mat_mul(cx, cleaning, mat_block(cx, compression->covariance, past, 0, past, past));
    projection->explained = mat_transpose(
        cx, linalg_solve_lower(cx, projection->past, PLAIN, mat_transpose(cx, cross)));
    projection->on_past = divide_right(cx, projection->explained, projection->past);
    projection->future = cholesky(
        cx, mat_congruence(cx, mat_transpose(cx, cleaning),
                           mat_block(cx, compression->covariance, past, past, past, past)));
}

void subspace_find(Context *cx, const Compression *compression, bool predictor, bool feedthrough,
                   const Subspace subspaces[SUBSPACE_METHODS]) {
    bool wanted[SUBSPACE_METHODS];
    for (int method = 0; method < SUBSPACE_METHODS; method++)
        wanted[method] = subspaces[method].observability.data != NULL;
    Matrix markov = {0};
    if (predictor || wanted[HO_KALMAN] || wanted[WEIGHTED_HO_KALMAN])
        markov = markov_parameters(cx, compression, feedthrough);
    if (wanted[HO_KALMAN])
        ho_kalman(cx, compression, markov, (Matrix){0}, predictor, &subspaces[HO_KALMAN]);
    Matrix past_root = compress_factor(
        cx, compression,
        compress_places(cx, compression, (Places){0}, OF_BOTH, 0, compression->horizon));
    if (wanted[WEIGHTED_HO_KALMAN])
        ho_kalman(cx, compression, markov, past_root, predictor, &subspaces[WEIGHTED_HO_KALMAN]);
    if (!wanted[N4SID] && !wanted[MOESP] && !wanted[CVA])
        return;

    Projection projection = project(cx, compression, past_root);
    if (predictor)
        project_for_predictor(cx, compression, markov, &projection);
    if (wanted[N4SID])
        leading_directions(cx, mat_mul(cx, projection.on_past, projection.past), (Matrix){0},
                           &subspaces[N4SID]);
    if (wanted[MOESP])
        leading_directions(cx, mat_mul(cx, projection.on_past, projection.past_given_inputs),
                           (Matrix){0}, &subspaces[MOESP]);
    if (wanted[CVA])
        leading_directions(cx, projection.explained, projection.future, &subspaces[CVA]);
}

Filter subspace_realize(Context *cx, const Subspace *subspace, int order, int inputs) {
    int m = subspace->gain.cols, rows = subspace->observability.rows - m;
    Matrix O = mat_block(cx, subspace->observability, 0, 0, rows + m, order), C = mat_rows(O, 0, m);
    Matrix A = linalg_least_squares(cx, mat_rows(O, 0, rows), mat_rows(O, m, rows), 1e-12, NULL);
    mat_gemm(A, 1, mat_rows(subspace->gain, 0, order), PLAIN, C, PLAIN, 1);
    return filter_new(cx, A, C, inputs);
}
