// GET /v1/backup: a consistent copy of the database, taken while it is in use.
#pragma once

#include "server/http/request.h"

void backup_download(Request *request);
