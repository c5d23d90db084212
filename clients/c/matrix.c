// Matrices between C arrays and JSON.
#include "clients/c/flyball.h"

#include <math.h>

json_t *flyball_matrix(size_t rows, size_t cols, const double *entries) {
    json_t *matrix = json_array();
    bool failed = false;
    for (size_t i = 0; i < rows && !failed; i++) {
        json_t *row = json_array();
        for (size_t j = 0; j < cols; j++)
            failed |= json_array_append_new(row, json_real(entries[i * cols + j])) != 0;
        failed |= json_array_append_new(matrix, row) != 0;
    }
    if (!failed)
        return matrix;
    json_decref(matrix);
    return NULL;
}

bool flyball_read_matrix(const json_t *matrix, size_t rows, size_t cols, double *entries) {
    if (!json_is_array(matrix) || json_array_size(matrix) != rows)
        return false;
    for (size_t i = 0; i < rows; i++) {
        const json_t *row = json_array_get(matrix, i);
        if ((json_is_array(row) ? json_array_size(row) : 1) != cols)
            return false;
        for (size_t j = 0; j < cols; j++) {
            const json_t *entry = json_is_array(row) ? json_array_get(row, j) : row;
            if (!json_is_number(entry) && !json_is_null(entry))
                return false;
            entries[i * cols + j] = json_is_null(entry) ? NAN : json_number_value(entry);
        }
    }
    return true;
}
