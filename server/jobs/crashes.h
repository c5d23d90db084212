// Telling a job that crashes the daemon from one that was only running when it was killed.
//
// A fatal signal raised by a job's own thread leaves the job's id in a file beside the database.
// The next start counts it against the job, and a checkpoint clears the count.
#pragma once

#include "server/store/store.h"

// Counts what the last run left, fails the jobs that have now crashed twice, and starts watching.
void crashes_watch(Context *cx, Store *store, const char *db_path);
