// Brings a database to this release's schema, with the files of migrations/.
#pragma once

#include "server/store/sql.h"

// Refuses, untouched, a file of another program or of a newer release.
void migrate(Context *cx, Db *db, const char *path);
