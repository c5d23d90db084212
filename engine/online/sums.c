#include "engine/online/sums.h"

#include "engine/control/allowance.h"
#include "engine/core/linalg.h"
#include "engine/identify/products.h"
#include "engine/identify/radius.h"

#include <math.h>

#define RESOLUTION 1e-12 // the least share of a column's square that the sums can tell from nothing

Matrix sums_unpack(Context *cx, Matrix packed, int width) {
    Matrix moments = mat_uninitialized(cx, width, width);
    const double *entry = packed.data;
    for (int i = 0; i < width; i++)
        for (int j = 0; j <= i; j++, entry++)
            AT(moments, i, j) = AT(moments, j, i) = *entry;
    return moments;
}

bool sums_fit(Context *cx, Matrix moments, int regressors, double count, Fit *fit) {
    int targets = moments.rows - regressors;
    if (!mat_is_finite(moments))
        return false;
    Matrix factor = mat_copy(cx, moments);
    products_factor(factor, RESOLUTION);

    *fit = (Fit){.dependent = NEW_ARRAY(cx, bool, regressors)};
    Matrix root = mat_block(cx, factor, 0, 0, regressors, regressors);
    Matrix kept = mat_identity(cx, regressors);
    for (int i = 0; i < regressors; i++) {
        fit->dependent[i] = AT(root, i, i) == 0;
        fit->rank += !fit->dependent[i];
        if (fit->dependent[i]) {
            mat_fill(mat_rows(root, i, 1), 0);
            AT(root, i, i) = 1;
            AT(kept, i, i) = 0;
        }
    }
    fit->dof = count - fit->rank;
    if (fit->dof < 1)
        return false;

    Matrix inverse = linalg_solve_lower(cx, root, PLAIN, kept);
    Matrix noise = mat_block(cx, factor, regressors, regressors, targets, targets);
    fit->coefficients =
        mat_mul(cx, mat_block(cx, factor, regressors, 0, targets, regressors), inverse);
    fit->spread = mat_mul_tn(cx, inverse, inverse);
    fit->W = mat_mul_nt(cx, noise, noise);
    for (int i = 0; i < targets; i++)
        AT(fit->W, i, i) += RESOLUTION * AT(moments, regressors + i, regressors + i);
    mat_scale(fit->W, 1 / fit->dof);
    return mat_is_finite(fit->coefficients) && mat_is_finite(fit->spread);
}

double sums_radius(int targets, int regressors, double count, double confidence) {
    double dof = count - regressors - targets + 1;
    if (dof < 1)
        return INFINITY;
    return radius_self_normalized(targets, regressors, (int64_t)ceil(count), (1 + confidence) / 2) *
           allowance_for_noise(dof, confidence) * (count - regressors) / dof;
}
