// Commands that start, follow and stop jobs.
#include "clients/cli/daemon.h"
#include "clients/cli/fields.h"
#include "clients/cli/mjcf.h"
#include "clients/cli/render.h"
#include "clients/cli/report.h"
#include "clients/cli/terminal.h"

#include <string.h>

// clang-format off
#define JOB_OPTIONS \
    {"seed", "N", "makes the job repeatable"}, \
    {"mjcf", "FILE", "a MuJoCo model for env, sent with the meshes that it names"}, \
    {"assets", "FOLDER", "where those are, if not where the model says"}
#define STORED_JOB_OPTIONS \
    JOB_OPTIONS, \
    {"label", "TEXT", "a name to find the job by"}, \
    {"timeout", "SECONDS", "fail the job if it runs longer"}, \
    {"webhook", "URL", "told when the job ends"}, \
    {"detach", NULL, "print the job's id, and do not wait", 'd'}
// clang-format on

// A type or a task is a bare word, and anything else in its place is a FIELD.
static bool is_field(const char *word) {
    return strpbrk(word, "./{=") || strcmp(word, "-") == 0;
}

static json_t *params_from(const Call *call, int first_word) {
    json_t *params = fields_from(call, first_word);
    if (option_text(call, "mjcf")) {
        set_at(params, "env.mjcf", json_null());
        mjcf_attach(value_at(params, "env"), option_text(call, "mjcf"),
                    option_text(call, "assets"));
    } else if (option_text(call, "assets")) {
        die(EXIT_USAGE, "--assets goes with --mjcf");
    }
    return params;
}

static json_t *request_of(const Call *call, json_t *request) {
    for (const char *const *name = (const char *[]){"seed", "timeout", NULL}; *name; name++)
        if (option_text(call, *name))
            set_at(request, *name, fields_number(text_of("--%s", *name), option_text(call, *name)));
    for (const char *const *name = (const char *[]){"label", "webhook", NULL}; *name; name++)
        if (option_text(call, *name))
            set_at(request, *name, string_of(option_text(call, *name)));
    return request;
}

static json_t *job_of(const char *type, json_t *params) {
    return held_json(json_pack("{sOsO}", "type", string_of(type), "params", params));
}

// The first word is a job type, or else a file that holds a whole request.
static json_t *typed_job(const Call *call) {
    const char *first = call->words[0];
    if (!is_field(first))
        return job_of(first, params_from(call, 1));
    json_t *job = held_json(json_object());
    fields_add(call, job, first);
    json_object_update_recursive(job, held_json(json_pack("{sO}", "params", params_from(call, 1))));
    return job;
}

static int start(const Call *call, json_t *job) {
    json_t *request = request_of(call, job);
    if (!option_text(call, "detach"))
        return report_job(call, daemon_checked(call, flyball_job(call->client, request)));
    json_t *queued = daemon_checked(call, flyball_submit(call->client, request));
    if (call->json)
        return render_reply(call, queued);
    puts(plain(text_at(queued, "id")));
    return 0;
}

static int submit(Call *call) {
    return start(call, typed_job(call));
}

static int run(Call *call) {
    json_t *reply =
        daemon_checked(call, flyball_run(call->client, request_of(call, typed_job(call))));
    return render_reply(call, value_at(reply, "result"));
}

static int train(Call *call) {
    bool names_task = !is_field(call->words[0]);
    json_t *params = params_from(call, names_task);
    set_at(params, "env.task", names_task ? string_of(call->words[0]) : NULL);
    return start(call, job_of("ars", params));
}

static int sweep(Call *call) {
    json_t *params = held_json(json_pack("{sO}", "job", typed_job(call)));
    json_t *grid = held_json(json_object());
    const char *word;
    for (size_t i = 0; (word = option_each(call, "grid", i)); i++) {
        const char *values, *name = fields_cut(word, false, &values);
        json_object_set(grid, name,
                        fields_literal(*values == '[' ? values : text_of("[%s]", values)));
    }
    set_at(params, "grid", json_object_size(grid) ? grid : NULL);
    set_at(params, "seeds", fields_literal(option_text(call, "seeds")));
    for (size_t i = 0; (word = option_each(call, "sweep", i)); i++)
        fields_add(call, params, word);
    return start(call, job_of("sweep", params));
}

static int wait_for(Call *call) {
    return report_job(call, daemon_checked(call, flyball_wait(call->client, call->words[0])));
}

static int cancel(Call *call) {
    for (int i = 0; i < call->word_count; i++) {
        json_t *job = daemon_checked(call, flyball_cancel(call->client, call->words[i]));
        if (strcmp(text_at(job, "status"), "running") == 0) // it stops within a second
            job = daemon_call(call, "GET", PATH("/v1/jobs/{}?wait=10", call->words[i]), NULL);
        if (call->json)
            render_reply(call, job);
        else
            printf("%s %s\n", plain(text_at(job, "id")), plain(text_at(job, "status")));
    }
    return 0;
}

static const Option submit_options[] = {STORED_JOB_OPTIONS, {0}};
static const Option run_options[] = {JOB_OPTIONS, {0}};
static const Option sweep_options[] = {
    {"grid", "NAME=A,B,...", "the values to try for a field; repeat it for more"},
    {"seeds", "N", "runs at each point"},
    {"sweep", "FIELD", "any other field of the sweep itself"},
    STORED_JOB_OPTIONS,
    {0},
};

const Command job_commands[] = {
    {"submit", "TYPE [FIELD]...", "Start a job of any type, wait, and print its result", 1,
     ANY_NUMBER, submit_options,
     "  flyball submit identify dataset=@heater.csv inputs=[power] outputs=[temperature]\n"
     "  flyball submit lqr model.A=[[1.1]] model.B=[[1]] R=10 --json\n"
     "  flyball submit lqr model=$ID Q=@weights.csv --detach\n"
     "  flyball submit request.json        # a whole request: {\"type\": ..., \"params\": "
     "...}\n" FIELDS_HELP,
     submit},
    {"run", "TYPE [FIELD]...", "Run a job without storing it", 1, ANY_NUMBER, run_options,
     "  flyball run riccati A=[[1.1]] B=[[1]] Q=1 R=1\n" FIELDS_HELP, run},
    {"train", "[TASK] [FIELD]...", "Train a linear policy by random search", 1, ANY_NUMBER,
     submit_options,
     "  flyball train cartpole\n"
     "  flyball train kangaroo.json --mjcf kangaroo.xml\n"
     "  flyball train hopper --mjcf hopper.xml target_return=3000 --seed 1\n" FIELDS_HELP,
     train},
    {"sweep", "TYPE [FIELD]...", "Run a job over a grid of settings and seeds", 1, ANY_NUMBER,
     sweep_options,
     "  flyball sweep ars env.task=pendulum --grid step_size=0.01,0.02 --seeds 5\n" FIELDS_HELP,
     sweep},
    {"wait", "JOB", "Wait for a job, and print its result", 1, 1, NULL,
     "  flyball wait $(flyball train cartpole --detach)\n", wait_for},
    {"cancel", "JOB...", "Stop jobs", 1, ANY_NUMBER, NULL, "  flyball cancel $ID\n", cancel},
    {0},
};
