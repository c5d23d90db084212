#include "api/sweep/summary.h"

#include "api/band.h"

#include <string.h>

enum { CURVE_POINTS = 100, MAX_SERIES = 16 };

typedef struct {
    const char *name;
    double *values;
} Series;

// What is kept of one run. Its curve's first series is the x axis.
typedef struct {
    double score, samples;
    int points, series_count;
    Series series[MAX_SERIES];
} Run;

static double number_or_nan(const json_t *value) {
    return json_is_number(value)    ? json_number_value(value)
           : json_is_boolean(value) ? json_is_true(value)
                                    : NAN;
}

static double number_at(const json_t *value, const char *path) {
    if (!path)
        return NAN;
    for (;; path += strcspn(path, ".") + 1) {
        value = json_object_getn(value, path, strcspn(path, "."));
        if (!strchr(path, '.'))
            return number_or_nan(value);
    }
}

// Of a band over a run's own trials it keeps the median, and of a list of series nothing.
static void keep_curve(Context *cx, Run *run, json_t *curve) {
    const char *name;
    json_t *member;
    json_object_foreach (curve, name, member) {
        const json_t *values = json_is_object(member) ? json_object_get(member, "median") : member;
        const json_t *head = json_array_get(values, 0);
        if (run->series_count == 0)
            run->points = (int)json_array_size(values);
        if (!(json_is_number(head) || json_is_null(head)) || run->series_count == MAX_SERIES ||
            (int)json_array_size(values) != run->points)
            continue;
        Series series = {arena_printf(cx, "%s", name), NEW_ARRAY(cx, double, run->points)};
        for (int i = 0; i < run->points; i++)
            series.values[i] = number_or_nan(json_array_get(values, (size_t)i));
        run->series[run->series_count++] = series;
    }
}

typedef struct {
    Job *job;
    const Scoring *scoring;
    const char *id;
    Run *run;
} Reading;

static void read_result(Context *scratch, void *argument) {
    const Reading *reading = argument;
    const Host *host = reading->job->host;
    json_t *result = host->job_read(scratch, host, reading->id, false).result;
    reading->run->score = number_at(result, reading->scoring->score);
    reading->run->samples = number_at(result, reading->scoring->samples);
    keep_curve(reading->job->cx, reading->run, json_object_get(result, "curve"));
}

// Each result is parsed in an arena of its own, since thousands would not fit in one.
static Run read_run(Job *job, const Scoring *scoring, const json_t *child) {
    Run run = {NAN, NAN};
    if (strcmp(json_string_value(json_object_get(child, "status")), "succeeded") != 0)
        return run;
    Context scratch = {job->cx->supervisor};
    Reading reading = {job, scoring, json_string_value(json_object_get(child, "id")), &run};
    bool read = context_try(&scratch, read_result, &reading);
    context_close(&scratch);
    if (!read)
        fail_with(job->cx, &scratch.error);
    context_poll(job->cx);
    return run;
}

static const double *series_named(const Run *run, const char *name) {
    for (int i = 0; i < run->series_count; i++)
        if (strcmp(run->series[i].name, name) == 0)
            return run->series[i].values;
    return NULL;
}

// The last value that the run reported up to `x`: one that stopped early keeps its final value.
static double value_at(const Run *run, const double *values, double x) {
    double value = NAN;
    for (int i = 0; values && i < run->points && run->series[0].values[i] <= x; i++)
        if (!isnan(values[i]))
            value = values[i];
    return value;
}

// The runs' own x axis if they share one; otherwise even steps over all of theirs.
static Matrix common_axis(Context *cx, const Run *runs, int count, const Run *model) {
    Matrix own = {model->points, 1, model->series[0].values};
    double low = INFINITY, high = -INFINITY;
    bool shared = true;
    for (const Run *run = runs; run < runs + count; run++) {
        if (run->series_count == 0)
            continue;
        const double *x = run->series[0].values;
        low = fmin(low, x[0]);
        high = fmax(high, x[run->points - 1]);
        shared = shared && run->points == own.rows;
        for (int i = 0; shared && i < own.rows; i++)
            shared = x[i] == own.data[i];
    }
    if (shared)
        return own;
    Matrix axis = mat_zeros(cx, CURVE_POINTS, 1);
    for (int i = 0; i < CURVE_POINTS; i++)
        axis.data[i] = high - (high - low) * (CURVE_POINTS - 1 - i) / (CURVE_POINTS - 1);
    return axis;
}

