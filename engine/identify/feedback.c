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

static double column_squares(Matrix R, int column, int first, int end) {
    double sum = 0;
    for (int i = first; i < end; i++)
        sum += AT(R, i, column) * AT(R, i, column);
    return sum;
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
    Regression all = lags_regress(cx, &joint, (Lags){columns, 0, lags, 1, 0}, NULL, NULL);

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
            together = fmax(together,
                            (rows - past) * column_squares(R, column, past, past + m) / surprise);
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
