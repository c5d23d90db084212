// Reading and deleting. Writing is in dataset_writer.c.
#include "server/datasets/datasets.h"

#include "api/params.h"
#include "server/datasets/purge.h"
#include "server/jobs/records.h"

void dataset_fail_missing(Context *cx, const char *id) {
    fail(cx, ERROR_NOT_FOUND, "There is no data set \"%.80s\". GET /v1/datasets lists them.", id);
}

Dataset dataset_open(Context *cx, Store *store, const char *id) {
    Rows found = store_select(
        cx, store, SQL("SELECT id, description, labels FROM datasets WHERE id = ?", sql_text(id)));
    if (found.count == 0)
        dataset_fail_missing(cx, id);
    const SqlValue *row = found.row[0];
    json_t *description = json_parse(cx, sql_bytes(row[1]));
    if (row[2].text)
        JSON_ADD(description, {"labels", json_parse(cx, sql_bytes(row[2]))});
    Params described = {cx, NULL, description, ""};
    Dataset dataset = {row[0].text, param_int64(described, "rows"), .description = description};
    dataset.names = param_texts(described, "columns", &dataset.columns);
    return dataset;
}

typedef struct {
    const char *id;
    int64_t first;
    Matrix rows;
} Span;

static void read_span(Context *cx, Db *db, void *argument) {
    const Span *span = argument;
    int64_t next = span->first, end = next + span->rows.rows;
    size_t row_bytes = (size_t)span->rows.cols * sizeof(double);
    Rows chunks = db_select(cx, db,
                            SQL("SELECT id, first_row, row_count FROM dataset_chunks"
                                " WHERE dataset = ?1 AND first_row < ?3 AND first_row >="
                                "  (SELECT max(first_row) FROM dataset_chunks"
                                "   WHERE dataset = ?1 AND first_row <= ?2)"
                                " ORDER BY first_row",
                                sql_text(span->id), sql_int(next), sql_int(end)));
    for (int i = 0; i < chunks.count; i++) {
        const SqlValue *chunk = chunks.row[i];
        int64_t skipped = next - chunk[1].integer;
        int64_t count = MIN(chunk[2].integer - skipped, end - next);
        if (skipped < 0 || count < 0)
            break;
        db_read_blob(cx, db, "dataset_chunks", "numbers", chunk[0].integer,
                     (size_t)skipped * row_bytes, (size_t)count * row_bytes,
                     mat_row(span->rows, (int)(next - span->first)));
        next += count;
    }
    if (next < end)
        fail(cx, ERROR_CONFLICT, "Data set %s was deleted while it was being read.", span->id);
}

void dataset_read(Context *cx, Store *store, const Dataset *dataset, int64_t first, Matrix rows) {
    if (first < 0 || first + rows.rows > dataset->rows || rows.cols != dataset->columns)
        fail(cx, ERROR_INTERNAL, "A read went outside data set %s.", dataset->id);
    ArenaMark mark = arena_mark(cx);
    store_read(cx, store, read_span, &(Span){dataset->id, first, rows});
    arena_release(cx, mark);
}

static void unpublish(Context *cx, Db *db, void *id) {
    records_require_unpinned(cx, db, id);
    if (db_run(cx, db, SQL("DELETE FROM datasets WHERE id = ?", sql_text(id))) == 0)
        dataset_fail_missing(cx, id);
}

void dataset_delete(Context *cx, Store *store, const char *id) {
    store_write(cx, store, unpublish, (void *)id);
    purge_chunks(store, id);
}

void datasets_remove_orphans(Context *cx, Store *store) {
    Rows orphans = store_select(
        cx, store,
        SQL("SELECT DISTINCT dataset FROM dataset_chunks EXCEPT SELECT id FROM datasets"));
    for (int i = 0; i < orphans.count; i++)
        purge_chunks(store, orphans.row[i][0].text);
}
