// Commands on what the daemon stores: data sets, finished jobs, and the database itself.
#include "clients/cli/resources.h"
#include "clients/cli/daemon.h"
#include "clients/cli/fields.h"
#include "clients/cli/render.h"
#include "clients/cli/report.h"
#include "clients/cli/terminal.h"

#include <string.h>
#include <unistd.h>

enum { DEFAULT_LIST_SIZE = 50 };

// Adds each of the NULL-terminated options that was given to the path's query.
static const char *with_options(const Call *call, const char *path, const char *const *names) {
    for (; *names; names++)
        if (option_text(call, *names))
            path = text_of("%s%c%s", path, strchr(path, '?') ? '&' : '?',
                           PATH("{}={}", *names, option_text(call, *names)));
    return path;
}

static int upload(Call *call) {
    json_t *dataset = daemon_upload(call, call->words[0], option_text(call, "name"));
    if (call->json)
        return render_reply(call, dataset);
    puts(plain(text_at(dataset, "id")));
    fflush(stdout);
    fprintf(stderr, "%s rows of %s\n", render_inline(value_at(dataset, "rows")),
            render_inline(value_at(dataset, "columns")));
    return 0;
}

int resources_list(const Call *call, const char *collection) {
    static const char *const job_keys[] = {"id", "type", "status", "created_at", "label", NULL};
    static const char *const dataset_keys[] = {"id", "name", "rows", "created_at", "columns", NULL};
    const char *limit = option_text(call, "limit");
    double most = limit ? json_number_value(fields_number("--limit", limit)) : DEFAULT_LIST_SIZE;
    if (!(most >= 1 && most <= 1e9))
        die(EXIT_USAGE, "--limit takes a number from 1 to 1e9");
    const char *path = with_options(call, PATH("/v1/{}", collection),
                                    (const char *[]){"status", "type", "label", "parent", NULL});
    json_t *items = daemon_checked(call, flyball_list(call->client, path, (size_t)most));
    if (call->json)
        print_json_text(held(json_dumps(items, JSON_COMPACT)));
    else if (json_array_size(items) == 0)
        fprintf(stderr, "No %s.\n", plain(collection));
    else
        render_table(items,
                     strcmp(collection, "jobs") == 0       ? job_keys
                     : strcmp(collection, "datasets") == 0 ? dataset_keys
                                                           : NULL,
                     0);
    if (!limit && json_array_size(items) == DEFAULT_LIST_SIZE)
        fprintf(stderr, "These are the newest %d; --limit shows more.\n", DEFAULT_LIST_SIZE);
    return 0;
}

static int list(Call *call) {
    const char *collection = call->word_count ? call->words[0] : "jobs";
    for (const char *const *known = daemon_collections; *known; known++)
        if (strcmp(collection, *known) == 0)
            return resources_list(call, collection);
    die(EXIT_USAGE, "there are lists of jobs, datasets, markets and learners, but not of \"%s\"",
        collection);
}

static int show(Call *call) {
    json_t *resource;
    daemon_locate(call, call->words[0], &resource);
    return value_at(resource, "status") ? report_job(call, resource) : render_reply(call, resource);
}

static int delete_each(Call *call) {
    for (int i = 0; i < call->word_count; i++) {
        json_t *resource;
        daemon_call(call, "DELETE", daemon_locate(call, call->words[i], &resource), NULL);
    }
    return 0;
}

static int download(Call *call) {
    json_t *resource;
    daemon_locate(call, call->words[0], &resource);
    const char *made = text_at(resource, "result.dataset");
    if (!*made && !value_at(resource, "columns"))
        die(EXIT_NOT_FOUND, "%s is no data set, and has made none; see flyball show --json",
            call->words[0]);
    daemon_download(call, PATH("/v1/datasets/{}/data", *made ? made : call->words[0]),
                    option_text(call, "output"), false);
    return 0;
}

const char *resources_export_format(const char *file) {
    static const struct {
        const char *extension, *format;
    } formats[] = {{".c", "c"}, {".h", "c"}, {".py", "python"}, {".m", "matlab"}, {0}};
    const char *extension = strrchr(file, '.');
    for (int i = 0; extension && formats[i].extension; i++)
        if (strcasecmp(extension, formats[i].extension) == 0)
            return formats[i].format;
    die(EXIT_USAGE, "the language of %s is not known; end its name in .c, .py or .m", file);
}

