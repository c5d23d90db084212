// What the daemon and its workers agree on.
//
// The broker carries only ids. A worker that receives one claims the job over HTTP, under an
// attempt id that it draws, and everything that it writes goes to that attempt's path. Any call may
// be repeated. A 409 means that the attempt is not the job's current one, and nothing was changed.
#pragma once

#include "api/json.h"

#define WORK_PATH "/v1/work"

// The most rows of a data set that one call moves: raw little-endian doubles, row by row.
int protocol_rows_per_call(int columns);
// The error that a problem document describes.
Error protocol_error(const json_t *problem);
// A copy of a URL from the command line. Its credentials are struck from the original, which `ps`
// shows. Neither is ever logged.
const char *protocol_take_url(Context *cx, const char *argument);
