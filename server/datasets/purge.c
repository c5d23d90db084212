#include "server/datasets/purge.h"

#include "server/stamp.h"

#include <stdlib.h>

enum { CHUNKS_PER_WRITE = 8, COUNTED_AS_BYTES = 1 << 20 };

typedef struct {
    Write write;
    Store *store;
    Id dataset;
    int removed;
} Purge;

static void remove_some(Context *cx, Db *db, void *argument) {
    Purge *purge = argument;
    purge->removed = db_run(cx, db,
                            SQL("DELETE FROM dataset_chunks WHERE id IN"
                                " (SELECT id FROM dataset_chunks WHERE dataset = ?1 LIMIT ?2)"
                                " AND NOT EXISTS (SELECT 1 FROM datasets WHERE id = ?1)",
                                sql_text(purge->dataset.text), sql_int(CHUNKS_PER_WRITE)));
}

static void go_on_or_end(Write *write) {
    Purge *purge = write->argument;
    if (!write->failed && purge->removed == CHUNKS_PER_WRITE)
        store_submit(purge->store, write);
    else
        free(purge);
}

void purge_chunks(Store *store, const char *dataset) {
    Purge *purge = malloc(sizeof *purge);
    if (!purge)
        return; // the next start finds the chunks
    *purge = (Purge){{remove_some, purge, COUNTED_AS_BYTES, go_on_or_end, .persistent = true},
                     store,
                     id_from(dataset)};
    store_submit(store, &purge->write);
}
