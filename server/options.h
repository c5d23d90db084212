// The daemon's command line.
#pragma once

#include "engine/core/context.h"

typedef struct {
    const char *listen;
    const char *db;
    const char *token_file, *tls_certificate, *tls_key;
    const char *webhook_hosts, *webhook_secret_file;
    const char *nats, *server; // URLs, which may hold credentials: never show them
    bool worker;
    int lease_seconds;
    int workers;
    int max_queued;
    int max_connections;
    int idle_seconds;
    int job_memory_mb, total_memory_mb;
    int max_upload_mb;
    int max_job_seconds; // 0 for no limit
    int keep_days;       // 0 for ever
} Options;

// Exits after --help or --version, and with status 2 on a mistake.
Options options_parse(int argc, char **argv);
// A job's timeout, within --max-job-seconds. 0 is none.
double options_timeout(const Options *options, double asked);
