// Reading a matrix in any of the forms that the contract allows.
#include "api/params.h"

#include "engine/core/linalg.h"

typedef enum { FORM_NUMBER, FORM_FLAT, FORM_SHAPED } Form;

typedef struct {
    Matrix values; // one column unless it is shaped
    Form form;
} Given;

static void require_within_limit(Params params, const char *name, double rows, double cols) {
    if (rows * cols <= MAX_MATRIX_ENTRIES && fmax(rows, cols) <= MAX_MATRIX_ENTRIES)
        return;
    const char *path = param_path(params, name);
    fail_field(params.cx, path, ERROR_TOO_LARGE,
               "%s is %.0f x %.0f, over the limit of %d entries in a matrix.", path, rows, cols,
               MAX_MATRIX_ENTRIES);
}

// Returns how many entries were read, which falls short at the first that is not a number.
static size_t read_numbers(const json_t *array, double *out) {
    size_t count = 0;
    for (const json_t *entry; (entry = json_array_get(array, count)) && json_is_number(entry);)
        out[count++] = json_number_value(entry);
    return count;
}

static Matrix read_flat(Params params, const char *name, const json_t *array) {
    require_within_limit(params, name, (double)json_array_size(array), 1);
    Matrix M = mat_uninitialized(params.cx, (int)json_array_size(array), 1);
    size_t read = read_numbers(array, M.data);
    if (read < mat_size(M))
        param_fail(params, name, "must hold only numbers, and entry [%zu] is not one.", read);
    return M;
}

static Matrix read_rows(Params params, const char *name, const json_t *array) {
    size_t rows = json_array_size(array), cols = json_array_size(json_array_get(array, 0));
    for (size_t i = 0; i < rows; i++) {
        const json_t *row = json_array_get(array, i);
        if (!json_is_array(row) || json_array_size(row) != cols)
            param_fail(params, name, "is ragged: row [0] has %zu entries and row [%zu] has %zu.",
                       cols, i, json_array_size(row));
    }
    require_within_limit(params, name, (double)rows, (double)cols);
    Matrix M = mat_uninitialized(params.cx, (int)rows, (int)cols);
    for (size_t i = 0; i < rows; i++) {
        size_t read = read_numbers(json_array_get(array, i), mat_row(M, (int)i));
        if (read < cols)
            param_fail(params, name, "must hold only numbers, and entry [%zu][%zu] is not one.", i,
                       read);
    }
    return M;
}

static Given read_packed(Params params, const char *name) {
    Params packed = param_object(params, name);
    Matrix shape = read_flat(packed, "shape", param_json(packed, "shape"));
    if (shape.rows < 1 || shape.rows > 2)
        param_fail(packed, "shape", "must be [rows, columns].");
    double rows = shape.data[0], cols = shape.rows == 2 ? shape.data[1] : 1;
    if (rows < 0 || cols < 0 || rows != floor(rows) || cols != floor(cols))
        param_fail(packed, "shape", "must be two whole numbers.");
    require_within_limit(params, name, rows, cols);
    Bytes text = {param_text(packed, "base64"), json_string_length(param_json(packed, "base64"))};
    Bytes bytes;
    if (!text_decode_base64(params.cx, text, &bytes))
        param_fail(packed, "base64", "is not valid base64.");
    Matrix M = {(int)rows, (int)cols, (double *)bytes.data};
    if (bytes.size != mat_size(M) * sizeof(double))
        param_fail(packed, "base64", "holds %zu bytes, but %d x %d doubles take %zu.", bytes.size,
                   M.rows, M.cols, mat_size(M) * sizeof(double));
    return (Given){M, shape.rows == 2 ? FORM_SHAPED : FORM_FLAT};
}

static Matrix read_stored(Params params, const char *name) {
    Dataset dataset = param_dataset(param_object(params, name), "dataset");
    require_within_limit(params, name, (double)dataset.rows, dataset.columns);
    const json_t *kinds = json_object_get(dataset.description, "kinds");
    for (size_t j = 0; j < json_array_size(kinds); j++)
        if (json_equal(json_array_get(kinds, j), json_string("text")))
            param_fail(params, name, "must hold only numbers, and its column \"%s\" is text.",
                       dataset.names[j]);
    Matrix M = mat_uninitialized(params.cx, (int)dataset.rows, dataset.columns);
    params.host->dataset_read(params.cx, params.host, &dataset, 0, M);
    return M;
}

static Given read_any_form(Params params, const char *name) {
    const json_t *value = param_json(params, name);
    if (json_is_number(value))
        return (Given){mat_from(params.cx, 1, 1, &(double){json_number_value(value)}), FORM_NUMBER};
    if (json_is_array(json_array_get(value, 0)))
        return (Given){read_rows(params, name, value), FORM_SHAPED};
    if (json_is_array(value))
        return (Given){read_flat(params, name, value), FORM_FLAT};
    if (!json_is_object(value))
        param_fail(params, name, "must be a matrix, such as [[1, 0], [0, 1]].");
    Given given = json_object_get(value, "dataset")
                      ? (Given){read_stored(params, name), FORM_SHAPED}
                      : read_packed(params, name);
    Matrix M = given.values;
    if (!mat_is_finite(M))
        for (size_t i = 0;; i++)
            if (!isfinite(M.data[i]))
                param_fail(params, name, "must be finite, and entry [%zu][%zu] is not.",
                           i / (size_t)M.cols, i % (size_t)M.cols);
    return given;
}

