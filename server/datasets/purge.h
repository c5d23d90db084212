// Removing a data set's chunks, a few per commit, so that other writes are not held up.
#pragma once

#include "server/store/store.h"

// Returns at once. It runs after the bulk writes already queued, and spares a published data set.
void purge_chunks(Store *store, const char *dataset);