static json_t *percentile_curves(Context *cx, const Run *runs, int count) {
    const Run *model = runs;
    while (model < runs + count && model->series_count < 2)
        model++;
    if (model == runs + count)
        return NULL;
    Matrix axis = common_axis(cx, runs, count, model);
    json_t *curve = JSON_OF({model->series[0].name, json_vector(axis)});
    Matrix samples = mat_uninitialized(cx, count, axis.rows);
    for (const Series *series = model->series + 1; series < model->series + model->series_count;
         series++) {
        samples.rows = 0;
        for (const Run *run = runs; run < runs + count; run++) {
            const double *values = series_named(run, series->name);
            for (int i = 0; values && i < axis.rows; i++)
                AT(samples, samples.rows, i) = value_at(run, values, axis.data[i]);
            samples.rows += values != NULL;
        }
        JSON_ADD(curve, {series->name, band_json(stats_band(cx, samples))});
    }
    return curve;
}

static bool reaches(const Scoring *scoring, double score) {
    return scoring->lower_is_better ? score <= scoring->threshold : score >= scoring->threshold;
}

// Where the run's curve first reaches the threshold, or else all that a successful run spent.
static double samples_to_threshold(const Scoring *scoring, const Run *run) {
    const double *scores = series_named(run, scoring->score);
    const double *samples = series_named(run, scoring->samples);
    for (int i = 0; scores && samples && i < run->points; i++)
        if (reaches(scoring, scores[i]))
            return samples[i];
    return reaches(scoring, run->score) ? run->samples : INFINITY;
}

static void add_scores(Context *cx, PointSummary *summary, const Scoring *scoring, const Run *runs,
                       int count) {
    Matrix scores = mat_zeros(cx, count, 1), needed = mat_zeros(cx, count, 1);
    double sign = scoring->lower_is_better ? -1 : 1, successes = 0;
    bool by_samples = !isnan(scoring->threshold) && scoring->samples;
    for (int i = 0; i < count; i++) {
        scores.data[i] = isnan(runs[i].score) ? -sign * INFINITY : runs[i].score;
        successes += reaches(scoring, runs[i].score);
        needed.data[i] = by_samples ? samples_to_threshold(scoring, &runs[i]) : NAN;
    }
    JSON_ADD(summary->json, {"scores", json_vector(scores)},
             {"score", band_point_json(cx, scores, 0)},
             {"success_rate", isnan(scoring->threshold) ? NULL : json_double(successes / count)},
             {"samples_to_threshold", by_samples ? band_point_json(cx, needed, 0) : NULL});
    summary->merit = sign * stats_quantile(scores.data, (size_t)count, 0.5);
}

PointSummary sweep_summarise(Job *job, const Scoring *scoring, json_t *children, int first,
                             int count) {
    Context *cx = job->cx;
    Run *runs = NEW_ARRAY(cx, Run, count);
    json_t *ids = json_array(), *error = NULL;
    PointSummary summary = {JSON_OF({"jobs", ids}), -INFINITY};
    int failed = 0;
    for (int i = 0; i < count; i++) {
        const json_t *child = json_array_get(children, (size_t)first + (size_t)i);
        json_array_append(ids, json_object_get(child, "id"));
        runs[i] = read_run(job, scoring, child);
        summary.samples += isnan(runs[i].samples) ? 0 : runs[i].samples;
        failed += !json_equal(json_object_get(child, "status"), json_string("succeeded"));
        error = error ? error : json_object_get(child, "error");
    }
    JSON_ADD(summary.json, {"failed", json_integer(failed)}, {"error", error},
             {"samples", scoring->samples ? json_double(summary.samples) : NULL});
    if (scoring->score)
        add_scores(cx, &summary, scoring, runs, count);
    JSON_ADD(summary.json, {"curve", percentile_curves(cx, runs, count)});
    return summary;
}
