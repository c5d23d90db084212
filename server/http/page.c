#include "server/http/page.h"

SqlValue page_before(const Request *request) {
    Params query = request->query;
    return sql_int(param_int64_or(query, "after", INT64_MAX));
}

// One more than was asked for, to learn whether another page follows.
SqlValue page_limit(const Request *request) {
    return sql_int(param_int(request->query, "limit") + 1);
}

void reply_page(Request *request, Rows rows, json_t *(*describe)(Request *, const SqlValue *row)) {
    int count = MIN(rows.count, param_int(request->query, "limit"));
    json_t *items = json_array();
    for (int i = 0; i < count; i++)
        json_array_append(items, describe(request, rows.row[i]));
    json_t *next = rows.count > count ? json_integer(rows.row[count - 1][0].integer) : json_null();
    reply_json(request, 200, JSON_OF({"items", items}, {"next", next}));
}
