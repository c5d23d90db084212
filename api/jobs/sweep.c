// sweep: any job over a grid of settings and many seeds, with all the samples that it took. Mania's
// thesis (section 2.3) asks that methods be judged this way.
#include "api/band.h"
#include "api/problem.h"
#include "api/submission.h"
#include "api/sweep/summary.h"
#include "engine/core/random.h"

#include <string.h>

enum { MAX_RUNS = 10000, MAX_POINTS = 1000, MAX_PATH_BYTES = 120, MAX_PARAMS_BYTES = 256 << 20 };

static const Field job_fields[] = {
    {"type", FIELD_TEXT, "Any type but sweep.", .required = true},
    {"params", FIELD_OBJECT, "What every run shares.", .fallback = "{}"},
    {0},
};

static const Field params_fields[] = {
    {"job", FIELD_OBJECT, "The job to repeat.", .required = true, .fields = job_fields},
    {"grid", FIELD_OBJECT,
     "Values to try, as {param: [values]}, in every combination. A dot reaches inside: env.Q.",
     .fallback = "{}"},
    {"seeds", FIELD_ANY, "How many seeds to run at each point, or a list of them.",
     .fallback = "10"},
    {"score", FIELD_TEXT, "The dotted path, in a run's result, of the number to rank by."},
    {"lower_is_better", FIELD_BOOLEAN,
     "Whether the score is a cost. Required with your own `score`."},
    {"threshold", FIELD_NUMBER, "The score that counts as a success."},
    {0},
};

static const Field point_fields[] = {
    {"params", FIELD_OBJECT, "The grid's values here."},
    {"jobs", FIELD_TEXT, "The runs, in the order of `seeds`.", LIST},
    {"failed", FIELD_INTEGER, "How many of them did not succeed."},
    {"error", FIELD_OBJECT, "Why the first of those failed.", .fields = problem_fields},
    {"scores", FIELD_NUMBER, "Each run's score.", LIST},
    {"score", FIELD_OBJECT, "Over all runs, counting one that failed as the worst.",
     .fields = band_point_fields},
    {"success_rate", FIELD_NUMBER, "The share of all runs whose score reached the threshold."},
    {"samples_to_threshold", FIELD_OBJECT, "What reaching it took; null where runs never did.",
     .fields = band_point_fields},
    {"samples", FIELD_NUMBER, "What its runs spent in all."},
    {"curve", FIELD_OBJECT, "The runs' curves: the x axis, then percentiles of each series."},
    {0},
};

static const Field result_fields[] = {
    {"seeds", FIELD_INTEGER, "The seeds, which are the same at every point.", LIST},
    {"points", FIELD_OBJECT, "The grid, with its last member changing fastest.", LIST,
     .fields = point_fields},
    {"best", FIELD_INTEGER, "The index of the point with the best median score."},
    {"best_params", FIELD_OBJECT, "The grid's values there."},
    {"samples", FIELD_NUMBER, "What every run at every point spent, in all."},
    {"sample_unit", FIELD_TEXT, "What the samples count."},
    {0},
};

typedef struct {
    json_t *setting, *params;
    double seconds;
} Point;

typedef struct {
    const JobType *type;
    Scoring scoring;
    json_t *seeds;
    Point *points;
    int point_count;
} Sweep;

static json_t *read_seeds(Job *job) {
    json_t *given = param_json(job->params, "seeds"), *seed;
    size_t i;
    json_array_foreach (given, i, seed)
        if (!json_is_integer(seed) || json_integer_value(seed) < 0)
            param_fail(job->params, "seeds", "must hold whole numbers from 0; entry [%zu] is not.",
                       i);
    int64_t count = json_is_array(given) ? (int64_t)i : param_int64(job->params, "seeds");
    if (count < 1 || count > MAX_RUNS)
        param_fail(job->params, "seeds", "must count from 1 to %d seeds.", MAX_RUNS);
    if (json_is_array(given))
        return given;
    json_t *seeds = json_array();
    for (int64_t index = 0; index < count; index++) {
        Random random = random_stream(job->seed, "sweep", (uint64_t)index);
        json_array_append(seeds, json_integer((json_int_t)(random_bits(&random) >> 11)));
    }
    return seeds;
}

