#include "server/http/access.h"

#include "server/secret.h"

#include <arpa/inet.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <string.h>

enum { MAX_TOKENS = 256, MIN_TOKEN_LENGTH = 16 };

typedef enum { MAY_NOTHING, MAY_READ, MAY_ALL } Rights;

// Digests have one length, so comparing them gives away neither a token's length nor its prefix.
typedef struct {
    uint8_t bytes[SHA256_DIGEST_SIZE];
} Digest;

struct Access {
    const char *authority;
    int count;
    struct {
        Digest digest;
        Rights rights;
    } tokens[MAX_TOKENS];
};

static Digest digest_of(const char *token) {
    struct sha256_ctx hash;
    Digest digest;
    sha256_init(&hash);
    sha256_update(&hash, strlen(token), (const uint8_t *)token);
    sha256_digest(&hash, sizeof digest.bytes, digest.bytes);
    return digest;
}

static void add_token(Context *cx, Access *access, const char *token, Rights rights,
                      const char *from) {
    if (!token)
        return;
    bool printable = true;
    for (const char *letter = token; *letter; letter++)
        printable = printable && *letter > ' ' && *letter <= '~';
    if (!printable || strlen(token) < MIN_TOKEN_LENGTH || access->count == MAX_TOKENS)
        fail(cx, ERROR_INVALID,
             "%s: a token is %d or more ASCII characters with no spaces, and there may be %d. "
             "`openssl rand -hex 24` makes one.",
             from, MIN_TOKEN_LENGTH, MAX_TOKENS);
    access->tokens[access->count].digest = digest_of(token);
    access->tokens[access->count++].rights = rights;
}

static void add_tokens_from_file(Context *cx, Access *access, const char *path) {
    char *rest = secret_from_file(cx, path), *line;
    int before = access->count;
    for (int number = 1; (line = strsep(&rest, "\n")); number++) {
        const char *token = strtok_r(line, " \t\r", &line);
        if (!token || *token == '#')
            continue;
        const char *word = strtok_r(NULL, " \t\r", &line);
        const char *from = arena_printf(cx, "%s, line %d", path, number);
        if (word && (strcmp(word, "read-only") != 0 || strtok_r(NULL, " \t\r", &line)))
            fail(cx, ERROR_INVALID, "%s: only \"read-only\" may follow a token.", from);
        add_token(cx, access, token, word ? MAY_READ : MAY_ALL, from);
    }
    if (access->count == before)
        fail(cx, ERROR_INVALID, "%s holds no token.", path);
}

Access *access_new(Context *cx, const Options *options, const Listener *listener) {
    Access *access = NEW(cx, Access);
    access->authority = listener->authority;
    if (options->token_file)
        add_tokens_from_file(cx, access, options->token_file);
    add_token(cx, access, secret_from_environment(cx, "FLYBALL_TOKEN"), MAY_ALL, "FLYBALL_TOKEN");
    add_token(cx, access, secret_from_environment(cx, "FLYBALL_READ_TOKEN"), MAY_READ,
              "FLYBALL_READ_TOKEN");
    if (access->count == 0 && !listener->loopback)
        fail(
            cx, ERROR_INVALID,
            "%s can be reached from other machines, so it needs a token. Give --token-file, or set "
            "FLYBALL_TOKEN.",
            options->listen);
    return access;
}

static Rights rights_of(const Access *access, const char *authorization) {
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        return MAY_NOTHING;
    Digest offered = digest_of(authorization + 7 + strspn(authorization + 7, " "));
    Rights rights = MAY_NOTHING;
    for (int i = 0; i < access->count; i++)
        if (memeql_sec(&offered, &access->tokens[i].digest, sizeof offered))
            rights = MAX(rights, access->tokens[i].rights);
    return rights;
}

static void check_token(const Access *access, Request *request) {
    Rights rights = rights_of(access, request_header(request, "Authorization"));
    if (rights == MAY_NOTHING) {
        reply_header(request, "WWW-Authenticate", "Bearer");
        fail(request->cx, "unauthorized",
             "Send a valid token, as \"Authorization: Bearer TOKEN\".");
    }
    const Route *route = request->route;
    if (rights == MAY_READ && (route->privileged || strcmp(route->method, "GET") != 0))
        fail(request->cx, "forbidden", "This token is read-only.");
}

static bool names_this_machine(Context *cx, const Access *access, const char *authority) {
    size_t length = *authority == '[' ? strcspn(authority, "]") + 1 : strcspn(authority, ":");
    const char *host = arena_printf(cx, "%.*s", (int)length, authority);
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET) ||
           strcasecmp(authority, access->authority) == 0;
}

// A web page can reach loopback through the user's browser: directly, which Origin and
// Sec-Fetch-Site reveal, or by pointing its own name at this machine, which Host reveals.
static void check_not_from_a_web_page(const Access *access, Request *request) {
    const char *host = request_header(request, "Host"), *origin = request_header(request, "Origin");
    const char *site = request_header(request, "Sec-Fetch-Site");
    if (host && !names_this_machine(request->cx, access, host))
        fail(request->cx, "forbidden",
             "Without a token, this daemon answers only as localhost, not as \"%.100s\". Give it a "
             "token to serve under another name.",
             host);
    const char *origin_host = origin ? strstr(origin, "://") : NULL;
    bool foreign = (origin && !(origin_host && host && strcasecmp(origin_host + 3, host) == 0)) ||
                   (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0);
    if (foreign && !request->route->public)
        fail(request->cx, "forbidden",
             "Without a token, other web pages may not call this daemon.");
}

void access_check(const Access *access, Request *request) {
    if (access->count == 0)
        check_not_from_a_web_page(access, request);
    else if (!request->route->public)
        check_token(access, request);
}
