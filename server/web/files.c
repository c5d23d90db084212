#include "server/web/files.h"

#include <string.h>

static const struct {
    const char *name;
    Bytes bytes;
} files[] = {
#include "page.inc"
};

// Nothing runs or loads but these files, and no script can turn a text into markup. Plots are
// fetched with the token, and so shown from blobs.
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'";

static const char *media_type_of(const char *name) {
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(strrchr(name, '.'), types[i][0]) == 0)
            return types[i][1];
    return "application/octet-stream";
}

void files_serve(Request *request) {
    const char *name = request->path_values[0] ? request->path_values[0] : "index.html";
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i].name, name) == 0) {
            reply_header(request, "Content-Security-Policy", policy);
            reply_header(request, "Cache-Control", "no-cache");
            reply_bytes(request, 200, media_type_of(name), files[i].bytes);
            return;
        }
    fail(request->cx, ERROR_NOT_FOUND, "The web page has no such file.");
}