static int count_points(Params grid, size_t seeds) {
    double points = 1;
    const char *name;
    json_t *values;
    json_object_foreach (grid.json, name, values) {
        if (json_array_size(values) == 0)
            param_fail(grid, name, "must be an array of the values to try.");
        if (strlen(name) > MAX_PATH_BYTES)
            param_fail(grid, "", "has a name of over %d bytes, which is no parameter's.",
                       MAX_PATH_BYTES);
        points *= (double)json_array_size(values);
    }
    if (points > MAX_POINTS || points * (double)seeds > MAX_RUNS)
        fail_field(grid.cx, grid.path, ERROR_TOO_LARGE,
                   "A sweep is limited to %d points and %d runs; this has %.0f and %.0f.",
                   MAX_POINTS, MAX_RUNS, points, points * (double)seeds);
    return (int)points;
}

// Each run stores its own params: those shared, and one value from each list of the grid.
static void require_room(Params grid, const json_t *shared, size_t runs) {
    size_t bytes = json_to_text(grid.cx, shared).size * runs;
    const char *name;
    json_t *values;
    json_object_foreach (grid.json, name, values)
        bytes += json_to_text(grid.cx, values).size * (runs / json_array_size(values));
    if (bytes > MAX_PARAMS_BYTES)
        fail_field(grid.cx, "params.job.params", ERROR_TOO_LARGE,
                   "The params of all a sweep's runs are limited to %d MB. Upload large matrices "
                   "as data sets, or run fewer.",
                   MAX_PARAMS_BYTES >> 20);
}

static void set_dotted(Params grid, json_t *object, const char *path, json_t *value) {
    const char *rest = path;
    for (size_t length; rest[length = strcspn(rest, ".")]; rest += length + 1) {
        if (!json_object_getn(object, rest, length))
            json_object_setn(object, rest, length, json_object());
        object = json_object_getn(object, rest, length);
        if (!json_is_object(object))
            param_fail(grid, path, "reaches inside something that is not an object.");
    }
    json_object_set(object, rest, json_deep_copy(value));
}

static Point make_point(Params grid, json_t *shared, int index, int count) {
    Point point = {json_object(), json_deep_copy(shared)};
    const char *name;
    json_t *values;
    json_object_foreach (grid.json, name, values) {
        count /= (int)json_array_size(values);
        json_t *value = json_array_get(values, (size_t)(index / count));
        index %= count;
        json_object_set(point.setting, name, value);
        set_dotted(grid, point.params, name, value);
    }
    return point;
}

typedef struct {
    Job *job;
    const JobType *type;
    Point *point;
} Trial;

static void prepare_point(Context *cx, void *argument) {
    const Trial *trial = argument;
    Job *job = trial->job;
    const Submission *run = submission_prepare(cx, job->host, trial->type, trial->point->params,
                                               "params.job.params", job->seed);
    trial->point->seconds = fmin(run->demand.seconds, 1e12);
    json_array_extend(job->references.datasets, run->job.references.datasets);
    json_array_extend(job->references.jobs, run->job.references.jobs);
}

// Every point is checked now, so that a mistake in the last does not wait for the others to run.
static void check_point(Job *job, Params grid, const JobType *type, Point *point) {
    if (context_attempt(job->cx, prepare_point, &(Trial){job, type, point}))
        return;
    Error error = job->cx->error;
    size_t prefix = strlen("params.job.params.");
    if (strlen(error.field) > prefix && json_object_get(grid.json, error.field + prefix))
        fail_field(job->cx, param_path(grid, error.field + prefix), error.code, "%s", error.detail);
    fail_with(job->cx, &error);
}

static void require_in_result(Params params, const JobType *type, const char *path) {
    const Field *field = type->result;
    for (;; path += strcspn(path, ".") + 1, field = field->fields) {
        size_t length = strcspn(path, ".");
        while (field->name && (strncmp(field->name, path, length) != 0 || field->name[length]))
            field++;
        if (!field->name || field->count != SINGLE || (!path[length] && field->type > FIELD_NUMBER))
            param_fail(params, "score", "must name a number in the result of %s.", type->name);
        if (!path[length] || !field->fields)
            return;
    }
}

