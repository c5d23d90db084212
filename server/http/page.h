// Paging through a table by its `position` column, newest first.
#pragma once

#include "server/http/request.h"
#include "server/store/store.h"

// The values for "... WHERE position < ? ORDER BY position DESC LIMIT ?".
SqlValue page_before(const Request *request);
SqlValue page_limit(const Request *request);
// `rows` come from that query, with `position` as their first column.
void reply_page(Request *request, Rows rows, json_t *(*describe)(Request *, const SqlValue *row));
