// Feature models in JSON, and as equations for people.
#pragma once

#include "api/params.h"
#include "engine/identify/features.h"

// The list of formulas in the member `name`, over m states or outputs and then p inputs.
FeatureMap features_read(Params params, const char *name, const char *const *names, int m, int p);
// The `model` of a result with features, over the same names.
FeatureModel features_read_model(Params model, const char *const *names, int m, int p);

// {features, coefficients, c, increment}
json_t *features_model_json(const FeatureModel *model);
// "y[t+1] = 0.9*y - 0.2*sin(u) + 3" for each row of coefficients, without the terms that are zero.
json_t *features_equations(Context *cx, const char *const *names, const char *const *terms,
                           Matrix coefficients, Matrix constant, bool increment);
