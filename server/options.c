#include "server/options.h"

#include "engine/core/pool.h"
#include "server/machine.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

// A flag with bounds holds an int, and one without holds text. One that takes no value is a bool.
typedef struct {
    const char *name, *placeholder, *help;
    size_t offset;
    int min, max;
} Flag;

#define OPTION(member) offsetof(Options, member)

static const Flag flags[] = {
    {"listen", "HOST:PORT", "where to serve; port 0 picks a free one", OPTION(listen)},
    {"db", "FILE", "the database, created if it is missing", OPTION(db)},
    {"workers", "N", "cores for jobs", OPTION(workers), 1, POOL_MAX_WORKERS},
    {"token-file", "FILE", "tokens, one a line; \"read-only\" may follow", OPTION(token_file)},
    {"tls-cert", "FILE", "serve HTTPS with this PEM certificate chain", OPTION(tls_certificate)},
    {"tls-key", "FILE", "its PEM key", OPTION(tls_key)},
    {"webhook-hosts", "LIST", "hosts and address ranges that webhooks may call",
     OPTION(webhook_hosts)},
    {"webhook-secret-file", "FILE", "the secret that signs webhooks", OPTION(webhook_secret_file)},
    {"keep-days", "N", "delete jobs this long after they end; 0 never", OPTION(keep_days), 0,
     36500},
    {"max-queued", "N", "unfinished jobs", OPTION(max_queued), 1, 1000000},
    {"max-connections", "N", "open connections", OPTION(max_connections), 1, 1000000},
    {"idle-seconds", "S", "how long a client may stall", OPTION(idle_seconds), 1, 86400},
    {"job-memory", "MB", "memory for one job", OPTION(job_memory_mb), 64, INT_MAX},
    {"total-memory", "MB", "memory for all running jobs; others wait", OPTION(total_memory_mb), 64,
     INT_MAX},
    {"max-upload", "MB", "size of one data set", OPTION(max_upload_mb), 1, INT_MAX},
    {"max-job-seconds", "S", "run time of one job; 0 for no limit", OPTION(max_job_seconds), 0,
     INT_MAX},
    {"nats", "URL", "leave long jobs to workers, through this NATS broker", OPTION(nats)},
    {"lease-seconds", "S", "how long a silent worker keeps its jobs", OPTION(lease_seconds), 1,
     3600},
    {"worker", "", "be a worker; needs --nats and --server", OPTION(worker)},
    {"server", "URL", "the daemon that this worker works for", OPTION(server)},
};

static Options defaults(void) {
    uint64_t memory_mb = machine_memory_bytes() >> 20;
    return (Options){
        .listen = "127.0.0.1:8080",
        .db = "flyball.db",
        .workers = MIN(machine_cores(), POOL_MAX_WORKERS),
        .max_queued = 20000,
        .max_connections = (int)MIN(4 * memory_mb, 10000), // their buffers take an eighth at most
        .idle_seconds = 60,
        .job_memory_mb = (int)MIN(memory_mb / 4, 4096),
        .total_memory_mb = (int)(memory_mb / 2),
        .max_upload_mb = 16384,
        .lease_seconds = 30,
    };
}

static void *value_of(Options *options, const Flag *flag) {
    return (char *)options + flag->offset;
}

static void print_help(void) {
    Options usual = defaults();
    puts("Usage: flyballd [OPTION]...\n"
         "Serves Flyball's REST API: identification, control, random search and matching.\n");
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        int width = printf("  --%s %s", flag->name, flag->placeholder);
        printf("%*s%s", MAX(30 - width, 2), "", flag->help);
        if (flag->max)
            printf(" (%d)", *(int *)value_of(&usual, flag));
        else if (*flag->placeholder && *(const char **)value_of(&usual, flag))
            printf(" (%s)", *(const char **)value_of(&usual, flag));
        putchar('\n');
    }
    puts("  --help                      print this\n"
         "  --version                   print the release\n\n"
         "Environment:\n"
         "  FLYBALL_TOKEN               a token; one is required unless HOST is loopback\n"
         "  FLYBALL_READ_TOKEN          a read-only token\n"
         "  FLYBALL_NATS_AUTH           USER:PASSWORD, or a token, for the broker\n"
         "  FLYBALL_WEBHOOK_SECRET      in place of --webhook-secret-file");
}

static void set_option(Options *options, const Flag *flag, const char *text) {
    if (!*flag->placeholder) {
        *(bool *)value_of(options, flag) = true;
        return;
    }
    if (!flag->max) {
        *(const char **)value_of(options, flag) = text;
        return;
    }
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < flag->min || number > flag->max) {
        fprintf(stderr, "flyballd: --%s takes a whole number from %d to %d, not \"%s\".\n",
                flag->name, flag->min, flag->max, text);
        exit(2);
    }
    *(int *)value_of(options, flag) = (int)number;
}

static Options checked(Options options) {
    if (options.worker ? options.nats && options.server : !options.server)
        return options;
    fputs("flyballd: a worker is started with --worker --nats URL --server URL.\n", stderr);
    exit(2);
}

double options_timeout(const Options *options, double asked) {
    double limit = options->max_job_seconds;
    return limit > 0 && (asked == 0 || asked > limit) ? limit : asked;
}

Options options_parse(int argc, char **argv) {
    enum { FIRST_FLAG = 256 };
    struct option known[COUNT_OF(flags) + 3] = {{"help", .val = 'h'}, {"version", .val = 'V'}};
    for (int i = 0; i < (int)COUNT_OF(flags); i++)
        known[2 + i] =
            (struct option){flags[i].name, *flags[i].placeholder ? required_argument : no_argument,
                            NULL, FIRST_FLAG + i};

    Options options = defaults();
    int found;
    while ((found = getopt_long(argc, argv, "h", known, NULL)) >= FIRST_FLAG)
        set_option(&options, &flags[found - FIRST_FLAG], optarg);
    if (found == -1 && optind == argc)
        return checked(options);
    if (found == 'h')
        print_help();
    else if (found == 'V')
        puts("flyballd " FLYBALL_VERSION);
    else
        fputs("flyballd takes only the options that --help lists.\n", stderr);
    exit(found == 'h' || found == 'V' ? 0 : 2);
}
