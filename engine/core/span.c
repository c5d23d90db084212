// Gram-Schmidt, applied twice so that the basis stays orthogonal to rounding.
#include "engine/core/span.h"

#include <math.h>

Span span_empty(Context *cx, int dimension) {
    return (Span){mat_zeros(cx, dimension, dimension), 0};
}

bool span_extend(Context *cx, Span *span, Matrix row, double tolerance) {
    if (span->rank == span->basis.rows)
        return false;
    context_poll(cx);
    ArenaMark mark = arena_mark(cx);
    Matrix known = mat_rows(span->basis, 0, span->rank), rest = mat_transpose(cx, row);
    for (int pass = 0; pass < 2; pass++)
        mat_gemm(rest, -1, known, TRANSPOSED, mat_mul(cx, known, rest), PLAIN, 1);
    double length = mat_norm(rest);
    bool is_new = length > tolerance * mat_norm(row);
    if (is_new)
        mat_assign(mat_rows(span->basis, span->rank++, 1), mat_scaled(cx, 1 / length, rest));
    arena_release(cx, mark);
    return is_new;
}

Matrix span_complete(Context *cx, Span span) {
    int dimension = span.basis.rows, rank = span.rank;
    Matrix axes = mat_identity(cx, dimension);
    // While a direction is missing, some axis has at least 1 / sqrt(dimension) of its length in it.
    for (int i = dimension - 1; i >= 0; i--)
        span_extend(cx, &span, mat_rows(axes, i, 1), 0.5 / sqrt(dimension));
    return mat_rows(span.basis, rank, dimension - rank);
}
