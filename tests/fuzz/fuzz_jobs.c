// A request for any job, through validation, preparation and a moment of running.
#include "tests/fuzz/harness.h"

#include "api/submission.h"

static void submit(Context *cx, void *input) {
    Params body = {cx, NULL, json_parse(cx, *(Bytes *)input), ""};
    const JobType *type = job_type_named(cx, param_text(body, "type"), "type");
    Submission *submission =
        submission_prepare(cx, &harness_host, type, param_json(body, "params"), "params", 1);
    json_to_text(cx, submission_echo(submission->job.params.json));
    if (!type->children)
        json_to_text(cx, submission_run(submission, 0.01).result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    harness_run(submit, &(Bytes){data, size});
    return 0;
}

static json_t *change(Context *cx, Random *random, json_t *input) {
    if (!input) {
        const JobType *type = job_types[random_below(random, job_type_count)];
        input =
            JSON_OF({"type", json_string(type->name)}, {"params", parse_text(cx, type->example)});
    }
    Params body = {cx, NULL, input, ""};
    const JobType *type = job_type_named(cx, param_text(body, "type"), "type");
    mutate_object(random, type->params, param_object(body, "params").json);
    return input;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_json(data, size, room, seed, change);
}
