// The jobs' interface to storage (api/host.h), over HTTP.
#pragma once

#include "server/worker/link.h"

typedef struct {
    Host host; // first, so that its functions can find the rest
    Link *link;
    const char *attempt_path;
    struct RemoteDataset *created;
    int created_count;
} RemoteHost;

RemoteHost remote_host(Link *link, const char *attempt_path);
// Calls the attempt's path plus `suffix`. If the attempt has been revoked, the job is cancelled.
Bytes remote_host_call(Context *cx, const RemoteHost *host, const char *method, const char *suffix,
                       Bytes body);