static bool fits(int size, int wanted) {
    return wanted == ANY_SIZE || size == wanted;
}

static const char *shape_of(Context *cx, Given given) {
    if (given.form == FORM_SHAPED)
        return arena_printf(cx, "%d x %d", given.values.rows, given.values.cols);
    return given.form == FORM_FLAT ? arena_printf(cx, "a flat array of %d", given.values.rows)
                                   : "one number";
}

Matrix param_matrix(Params params, const char *name, int rows, int cols) {
    Given given = read_any_form(params, name);
    Matrix M = given.values;
    if (fits(M.rows, rows) && fits(M.cols, cols))
        return M;
    if (given.form == FORM_FLAT && fits(1, rows) && fits(M.rows, cols))
        return (Matrix){1, M.rows, M.data};
    // With no rows, an array cannot say how many columns it has.
    if (M.rows == 0 && (rows <= 0 || cols <= 0))
        return (Matrix){MAX(rows, 0), MAX(cols, 0), M.data};
    const char *found = shape_of(params.cx, given);
    if (cols == ANY_SIZE)
        param_fail(params, name, "must have %d rows, but is %s.", rows, found);
    if (rows == ANY_SIZE)
        param_fail(params, name, "must have %d columns, but is %s.", cols, found);
    param_fail(params, name, "must be %d x %d, but is %s.", rows, cols, found);
}

Matrix param_vector(Params params, const char *name, int length) {
    Given given = read_any_form(params, name);
    Matrix M = given.values;
    if (given.form == FORM_NUMBER && length != ANY_SIZE)
        return mat_filled(params.cx, length, 1, M.data[0]);
    if (M.rows > 1 && M.cols > 1)
        param_fail(params, name, "must be a flat array, but is %s.", shape_of(params.cx, given));
    if (!fits((int)mat_size(M), length))
        param_fail(params, name, "must have %d entries, but has %zu.", length, mat_size(M));
    return (Matrix){(int)mat_size(M), 1, M.data};
}

void param_overwrite(Params params, const char *name, Matrix values) {
    if (!param_has(params, name))
        return;
    const json_t *given = param_json(params, name);
    if (!json_is_array(given)) {
        mat_assign(values, param_vector(params, name, values.rows));
        return;
    }
    if (json_array_size(given) != (size_t)values.rows)
        param_fail(params, name, "must have %d entries, but has %zu.", values.rows,
                   json_array_size(given));
    for (int i = 0; i < values.rows; i++) {
        const json_t *entry = json_array_get(given, (size_t)i);
        if (json_is_number(entry))
            values.data[i] = json_number_value(entry);
        else if (!json_is_null(entry))
            param_fail(params, name, "must hold numbers or null, and entry [%d] is neither.", i);
    }
}

// Each pair is judged on the scale of its own two coordinates, so units do not matter.
static void require_symmetric(Params params, const char *name, Matrix M) {
    double rounding = 1e-14 * mat_max_abs(M);
    for (int i = 0; i < M.rows; i++)
        for (int j = 0; j < i; j++) {
            double scale = sqrt(fabs(AT(M, i, i))) * sqrt(fabs(AT(M, j, j))) + fabs(AT(M, i, j));
            if (fabs(AT(M, i, j) - AT(M, j, i)) > 1e-9 * scale + rounding)
                param_fail(params, name,
                           "must be symmetric, but [%d][%d] is %g and [%d][%d] is %g.", j, i,
                           AT(M, j, i), i, j, AT(M, i, j));
        }
    mat_symmetrize(M);
}

Matrix param_weight(Params params, const char *name, int n, Definiteness definiteness) {
    Context *cx = params.cx;
    Given given = read_any_form(params, name);
    Matrix M = given.values, factor;
    if (given.form == FORM_NUMBER) {
        M = mat_zeros(cx, n, n);
        mat_add_identity(M, given.values.data[0]);
    } else if (given.form == FORM_FLAT && M.rows == n) {
        M = mat_diagonal(cx, n, M.data);
    } else if (M.rows != n || M.cols != n) {
        param_fail(params, name, "must be %d x %d, a diagonal of %d or one number, but is %s.", n,
                   n, n, shape_of(cx, given));
    }
    require_symmetric(params, name, M);
    if (definiteness == SEMIDEFINITE && !linalg_is_semidefinite(cx, M))
        param_fail(params, name, "must be positive semidefinite, but has a negative eigenvalue.");
    if (definiteness == DEFINITE && !linalg_cholesky(cx, M, &factor))
        param_fail(params, name, "must be positive definite, but has an eigenvalue of 0 or less.");
    return M;
}
