// Calls to the daemon that either succeed or end the program with its message.
#pragma once

#include "clients/cli/command.h"

#define PATH(...) ((const char *)held(flyball_path(__VA_ARGS__)))

extern const char *const daemon_collections[]; // NULL-terminated

// Holds and returns what a library call returned, or dies with its error.
json_t *daemon_checked(const Call *call, json_t *reply);
json_t *daemon_call(const Call *call, const char *method, const char *path, const json_t *body);
// The last reply as the daemon wrote it, with its shortest numbers.
const char *daemon_reply_text(const Call *call);
// Finds out whether `id` is a job, a data set, a market or a learner. Returns its path.
const char *daemon_locate(const Call *call, const char *id, json_t **resource);

// "-" is standard input. `name` may be NULL.
json_t *daemon_upload(const Call *call, const char *file, const char *name);
// To standard output if `file` is NULL or "-". A file is only replaced once all has arrived.
void daemon_download(const Call *call, const char *path, const char *file, bool is_private);
