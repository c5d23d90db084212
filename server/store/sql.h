// Statements on one SQLite connection. Values are always bound, never spliced into the text.
#pragma once

#include "api/json.h"

#include <math.h>
#include <string.h>

#define ERROR_STORAGE "storage_failure"
#define ERROR_STORAGE_FULL "storage_full"

typedef struct Db Db;

typedef enum { SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_TEXT, SQL_BLOB } SqlType;

// A null read from a row has `integer` 0, `real` NaN and `text` NULL. Text and blobs end in a NUL.
typedef struct {
    SqlType type;
    int64_t integer;
    double real;
    const char *text;
    size_t size;
} SqlValue;

static inline SqlValue sql_int(int64_t value) {
    return (SqlValue){SQL_INTEGER, .integer = value};
}

// NaN is stored as null.
static inline SqlValue sql_real(double value) {
    return (SqlValue){SQL_REAL, .real = value};
}

// NULL is stored as null.
static inline SqlValue sql_text(const char *text) {
    return (SqlValue){text ? SQL_TEXT : SQL_NULL, .text = text, .size = text ? strlen(text) : 0};
}

static inline SqlValue sql_blob(Bytes bytes) {
    return (SqlValue){SQL_BLOB, .text = bytes.size ? bytes.data : "", .size = bytes.size};
}

static inline Bytes sql_bytes(SqlValue value) {
    return (Bytes){value.text, value.size};
}

typedef struct {
    const char *text; // a literal: its address keys the cache of prepared statements
    SqlValue values[12];
} Sql;

// SQL("SELECT name FROM datasets WHERE id = ?", sql_text(id))
#define SQL(...) SQL_WITH_VALUES(__VA_ARGS__, {0})
#define SQL_WITH_VALUES(text, ...) (&(const Sql){text, {__VA_ARGS__}})

// All the rows of a query, copied into the arena: rows.row[i][column].
typedef struct {
    int count;
    const SqlValue **row;
} Rows;

Rows db_select(Context *cx, Db *db, const Sql *sql);
// Returns how many rows it changed.
int db_run(Context *cx, Db *db, const Sql *sql);
// Several statements, with no values.
void db_script(Context *cx, Db *db, const char *script);
// Copies part of a blob without loading the rest.
void db_read_blob(Context *cx, Db *db, const char *table, const char *column, int64_t rowid,
                  size_t offset, size_t size, void *out);
// Replaces `copy` with all that `db` sees.
void db_copy(Context *cx, Db *db, Db *copy);
bool db_in_transaction(Db *db);

Db *db_open(Context *cx, const char *path, bool writable);
void db_close(Db *db);
