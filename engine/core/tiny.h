// Products and solves of matrices so small that calling the library costs more than the arithmetic.
// Rows are padded to whole vector registers on the stack.
#pragma once

#include "engine/core/matrix.h"

enum { TINY_ORDER = 16, TINY_RIGHT_SIDES = 32 };

// As `mat_gemm`, when no dimension exceeds TINY_ORDER.
void tiny_gemm(Matrix C, double alpha, Matrix A, Orientation a, Matrix B, Orientation b,
               double beta);
// Turns X into A^-1 X, by elimination with partial pivoting. False if A is singular.
bool tiny_solve(Matrix A, Matrix X);
