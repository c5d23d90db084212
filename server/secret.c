#include "server/secret.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <string.h>

char *secret_from_file(Context *cx, const char *path) {
    gnutls_datum_t contents;
    if (gnutls_load_file(path, &contents) != GNUTLS_E_SUCCESS)
        fail(cx, ERROR_INVALID, "Cannot read %s: %s.", path, strerror(errno));
    context_defer(cx, gnutls_free, contents.data);
    return (char *)contents.data;
}

char *secret_from_environment(Context *cx, const char *name) {
    const char *value = getenv(name);
    char *copy = value && *value ? arena_printf(cx, "%s", value) : NULL;
    unsetenv(name);
    return copy;
}
