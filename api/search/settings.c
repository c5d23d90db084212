// Reads a search's settings, and saves and loads its state.
#include "api/search/settings.h"

const char *const ars_variant_names[] = {
    [ARS_BRS] = "BRS",   [ARS_V1] = "V1",     [ARS_V1_T] = "V1-t",   [ARS_V2] = "V2",
    [ARS_V2_T] = "V2-t", [ARS_FAST] = "fast", [ARS_FAST + 1] = NULL,
};

bool ars_settings_want_fast(Params params) {
    return param_has(params, "variant") &&
           param_choice(params, "variant", ars_variant_names) == ARS_FAST;
}

ArsSettings ars_settings_read(Params params, ArsSettings preset) {
    ArsVariant fallback = preset.variant;
    if (param_has(params, "top") && !ars_selects(fallback))
        fallback = ars_normalizes(fallback) ? ARS_V2_T : ARS_V1_T;
    param_set_default(params, "variant", json_string(ars_variant_names[fallback]));
    param_set_default(params, "noise", json_double(preset.noise));
    param_set_default(params, "directions", json_integer(preset.directions));
    ArsSettings settings = {.variant = param_choice(params, "variant", ars_variant_names),
                            .noise = param_number(params, "noise"),
                            .directions = param_int(params, "directions")};

    if (settings.variant == ARS_BRS && !param_has(params, "step_size"))
        param_fail(params, "step_size",
                   "is required for BRS, where it depends on the size of the returns.");
    if (settings.variant != ARS_FAST) {
        param_set_default(params, "step_size", json_double(preset.step_size));
        settings.step_size = param_number(params, "step_size");
    } else if (param_has(params, "step_size")) {
        param_fail(params, "step_size", "is not for the variant fast, which steps by `noise`.");
    }

    double share = ars_selects(preset.variant) ? (double)preset.top / preset.directions : 0.5;
    int top = (int)ceil(settings.directions * (ars_selects(settings.variant) ? share : 1));
    param_set_default(params, "top", json_integer(top));
    settings.top = param_int(params, "top");
    if (settings.top > settings.directions)
        param_fail(params, "top", "cannot be more than the %d directions.", settings.directions);
    if (settings.top == settings.directions && settings.variant == ARS_FAST)
        param_fail(params, "top", "must be fewer than `directions` for the variant fast.");
    if (settings.top < settings.directions && !ars_selects(settings.variant))
        param_fail(params, "top", "needs the variant V1-t, V2-t or fast; %s uses every direction.",
                   ars_variant_names[settings.variant]);
    return settings;
}

void ars_settings_require_room(Params params, ArsSettings settings, Matrix M, double limit) {
    double weights = ars_candidates(settings) * (double)mat_size(M);
    if (weights > limit)
        param_fail(params, "directions",
                   "is too many for a policy of %d x %d: an iteration would try %.0f weights, and "
                   "the limit is %.0f.",
                   M.rows, M.cols, weights, limit);
}

void archive_policy(Archive *archive, Policy *policy) {
    Matrix M = policy->M;
    archive_matrix(archive, &M);
    if (archive->loading)
        *policy = policy_new(archive->cx, M.rows, M.cols);
    policy->M = M;
    archive_doubles(archive, policy->mean, (size_t)M.cols);
    archive_doubles(archive, policy->std, (size_t)M.cols);
    archive_doubles(archive, policy->min, (size_t)M.rows);
    archive_doubles(archive, policy->max, (size_t)M.rows);
}

static void archive_moments(Archive *archive, Moments *moments, int size) {
    if (archive->loading)
        *moments = moments_new(archive->cx, size);
    archive_double(archive, &moments->count);
    archive_doubles(archive, moments->mean, (size_t)size);
    archive_doubles(archive, moments->squares, (size_t)size);
}

void archive_ars(Archive *archive, Ars *ars) {
    ArsSettings *settings = &ars->settings;
    settings->variant = archive_choice(archive, settings->variant, ars_variant_names);
    archive_double(archive, &settings->step_size);
    archive_double(archive, &settings->noise);
    archive_int(archive, &settings->directions);
    archive_int(archive, &settings->top);
    archive_uint64(archive, &ars->seed);
    archive_int64(archive, &ars->iteration);
    archive_policy(archive, &ars->policy);
    archive_moments(archive, &ars->seen, ars->policy.M.cols);
    archive_moments(archive, &ars->pending, ars->policy.M.cols);
    archive_matrix(archive, &ars->observation_scale);
    archive_matrix(archive, &ars->action_scale);
    archive_matrix(archive, &ars->average);
}
