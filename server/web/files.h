// The web page's files, which are built into the daemon from server/web/page.
#pragma once

#include "server/http/request.h"

// Answers with the file that the path names, or else with the page itself.
void files_serve(Request *request);
