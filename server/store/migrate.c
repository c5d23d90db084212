// `user_version` counts the migrations applied. All that are due commit together.
#include "server/store/migrate.h"

#include "server/log.h"

enum { APPLICATION_ID = 0x466c7962 }; // "Flyb"

static const char *const migrations[] = {
#include "migrations.inc"
};

void migrate(Context *cx, Db *db, const char *path) {
    const SqlValue *header = db_select(cx, db,
                                       SQL("SELECT application_id, user_version,"
                                           " (SELECT count(*) FROM sqlite_schema)"
                                           " FROM pragma_application_id, pragma_user_version"))
                                 .row[0];
    int version = (int)header[1].integer, latest = (int)COUNT_OF(migrations);
    if (version < 0 || (header[0].integer != APPLICATION_ID && header[2].integer > 0))
        fail(cx, ERROR_STORAGE, "%s is another program's database. Choose another --db.", path);
    if (version > latest)
        fail(cx, ERROR_STORAGE,
             "%s is from a newer release (schema %d; this one knows %d). Upgrade Flyball.", path,
             version, latest);

    // Debian's default zeroes freed pages, which would write a deleted data set out again.
    db_script(cx, db,
              "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
              "PRAGMA secure_delete = FAST; PRAGMA wal_autocheckpoint = 512;"
              "PRAGMA journal_size_limit = 67108864");
    if (version == latest)
        return;
    db_script(cx, db, "BEGIN IMMEDIATE");
    for (int next = version; next < latest; next++)
        db_script(cx, db, migrations[next]);
    db_script(cx, db,
              arena_printf(cx, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                           APPLICATION_ID, latest));
    if (version > 0)
        log_line("info", "migrated %s from schema %d to %d", path, version, latest);
}
