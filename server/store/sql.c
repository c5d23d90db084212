#include "server/store/sql.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>

enum { CACHED_STATEMENTS = 128, BUSY_MILLISECONDS = 10000 };

struct Db {
    sqlite3 *handle;
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } cache[CACHED_STATEMENTS];
    size_t prepared; // ever; the oldest entry makes way for the next
};

static _Noreturn void fail_in_sqlite(Context *cx, sqlite3 *handle) {
    // sqlite3_system_errno is not set when a commit fails, so this reads the thread's own.
    int code = sqlite3_errcode(handle), cause = code == SQLITE_IOERR ? errno : 0;
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        fail(cx, ERROR_STORAGE_FULL, "The disk is full. Free some space, then try again.");
    if (code == SQLITE_NOMEM)
        fail(cx, ERROR_MEMORY, "The machine is out of memory. Try again.");
    if (code == SQLITE_TOOBIG)
        fail(cx, ERROR_TOO_LARGE, "A stored value is limited to 1 GB. Ask for less.");
    fail(cx, ERROR_STORAGE, "The database failed: %s.", sqlite3_errmsg(handle));
}

static void require_ok(Context *cx, Db *db, int status) {
    if (status != SQLITE_OK)
        fail_in_sqlite(cx, db->handle);
}

static void configure(Context *cx, void *argument) {
    Db *db = argument;
    if (!db->handle || sqlite3_errcode(db->handle) != SQLITE_OK)
        fail_in_sqlite(cx, db->handle);
    sqlite3_busy_timeout(db->handle, BUSY_MILLISECONDS);
    db_script(cx, db, "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY");
}

Db *db_open(Context *cx, const char *path, bool writable) {
    Db *db = heap_require(cx, calloc(1, sizeof *db));
    int mode = writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    sqlite3_open_v2(path, &db->handle, mode | SQLITE_OPEN_NOMUTEX, NULL);
    if (!context_try(cx, configure, db)) {
        db_close(db);
        fail_with(cx, &cx->error);
    }
    return db;
}

void db_close(Db *db) {
    if (!db)
        return;
    for (int i = 0; i < CACHED_STATEMENTS; i++)
        sqlite3_finalize(db->cache[i].statement);
    sqlite3_close(db->handle);
    free(db);
}

bool db_in_transaction(Db *db) {
    return !sqlite3_get_autocommit(db->handle);
}

void db_script(Context *cx, Db *db, const char *script) {
    require_ok(cx, db, sqlite3_exec(db->handle, script, NULL, NULL, NULL));
}

static sqlite3_stmt *prepared(Context *cx, Db *db, const char *text) {
    for (size_t i = 0; i < MIN(db->prepared, CACHED_STATEMENTS); i++)
        if (db->cache[i].text == text)
            return db->cache[i].statement;
    sqlite3_stmt *statement;
    require_ok(
        cx, db,
        sqlite3_prepare_v3(db->handle, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    size_t slot = db->prepared++ % CACHED_STATEMENTS;
    sqlite3_finalize(db->cache[slot].statement);
    db->cache[slot].text = text;
    return db->cache[slot].statement = statement;
}

static int bind(sqlite3_stmt *statement, int index, const SqlValue *value) {
    switch (value->type) {
    case SQL_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQL_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case SQL_TEXT:
        return sqlite3_bind_text64(statement, index, value->text, value->size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case SQL_BLOB:
        return sqlite3_bind_blob64(statement, index, value->text, value->size, SQLITE_STATIC);
    case SQL_NULL:
        break;
    }
    return sqlite3_bind_null(statement, index);
}

static SqlValue read_cell(Context *cx, sqlite3_stmt *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return (SqlValue){SQL_NULL, .real = NAN};
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return (SqlValue){type == SQLITE_INTEGER ? SQL_INTEGER : SQL_REAL,
                          sqlite3_column_int64(statement, column),
                          sqlite3_column_double(statement, column)};
    const void *bytes = sqlite3_column_blob(statement, column);
    size_t size = (size_t)sqlite3_column_bytes(statement, column);
    if (!bytes && size > 0)
        fail_in_sqlite(cx, NULL);
    char *copy = arena_reserve(cx, size + 1, 1);
    memcpy(copy, bytes ? bytes : "", size);
    copy[size] = '\0';
    return (SqlValue){type == SQLITE_TEXT ? SQL_TEXT : SQL_BLOB, .text = copy, .size = size};
}

typedef struct {
    Db *db;
    sqlite3_stmt *statement;
    const Sql *sql;
    Rows rows;
} Query;

static void step_through(Context *cx, void *argument) {
    Query *query = argument;
    sqlite3_stmt *statement = query->statement;
    for (int i = 0; i < sqlite3_bind_parameter_count(statement); i++)
        require_ok(cx, query->db, bind(statement, i + 1, &query->sql->values[i]));
    Rows *rows = &query->rows;
    int columns = sqlite3_column_count(statement), capacity = 0, status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        if (rows->count == capacity) {
            capacity = 2 * capacity + 4;
            const SqlValue **larger = NEW_ARRAY(cx, const SqlValue *, capacity);
            for (int i = 0; i < rows->count; i++)
                larger[i] = rows->row[i];
            rows->row = larger;
        }
        SqlValue *row = NEW_ARRAY(cx, SqlValue, columns);
        for (int column = 0; column < columns; column++)
            row[column] = read_cell(cx, statement, column);
        rows->row[rows->count++] = row;
    }
    if (status != SQLITE_DONE)
        fail_in_sqlite(cx, query->db->handle);
}

Rows db_select(Context *cx, Db *db, const Sql *sql) {
    Query query = {db, prepared(cx, db, sql->text), sql};
    bool done = context_try(cx, step_through, &query);
    sqlite3_reset(query.statement);
    if (!done)
        fail_with(cx, &cx->error);
    return query.rows;
}

int db_run(Context *cx, Db *db, const Sql *sql) {
    db_select(cx, db, sql);
    return sqlite3_changes(db->handle);
}

void db_read_blob(Context *cx, Db *db, const char *table, const char *column, int64_t rowid,
                  size_t offset, size_t size, void *out) {
    sqlite3_blob *blob;
    require_ok(cx, db, sqlite3_blob_open(db->handle, "main", table, column, rowid, 0, &blob));
    int status = sqlite3_blob_read(blob, out, (int)size, (int)offset);
    sqlite3_blob_close(blob);
    if (status != SQLITE_OK)
        fail(cx, ERROR_STORAGE, "The database failed: %s.", sqlite3_errstr(status));
}

// In one step, since each write between two would restart the copy.
void db_copy(Context *cx, Db *db, Db *copy) {
    sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", db->handle, "main");
    if (!backup)
        fail_in_sqlite(cx, copy->handle);
    int status = sqlite3_backup_step(backup, -1);
    require_ok(cx, copy, sqlite3_backup_finish(backup));
    if (status != SQLITE_DONE) // finishing need not report that the database was busy
        fail(cx, ERROR_STORAGE, "The copy is not whole: %s. Try again.", sqlite3_errstr(status));
}
