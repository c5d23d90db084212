// Choosing among the candidates: the lowest order that comes close to the best.
#pragma once

#include "engine/identify/candidates.h"

typedef struct {
    Recipe recipe;
    Filter filter; // fitted to the training rows
} Winner;

// Fills in the selection's candidates, orders and errors.
Winner contest_run(Context *cx, const Workbench *bench, Selection *selection);
