// An impulse response h whose Hankel matrix has low rank, by equation 57 of Tsiamis, Ziemann, Matni
// and Pappas, "Statistical learning theory for control":
//
//     minimise  mean |y[t] - (h * u)[t]|^2 + penalty |Hankel(h)|_*
//
// h has 2 horizon taps. The first is the feedthrough, which the Hankel matrix leaves out.
#pragma once

#include "engine/identify/compress.h"

typedef struct {
    Matrix response; // [h[0] h[1] ...]
    Matrix hankel;
    double penalty;
} Nuclear;

Nuclear nuclear_fit(Context *cx, const Compression *compression, double penalty);
// The penalty whose fit to one compression predicts another best.
double nuclear_choose_penalty(Context *cx, const Compression *training,
                              const Compression *held_out);
