// The jobs' interface to storage (api/host.h), on the database.
#pragma once

#include "api/host.h"
#include "server/store/store.h"

typedef struct {
    Host host; // first, so that its functions can find the rest
    Store *store;
    const char *job; // NULL for work that is not stored, which can only read
    struct CreatedDataset *created;
} StoreHost;

StoreHost store_host(Store *store, const char *job);
// The data sets that the job wrote: finish them when it returns, and publish them with its result.
void store_host_finish(Context *cx, const StoreHost *host);
void store_host_publish(Context *cx, Db *db, const StoreHost *host);
