#include "engine/identify/feedback.h"

#include "engine/core/statistics.h"
#include "engine/identify/lags.h"

#include <math.h>

enum {
    TESTED_VALUES = 1 << 15,
    FEWEST_TESTED_ROWS = 4096,
    INPUT_LAGS = 20,
    MOST_REGRESSORS = 200,
    ROWS_PER_REGRESSOR = 8
};

// An input that its own past gives away, such as a sum of sines, leaves only rounding to explain.
#define PREDICTABLE_BELOW 1e-8
#define CERTAIN_BELOW 1e-6
#define SLIGHT_BELOW 0.02
#define JUMP_ABOVE 7.5 // medians of the surprise's size: five deviations, were it normal
// Chi-square statistics: one worth a second look, and one that the jumps would be sure to show.
#define NOTABLE_ABOVE 6.0
#define UNMISSABLE_ABOVE 40.0

static double column_squares(Matrix R, int column, int first, int end) {
    double sum = 0;
    for (int i = first; i < end; i++)
        sum += AT(R, i, column) * AT(R, i, column);
    return sum;
}

// What the autoregression `all` leaves of each column.
static Matrix surprises(Context *cx, const Log *joint, Lags lags, const Regression *all) {
    Estimate estimate = regression_solve(cx, all, true);
    Chunk chunk = log_chunk(cx, joint, 0, joint->rows);
    Matrix rows = lags_transitions(cx, lags, &chunk, 0, chunk.values.rows).rows;
    Matrix left = mat_block(cx, rows, 0, all->regressors, rows.rows, all->targets);
    mat_gemm(left, -1, mat_block(cx, rows, 0, 0, rows.rows, all->regressors), PLAIN,
             estimate.coefficients, TRANSPOSED, 1);
    for (int t = 0; t < left.rows; t++)
        mat_axpy(mat_rows(left, t, 1), -1, (Matrix){1, left.cols, estimate.constant.data});
    return left;
}

// Under a controller whose set point is stepped, an input follows the outputs' noise, and Granger's
// test hardly sees that. But its jumps come from outside, and only feedthrough moves the outputs
// with those. Returns the share of the jumps that the m outputs' surprises explain, or 1 unless
// they make up the share `needed` of the input's.
static double share_in_jumps(Context *cx, Matrix surprise, int m, int column, double needed) {
    Matrix rows = mat_hstack(cx, mat_block(cx, surprise, 0, 0, surprise.rows, m),
                             mat_block(cx, surprise, 0, column, surprise.rows, 1));
    double *sizes = NEW_ARRAY(cx, double, rows.rows), whole = column_squares(rows, m, 0, rows.rows);
    for (int t = 0; t < rows.rows; t++)
        sizes[t] = fabs(AT(rows, t, m));
    double least = JUMP_ABOVE * stats_quantile(sizes, rows.rows, 0.5);
    for (int t = 0; t < rows.rows; t++)
        if (fabs(AT(rows, t, m)) <= least)
            AT(rows, t, m) = 0;
    if (!(column_squares(rows, m, 0, rows.rows) > needed * whole))
        return 1;
    Regression regression = regression_new(cx, m, 1);
    regression_add(cx, &regression, rows);
    Matrix R = regression_reduced_factor(cx, &regression, true, NEW_ARRAY(cx, bool, m));
    return column_squares(R, m, 0, m) / column_squares(R, m, 0, m + 1);
}

Feedback feedback_test(Context *cx, const Log *log) {
    int m = log->outputs, p = log->inputs, columns = m + p;
    Feedback found = {NAN, NAN, NAN};
    if (p == 0)
        return found;
    Log joint = log_excerpt(cx, log, MAX(FEWEST_TESTED_ROWS, TESTED_VALUES / columns));
    joint.outputs = columns;
    joint.inputs = 0;
    const int64_t *counts = log_count_histories(cx, &joint, INPUT_LAGS);
    int lags = MAX(1, MIN(INPUT_LAGS, MOST_REGRESSORS / columns));
    while (lags > 0 && counts[lags] < (int64_t)ROWS_PER_REGRESSOR * lags * columns)
        lags--;
    if (lags == 0)
        return found;
    Lags history = {columns, 0, lags, 1, 0};
    Regression all = lags_regress(cx, &joint, history, NULL, NULL);

    // Past inputs, recent outputs, older outputs, then the present. Outputs can stand in for inputs
    // older than they are, so only the recent ones count as evidence.
    int *order = NEW_ARRAY(cx, int, all.regressors), own = lags * p, recent = m * ((lags + 3) / 4);
    for (int j = 0, input = 0, output = own; j < all.regressors; j++)
        order[j % columns < m ? output++ : input++] = j;
    Regression ordered = regression_select(cx, &all, order, all.regressors);
    Matrix R = regression_reduced_factor(cx, &ordered, true, NEW_ARRAY(cx, bool, all.regressors));
    int past = all.regressors;
    double rows = (double)all.count, together = 0, pairs = 0;
    found = (Feedback){1, 0, 1};
    Matrix by_row = {0};
    for (int column = past + m; column < R.cols; column++) {
        double left = column_squares(R, column, own, R.rows),
               surprise = column_squares(R, column, past, R.rows);
        double floor = PREDICTABLE_BELOW * rows * pow(regression_std(&ordered, column), 2);
        if (left > floor) {
            double share = column_squares(R, column, own, own + recent) / left;
            found.probability =
                fmin(found.probability, p * stats_chi_square_tail((rows - own) * share, recent));
            found.share = fmax(found.share, share - recent / (rows - own));
        }
        if (surprise > floor) {
            double share = column_squares(R, column, past, past + m) / surprise;
            if ((rows - past) * share > NOTABLE_ABOVE) {
                by_row = by_row.data ? by_row : surprises(cx, &joint, history, &all);
                double needed = fmin(0.5, UNMISSABLE_ABOVE / ((rows - past) * share));
                share = fmin(share, share_in_jumps(cx, by_row, m, column - past, needed));
            }
            together = fmax(together, (rows - past) * share);
            pairs++;
        }
    }
    if (pairs > 0)
        found.p_instantaneous = fmin(1, pairs * stats_chi_square_tail(together, m));

    return found;
}

bool feedback_matters(Feedback feedback) {
    return feedback.probability < CERTAIN_BELOW && feedback.share > SLIGHT_BELOW;
}
