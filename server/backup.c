// The snapshot is copied to a nameless file beside the database and sent from there, so a slow
// client does not hold the snapshot open, and nothing is left behind whatever happens.
#include "server/backup.h"

#include "server/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 20 };

typedef struct {
    char *path;
    int file;
    Db *copy;
} Backup;

static void close_backup(void *argument) {
    Backup *backup = argument;
    db_close(backup->copy);
    close(backup->file);
}

static void open_copy(Context *cx, void *argument) {
    Backup *backup = argument;
    backup->copy = db_open(cx, backup->path, true);
    db_script(cx, backup->copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
}

static void copy_snapshot(Context *cx, Db *db, void *copy) {
    db_copy(cx, db, copy);
}

static void send_piece(Request *request) {
    const Backup *backup = request->state;
    char *piece = arena_reserve(request->cx, PIECE_BYTES, 1);
    ssize_t size = read(backup->file, piece, PIECE_BYTES);
    if (size < 0)
        fail(request->cx, ERROR_STORAGE, "Reading the backup failed: %s.", strerror(errno));
    reply_piece(request, (Bytes){piece, (size_t)size});
}

void backup_download(Request *request) {
    Context *cx = request->cx;
    Store *store = request->server->store;
    Backup *backup = request->state = NEW(cx, Backup);
    backup->path = arena_printf(cx, "%s-backup-XXXXXX", store_path(store));
    backup->file = mkostemp(backup->path, O_CLOEXEC);
    if (backup->file < 0)
        fail(cx, errno == ENOSPC ? ERROR_STORAGE_FULL : ERROR_STORAGE,
             "Cannot make a copy beside the database: %s.", strerror(errno));
    context_defer(cx, close_backup, backup);
    bool opened = context_try(cx, open_copy, backup);
    unlink(backup->path);
    if (!opened)
        fail_with(cx, &cx->error);
    store_read(cx, store, copy_snapshot, backup->copy);
    reply_header(request, "Content-Disposition", "attachment; filename=\"flyball.db\"");
    reply_stream(request, "application/vnd.sqlite3", send_piece);
}
