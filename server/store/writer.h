// The store's writer thread. Only the store uses this; its contract is in store.h.
#pragma once

#include "server/store/store.h"

typedef struct Writer Writer;

// Stops when `cx` closes, once its queue is empty.
Writer *writer_start(Context *cx, Db *db);
void writer_submit(Writer *writer, Write *write);
void writer_stop_retrying(Writer *writer);
