// The SQL of live resources.
#include "server/live/journal.h"

enum { PART_BYTES = 512 << 10 };

Entry journal_entry(const SqlValue *row) {
    return (Entry){row[0].integer,           id_from(row[1].text), row[2].text,   row[3].text,
                   (uint64_t)row[4].integer, row[5].real,          row[6].integer};
}

typedef struct {
    const char *id;
    Stored *stored;
    bool found;
} Loading;

static void load(Context *cx, Db *db, void *argument) {
    Loading *loading = argument;
    Rows rows = db_select(cx, db,
                          SQL("SELECT " ENTRY_COLUMNS ", snapshot FROM live_resources WHERE id = ?",
                              sql_text(loading->id)));
    if (rows.count == 0)
        return;
    SqlValue position = rows.row[0][0], snapshot = rows.row[0][7];
    Rows parts = db_select(cx, db,
                           SQL("SELECT bytes FROM live_snapshots "
                               "WHERE resource = ? AND sequence = ? ORDER BY part",
                               position, snapshot));
    Text state = {.cx = cx};
    text_reserve(&state, parts.count > 1 ? (size_t)parts.count * parts.row[0][0].size : 0);
    for (int part = 0; part < parts.count; part++)
        text_append(&state, parts.row[part][0].text, parts.row[part][0].size);
    Rows events = db_select(cx, db,
                            SQL("SELECT bytes FROM live_events "
                                "WHERE resource = ? AND sequence > ? ORDER BY sequence",
                                position, snapshot));
    *loading->stored = (Stored){journal_entry(rows.row[0]), {state.data, state.size}, events};
    loading->found = true;
}

bool journal_load(Context *cx, Store *store, const char *id, Stored *stored) {
    Loading loading = {id, stored};
    store_read(cx, store, load, &loading);
    return loading.found;
}

Bytes journal_read_record(Context *cx, Store *store, int64_t position, RecordKey key) {
    Rows rows = store_select(cx, store,
                             SQL("SELECT bytes FROM live_records "
                                 "WHERE resource = ? AND kind = ? AND number = ? AND part = ?",
                                 sql_int(position), sql_int(key.kind), sql_int(key.number),
                                 sql_int(key.part)));
    return rows.count ? sql_bytes(rows.row[0][0]) : (Bytes){0};
}

int64_t journal_create(Context *cx, Db *db, const Entry *entry) {
    Rows made =
        db_select(cx, db,
                  SQL("INSERT INTO live_resources (id, type, label, seed, created) "
                      "VALUES (?, ?, ?, ?, ?) RETURNING position",
                      sql_text(entry->id.text), sql_text(entry->type), sql_text(entry->label),
                      sql_int((int64_t)entry->seed), sql_real(entry->created)));
    return made.row[0][0].integer;
}

void journal_advance(Context *cx, Db *db, int64_t position, int64_t from, int64_t to) {
    SqlValue resource = sql_int(position), last = sql_int(from);
    int found =
        to != from
            ? db_run(
                  cx, db,
                  SQL("UPDATE live_resources SET sequence = ? WHERE position = ? AND sequence = ?",
                      sql_int(to), resource, last))
            : db_select(cx, db,
                        SQL("SELECT 1 FROM live_resources WHERE position = ? AND sequence = ?",
                            resource, last))
                  .count;
    if (!found)
        fail(cx, ERROR_STORAGE,
             "An earlier call could not be stored, so this one had no effect. Try again.");
}

void journal_add_event(Context *cx, Db *db, int64_t position, int64_t sequence, Bytes event) {
    db_run(cx, db,
           SQL("INSERT INTO live_events VALUES (?, ?, ?)", sql_int(position), sql_int(sequence),
               sql_blob(event)));
}

void journal_write_record(Context *cx, Db *db, int64_t position, RecordKey key, Bytes value) {
    db_run(cx, db,
           SQL("INSERT INTO live_records VALUES (?, ?, ?, ?, ?) "
               "ON CONFLICT DO UPDATE SET bytes = excluded.bytes",
               sql_int(position), sql_int(key.kind), sql_int(key.number), sql_int(key.part),
               sql_blob(value)));
}

typedef struct {
    SqlValue position, sequence;
    Bytes state;
    size_t written;
} Snapshot;

// The last part also makes the snapshot current. A deleted resource takes no more parts.
static void write_part(Context *cx, Db *db, void *argument) {
    Snapshot *snapshot = argument;
    SqlValue position = snapshot->position, sequence = snapshot->sequence;
    Bytes part = {(const char *)snapshot->state.data + snapshot->written,
                  MIN(snapshot->state.size - snapshot->written, PART_BYTES)};
    db_run(cx, db,
           SQL("INSERT INTO live_snapshots SELECT position, ?, ?, ? FROM live_resources "
               "WHERE position = ? AND id IS NOT NULL",
               sequence, sql_int((int64_t)(snapshot->written / PART_BYTES)), sql_blob(part),
               position));
    snapshot->written += part.size;
    if (snapshot->written < snapshot->state.size)
        return;
    db_run(cx, db,
           SQL("UPDATE live_resources SET snapshot = max(snapshot, ?) WHERE position = ?", sequence,
               position));
    db_run(
        cx, db,
        SQL("DELETE FROM live_snapshots WHERE resource = ? AND sequence < ?", position, sequence));
    db_run(cx, db,
           SQL("DELETE FROM live_events WHERE resource = ? AND sequence <= ?", position, sequence));
}

void journal_write_snapshot(Context *cx, Db *db, int64_t position, int64_t sequence, Bytes state) {
    Snapshot snapshot = {sql_int(position), sql_int(sequence), state};
    while (snapshot.written < state.size)
        write_part(cx, db, &snapshot);
}

static void write_in_bulk(Context *cx, Store *store, StoreBody *apply, void *argument) {
    Write write = {apply, argument, .bulk_bytes = PART_BYTES};
    store_submit(store, &write);
    if (!store_wait(&write))
        fail_with(cx, &write.error);
}

void journal_stream_snapshot(Context *cx, Store *store, int64_t position, int64_t sequence,
                             Bytes state) {
    Snapshot snapshot = {sql_int(position), sql_int(sequence), state};
    while (snapshot.written < state.size)
        write_in_bulk(cx, store, write_part, &snapshot);
}

bool journal_delete(Context *cx, Store *store, const char *id, bool market) {
    return store_run(cx, store,
                     SQL("UPDATE live_resources SET id = NULL WHERE id = ? AND (type = ?) = ?",
                         sql_text(id), sql_text(market_type.name), sql_int(market)));
}

#define PURGE_SOME(table, limit)                                                                   \
    SQL("DELETE FROM " table " WHERE rowid IN (SELECT rowid FROM " table " WHERE resource IN "     \
        "(SELECT position FROM live_resources WHERE id IS NULL) LIMIT " #limit ")")

static void purge_some(Context *cx, Db *db, void *finished) {
    int removed = db_run(cx, db, PURGE_SOME("live_snapshots", 16)) +
                  db_run(cx, db, PURGE_SOME("live_events", 1000)) +
                  db_run(cx, db, PURGE_SOME("live_records", 1000));
    if (removed == 0)
        db_run(cx, db, SQL("DELETE FROM live_resources WHERE id IS NULL"));
    *(bool *)finished = removed == 0;
}

void journal_purge(Context *cx, Store *store) {
    bool finished =
        store_select(cx, store, SQL("SELECT 1 FROM live_resources WHERE id IS NULL")).count == 0;
    while (!finished) {
        context_poll(cx);
        write_in_bulk(cx, store, purge_some, &finished);
    }
}