static Scoring read_scoring(Params params, const JobType *type) {
    if (type->score)
        param_set_default(params, "score", json_string(type->score));
    Scoring scoring = {.samples = type->samples, .threshold = NAN};
    if (!param_has(params, "score")) {
        if (param_has(params, "threshold") || param_has(params, "lower_is_better"))
            param_fail(params, "score", "is required, since %s has no score of its own.",
                       type->name);
        return scoring;
    }
    scoring.score = param_text(params, "score");
    if (type->score && strcmp(scoring.score, type->score) == 0)
        param_set_default(params, "lower_is_better", json_boolean(type->lower_is_better));
    else
        require_in_result(params, type, scoring.score);
    scoring.lower_is_better = param_bool(params, "lower_is_better");
    if (param_has(params, "threshold"))
        scoring.threshold = param_number(params, "threshold");
    return scoring;
}

static void *prepare(Job *job, Demand *demand) {
    Context *cx = job->cx;
    Params repeated = param_object(job->params, "job"), grid = param_object(job->params, "grid");
    Sweep *sweep = NEW(cx, Sweep);
    sweep->type = job_type_named(cx, param_text(repeated, "type"), "params.job.type");
    if (sweep->type->children)
        param_fail(repeated, "type", "cannot be a sweep. Put both grids in one.");
    sweep->scoring = read_scoring(job->params, sweep->type);
    sweep->seeds = read_seeds(job);
    size_t seeds = json_array_size(sweep->seeds);
    sweep->point_count = count_points(grid, seeds);
    json_t *shared = param_json(repeated, "params");
    size_t runs = seeds * (size_t)sweep->point_count;
    require_room(grid, shared, runs);
    sweep->points = NEW_ARRAY(cx, Point, sweep->point_count);
    for (int i = 0; i < sweep->point_count; i++) {
        sweep->points[i] = make_point(grid, shared, i, sweep->point_count);
        check_point(job, grid, sweep->type, &sweep->points[i]);
    }
    *demand = (Demand){.seconds = 1e-4 * (double)runs, .bytes = 2e4 * (double)runs};
    return sweep;
}

static json_t *list_runs(Job *job, void *prepared) {
    const Sweep *sweep = prepared;
    json_t *runs = json_array(), *seed;
    size_t i;
    for (const Point *point = sweep->points; point < sweep->points + sweep->point_count; point++) {
        json_t *label = json_printf(job->cx, "%.200s",
                                    (const char *)json_to_text(job->cx, point->setting).data);
        json_array_foreach (sweep->seeds, i, seed)
            json_array_append(runs,
                              JSON_OF({"type", json_string(sweep->type->name)},
                                      {"params", point->params}, {"seed", seed}, {"label", label},
                                      {"seconds", json_double(point->seconds)}));
    }
    return runs;
}

static json_t *run(Job *job, void *prepared) {
    const Sweep *sweep = prepared;
    json_t *children = job->host->job_children(job->cx, job->host), *points = json_array();
    int seeds = (int)json_array_size(sweep->seeds), best = -1;
    double best_merit = -INFINITY, samples = 0;
    for (int i = 0; i < sweep->point_count; i++) {
        PointSummary summary = sweep_summarise(job, &sweep->scoring, children, i * seeds, seeds);
        json_t *point = JSON_OF({"params", sweep->points[i].setting});
        json_object_update(point, summary.json);
        json_array_append(points, point);
        samples += summary.samples;
        if (summary.merit > best_merit) {
            best_merit = summary.merit;
            best = i;
        }
    }
    const char *unit = sweep->scoring.samples;
    return JSON_OF({"seeds", sweep->seeds}, {"points", points},
                   {"best", best < 0 ? json_null() : json_integer(best)},
                   {"best_params", best < 0 ? json_null() : sweep->points[best].setting},
                   {"samples", unit ? json_double(samples) : NULL},
                   {"sample_unit", unit ? json_string(unit) : NULL});
}

const JobType sweep_job = {
    .name = "sweep",
    .summary = "Run any job over a grid of settings and many seeds, and compare the settings.",
    .params = params_fields,
    .result = result_fields,
    .example = "{\"job\": {\"type\": \"ars\", \"params\": {\"env\": {\"task\": \"cartpole\"},"
               " \"iterations\": 20}}, \"grid\": {\"step_size\": [0.02, 0.1]}, \"seeds\": 5,"
               " \"threshold\": 475}",
    .prepare = prepare,
    .children = list_runs,
    .run = run,
};