static int export(Call *call) {
    const char *format = option_text(call, "format"), *file = option_text(call, "output");
    if (!format)
        format = file && strcmp(file, "-") != 0 ? resources_export_format(file) : "c";
    daemon_download(call, PATH("/v1/jobs/{}/export?format={}", call->words[0], format), file,
                    false);
    return 0;
}

static int plot(Call *call) {
    json_t *resource;
    const char *path = daemon_locate(call, call->words[0], &resource);
    if (option_text(call, "views"))
        return render_reply(call, daemon_call(call, "GET", text_of("%s/plots", path), NULL));
    path = with_options(call, text_of("%s/plot.svg", path),
                        (const char *[]){"view", "columns", "width", NULL});
    daemon_download(call, path, option_text(call, "output"), false);
    return 0;
}

static int backup(Call *call) {
    if (strcmp(call->words[0], "-") == 0 && isatty(STDOUT_FILENO))
        die(EXIT_USAGE, "a backup is a database, not text; name a file for it");
    daemon_download(call, "/v1/backup", call->words[0], true);
    return 0;
}

static int workers(Call *call) {
    json_t *reply = daemon_call(call, "GET", "/v1/workers", NULL),
           *items = value_at(reply, "items");
    if (call->json)
        return render_reply(call, reply);
    if (json_array_size(items))
        render_table(items, NULL, 0);
    else
        fputs("No remote workers.\n", stderr);
    return 0;
}

static const Option upload_options[] = {{"name", "TEXT", "the file's name by default"}, {0}};
static const Option list_options[] = {
    {"status", "STATUS", "jobs: queued, running, succeeded, failed or cancelled"},
    {"type", "TYPE", "jobs of this type"},
    {"label", "TEXT", "jobs with this label"},
    {"parent", "JOB", "the runs of this sweep"},
    LIMIT_OPTION,
    {0},
};
static const Option download_options[] = {OUTPUT_OPTION, {0}};
static const Option export_options[] = {
    {"format", "FORMAT", "c, python or matlab; by default, as the file's name says"},
    OUTPUT_OPTION,
    {0},
};
static const Option plot_options[] = {{"view", "VIEW", "which plot, where there are several"},
                                      {"views", NULL, "list those instead"},
                                      {"columns", "A,B", "of a data set"},
                                      {"width", "PIXELS", "of the picture"},
                                      OUTPUT_OPTION,
                                      {0}};

const Command resource_commands[] = {
    {"upload", "FILE", "Store a CSV, JSON or .npy table, and print its id", 1, 1, upload_options,
     "  ID=$(flyball upload heater.csv)\n"
     "  zcat log.csv.gz | flyball upload - --name log\n",
     upload},
    {"list", "[jobs|datasets|markets|learners]", "List what is stored, newest first", 0, 1,
     list_options,
     "  flyball list --status running\n"
     "  flyball list datasets --json\n",
     list},
    {"show", "ID", "Print a job, data set, market or learner", 1, 1, NULL,
     "  flyball show $ID\n"
     "  flyball show $ID --json | jq .result.K\n",
     show},
    {"delete", "ID...", "Delete jobs, data sets, markets or learners", 1, ANY_NUMBER, NULL,
     "  flyball delete $ID\n", delete_each},
    {"download", "ID", "Write a data set, or the one that a job made, as CSV", 1, 1,
     download_options, "  flyball download $ID -o simulated.csv\n", download},
    {"export", "JOB", "Write a controller or policy as a program", 1, 1, export_options,
     "  flyball export $ID -o controller.c\n"
     "  flyball export $ID --format python\n",
     export},
    {"plot", "ID", "Draw a job, data set or market as SVG", 1, 1, plot_options,
     "  flyball plot $ID -o fit.svg\n"
     "  flyball plot $ID --view poles -o poles.svg\n",
     plot},
    {"backup", "FILE", "Copy the daemon's database while it runs", 1, 1, NULL,
     "  flyball backup flyball-$(date +%F).db\n", backup},
    {"workers", "", "List the remote workers", 0, 0, NULL, "  flyball workers\n", workers},
    {0},
};
