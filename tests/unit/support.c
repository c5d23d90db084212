#include "tests/unit/support.h"

#include "api/json.h"
#include "engine/core/pool.h"

#include <math.h>

// Static, because a failed assertion jumps out of `support_run`.
static Supervisor supervisor;
static Context context = {.supervisor = &supervisor};

void support_run(ContextBody *body, void **state) {
    (void)state;
    json_setup();
    supervisor = (Supervisor){.pool = pool_new(2)};
    bool passed = context_try(&context, body, NULL);
    context_close(&context);
    pool_free(supervisor.pool);
    if (!passed) {
        print_error("%s: %s\n", context.error.code, context.error.detail);
        _fail(__FILE__, __LINE__);
    }
}

void support_near(double found, double expected, double tolerance, const char *file, int line) {
    if (found == expected || fabs(found - expected) <= tolerance)
        return;
    print_error("%.17g is not within %g of %.17g\n", found, tolerance, expected);
    _fail(file, line);
}

void support_matrix_near(Matrix found, Matrix expected, double tolerance, const char *file,
                         int line) {
    _assert_int_equal(found.rows, expected.rows, file, line);
    _assert_int_equal(found.cols, expected.cols, file, line);
    for (size_t i = 0; i < mat_size(found); i++)
        support_near(found.data[i], expected.data[i], tolerance, file, line);
}
