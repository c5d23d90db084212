// Where webhooks may go: host names, addresses and ranges that the operator listed.
//
// A URL must name a listed host, or an address in a listed range. The address that is really
// connected to must then be public or in a listed range, so a listed name cannot be pointed at the
// inside of the network.
#pragma once

#include "engine/core/context.h"

#include <sys/socket.h>

typedef struct Allowlist Allowlist;

// `list` is separated by commas, as in "hooks.example.com,10.1.0.0/16".
Allowlist *allowlist_parse(Context *cx, const char *list);
// NULL if the URL is allowed; otherwise why not.
const char *allowlist_refusal(const Allowlist *allowlist, const char *url);
bool allowlist_admits_address(const Allowlist *allowlist, const struct sockaddr *address);
