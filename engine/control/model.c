// Small rearrangements of plants, weights and uncertainty sets.
#include "engine/control/model.h"

#include "engine/core/exponential.h"
#include "engine/core/linalg.h"

#include <math.h>

Matrix model_pad(Context *cx, Matrix M, int rows, int cols) {
    Matrix padded = mat_zeros(cx, rows, cols);
    mat_set_block(padded, 0, 0, M);
    return padded;
}

static bool is_diagonal(Matrix M) {
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < i; j++)
            if (AT(M, i, j) != 0)
                return false;
    return true;
}

Matrix model_thin_factor(Context *cx, Matrix M) {
    int n = M.rows, used = 0;
    int *rows = NEW_ARRAY(cx, int, n);
    for (int i = 0; i < n; i++)
        if (AT(M, i, i) > 0)
            rows[used++] = i;
    Matrix core = mat_uninitialized(cx, used, used), F = mat_zeros(cx, n, used);
    for (int i = 0; i < used; i++)
        for (int j = 0; j < used; j++)
            AT(core, i, j) = AT(M, rows[i], rows[j]);
    Matrix root = core;
    if (is_diagonal(core))
        for (int i = 0; i < used; i++)
            AT(root, i, i) = sqrt(AT(core, i, i));
    else if (!linalg_cholesky(cx, core, &root))
        root = linalg_factor_semidefinite(cx, core);
    for (int i = 0; i < used; i++)
        mat_set_block(F, rows[i], 0, mat_rows(root, i, 1));
    return F;
}

Matrix model_divide(Context *cx, Matrix M, Matrix covariance) {
    double *scale = NEW_ARRAY(cx, double, covariance.rows);
    for (int i = 0; i < covariance.rows; i++)
        scale[i] = AT(covariance, i, i) > 0 ? 1 / sqrt(AT(covariance, i, i)) : 0;
    Matrix correlation = mat_copy(cx, covariance), scaled = mat_transpose(cx, M);
    mat_rescale(correlation, scale, scale);
    mat_rescale(scaled, scale, NULL);
    Matrix root;
    bool regular = linalg_cholesky(cx, correlation, &root);
    for (int i = 0; regular && i < root.rows; i++)
        regular = AT(root, i, i) > 1e-5;
    Matrix quotient = regular ? linalg_solve_lower(cx, root, TRANSPOSED,
                                                   linalg_solve_lower(cx, root, PLAIN, scaled))
                              : linalg_least_squares(cx, correlation, scaled, 1e-13, NULL);
    mat_rescale(quotient, scale, NULL);
    return mat_transpose(cx, quotient);
}

Matrix model_readout(Context *cx, const Model *model) {
    int n = model->A.rows;
    return model_has_outputs(model) ? mat_hstack(cx, model->C, model->D)
                                    : model_pad(cx, mat_identity(cx, n), n, n + model->B.cols);
}

Matrix model_state_and_input(Context *cx, Matrix K) {
    return mat_vstack(cx, mat_identity(cx, K.cols), mat_scaled(cx, -1, K));
}

Matrix model_closed_loop(Context *cx, Matrix A, Matrix B, Matrix K) {
    Matrix loop = mat_copy(cx, A);
    mat_gemm(loop, -1, B, PLAIN, K, PLAIN, 1);
    return loop;
}

void model_discretize(Context *cx, Model *model) {
    int n = model->A.rows, p = model->B.cols;
    Matrix rates = mat_hstack(cx, mat_hstack(cx, model->A, model->B), model->c);
    mat_scale(rates, model->dt);
    Matrix held = exponential_of(cx, model_pad(cx, rates, rates.cols, rates.cols));
    model->A = mat_block(cx, held, 0, 0, n, n);
    model->B = mat_block(cx, held, 0, n, n, p);
    model->c = mat_block(cx, held, 0, n + p, n, 1);
}

Controller model_static_controller(Context *cx, Matrix K) {
    return (Controller){mat_zeros(cx, 0, 0), mat_zeros(cx, 0, K.cols), mat_zeros(cx, K.rows, 0),
                        mat_scaled(cx, -1, K)};
}

Matrix weights_joint(Context *cx, Weights weights) {
    Matrix joint = mat_block_diagonal(cx, weights.Q, weights.R);
    if (weights.S.data) {
        mat_set_block(joint, 0, weights.Q.rows, weights.S);
        mat_set_block(joint, weights.Q.rows, 0, mat_transpose(cx, weights.S));
    }
    return joint;
}

Weights weights_split(Context *cx, Matrix joint, int n) {
    int p = joint.rows - n;
    return (Weights){mat_block(cx, joint, 0, 0, n, n), mat_block(cx, joint, n, n, p, p),
                     mat_block(cx, joint, 0, n, n, p)};
}

Weights weights_padded(Context *cx, Weights weights, int extra) {
    int n = weights.Q.rows + extra;
    weights.Q = model_pad(cx, weights.Q, n, n);
    if (weights.S.data)
        weights.S = model_pad(cx, weights.S, n, weights.S.cols);
    return weights;
}

Matrix weights_under_gain(Context *cx, Weights weights, Matrix K) {
    Matrix weight = mat_congruence(cx, K, weights.R);
    mat_axpy(weight, 1, weights.Q);
    if (weights.S.data) {
        mat_gemm(weight, -2, weights.S, PLAIN, K, PLAIN, 1);
        mat_symmetrize(weight);
    }
    return weight;
}

Uncertainty uncertainty_scaled(Context *cx, Uncertainty set, double factor) {
    set.eps_A *= factor;
    set.eps_B *= factor;
    if (set.left.data)
        set.right = mat_scaled(cx, factor * factor, set.right);
    return set;
}

Uncertainty uncertainty_padded(Context *cx, Uncertainty set, int extra) {
    if (!set.left.data) {
        set.exact_states += extra;
        return set;
    }
    int n = set.left.rows;
    set.left = model_pad(cx, set.left, n + extra, n + extra);
    set.right = weights_joint(cx, weights_padded(cx, weights_split(cx, set.right, n), extra));
    return set;
}

Uncertainty uncertainty_as_ellipsoid(Context *cx, Uncertainty set, int n, int p, double split) {
    if (set.left.data)
        return set;
    Uncertainty ellipsoid = {mat_zeros(cx, n, n), mat_zeros(cx, n + p, n + p)};
    for (int i = 0; i < n - set.exact_states; i++) {
        AT(ellipsoid.left, i, i) = 1;
        AT(ellipsoid.right, i, i) = set.eps_A * set.eps_A / (set.eps_B > 0 ? split : 1);
    }
    for (int i = n; i < n + p; i++)
        AT(ellipsoid.right, i, i) = set.eps_B * set.eps_B / (set.eps_A > 0 ? 1 - split : 1);
    return ellipsoid;
}
