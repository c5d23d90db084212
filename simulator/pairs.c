// Spares MuJoCo 2 its search for geoms that may touch, a fifth of a small robot's step, by listing
// them once as predefined pairs. The contacts are the same. MuJoCo 3 has no such mode.
#include "simulator/robot.h"

#if mjVERSION_HEADER < 300

enum { MAX_PAIRS = 48 }; // a model with more keeps the search, which scales better

// MuJoCo's own filters: matching type bits, and neither one rigid body nor a parent and its child.
static bool may_touch(const mjModel *model, int a, int b) {
    if (!(model->geom_contype[a] & model->geom_conaffinity[b]) &&
        !(model->geom_contype[b] & model->geom_conaffinity[a]))
        return false;
    int first = model->body_weldid[model->geom_bodyid[a]];
    int second = model->body_weldid[model->geom_bodyid[b]];
    bool adjacent = model->body_weldid[model->body_parentid[first]] == second ||
                    model->body_weldid[model->body_parentid[second]] == first;
    return first != second && (first == 0 || second == 0 || !adjacent);
}

// Whether the two geoms' settings combine by the plain rule that `describe_pair` follows.
static bool mixes_evenly(const mjModel *model, int a, int b) {
    return model->geom_priority[a] == model->geom_priority[b] &&
           model->geom_solmix[a] == model->geom_solmix[b] && model->geom_solref[mjNREF * a] > 0 &&
           model->geom_solref[mjNREF * b] > 0;
}

static void average(double *out, const double *values, int a, int b, int width) {
    for (int i = 0; i < width; i++)
        out[i] = (values[width * a + i] + values[width * b + i]) / 2;
}

static void describe_pair(mjModel *model, int pair, int a, int b) {
    static const int friction_of_axis[5] = {0, 0, 1, 2, 2};
    model->pair_geom1[pair] = a;
    model->pair_geom2[pair] = b;
    model->pair_dim[pair] = MAX(model->geom_condim[a], model->geom_condim[b]);
    model->pair_margin[pair] = MAX(model->geom_margin[a], model->geom_margin[b]);
    model->pair_gap[pair] = MAX(model->geom_gap[a], model->geom_gap[b]);
    average(model->pair_solref + mjNREF * pair, model->geom_solref, a, b, mjNREF);
    average(model->pair_solimp + mjNIMP * pair, model->geom_solimp, a, b, mjNIMP);
    for (int axis = 0; axis < 5; axis++)
        model->pair_friction[5 * pair + axis] =
            MAX(model->geom_friction[3 * a + friction_of_axis[axis]],
                model->geom_friction[3 * b + friction_of_axis[axis]]);
}

void pairs_predefine(Context *cx, mjModel *model) {
    if (model->npair || model->nexclude || model->opt.disableflags ||
        model->opt.collision != mjCOL_ALL)
        return;
    mjModel listed = *model;
    int **indices[] = {&listed.pair_geom1, &listed.pair_geom2, &listed.pair_dim,
                       &listed.pair_signature};
    for (size_t i = 0; i < COUNT_OF(indices); i++)
        *indices[i] = NEW_ARRAY(cx, int, MAX_PAIRS);
    double **numbers[] = {&listed.pair_margin, &listed.pair_gap, &listed.pair_solref,
                          &listed.pair_solimp, &listed.pair_friction};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = NEW_ARRAY(cx, double, MAX_PAIRS *mjNIMP); // the widest
    for (int a = 0; a < model->ngeom; a++)
        for (int b = a + 1; b < model->ngeom; b++) {
            if (!may_touch(model, a, b))
                continue;
            if (listed.npair == MAX_PAIRS || !mixes_evenly(model, a, b))
                return;
            describe_pair(&listed, listed.npair++, a, b);
        }
    listed.opt.collision = mjCOL_PAIR;
    *model = listed;
}

#else

void pairs_predefine(Context *cx, mjModel *model) {
    (void)cx, (void)model;
}

#endif
