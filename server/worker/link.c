#include "server/worker/link.h"

#include "server/cluster/protocol.h"
#include "server/cluster/retry.h"
#include "server/log.h"
#include "server/secret.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { POLL_MILLISECONDS = 100, CONNECT_SECONDS = 5, STALL_SECONDS = 15 };
#define FIRST_PAUSE_SECONDS 0.05
#define LONGEST_PAUSE_SECONDS 2.0

// The multi handle keeps the connection, and lets a transfer be left at any moment.
typedef struct Connection {
    CURLM *multi;
    CURL *easy;
    struct Connection *next;
} Connection;

struct Link {
    const char *url;
    struct curl_slist *headers;
    pthread_mutex_t lock;
    Connection *idle;
    atomic_long trouble; // the HTTP status, or minus libcurl's code, that was last logged
};

static void close_connection(Connection *connection) {
    curl_easy_cleanup(connection->easy);
    curl_multi_cleanup(connection->multi);
    free(connection);
}

static void close_link(void *argument) {
    Link *link = argument;
    for (Connection *next; link->idle; link->idle = next) {
        next = link->idle->next;
        close_connection(link->idle);
    }
    curl_slist_free_all(link->headers);
    curl_global_cleanup();
}

// The first that is not read-only, so that a worker can be given the daemon's own file.
static const char *token_in_file(Context *cx, const char *path) {
    char *rest = secret_from_file(cx, path), *line;
    while ((line = strsep(&rest, "\n"))) {
        const char *token = strtok_r(line, " \t\r", &line);
        if (token && *token != '#' && !strtok_r(NULL, " \t\r", &line))
            return token;
    }
    fail(cx, ERROR_INVALID, "%s holds no token that may write.", path);
}

static void add_header(Context *cx, Link *link, const char *header) {
    link->headers = heap_require(cx, curl_slist_append(link->headers, header));
}

Link *link_open(Context *cx, const Options *options) {
    const char *url = protocol_take_url(cx, options->server);
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        fail(cx, ERROR_INVALID, "--server takes the daemon's URL, with http:// or https://.");
    Link *link = NEW(cx, Link);
    int length = (int)strlen(url) - (url[strlen(url) - 1] == '/');
    *link = (Link){arena_printf(cx, "%.*s", length, url), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        fail(cx, ERROR_INTERNAL, "libcurl could not start.");
    context_defer(cx, close_link, link);

    const char *token = secret_from_environment(cx, "FLYBALL_TOKEN");
    if (options->token_file)
        token = token_in_file(cx, options->token_file);
    if (token && token[strcspn(token, " \t\r\n")])
        fail(cx, ERROR_INVALID, "FLYBALL_TOKEN: a token has no spaces or line breaks.");
    if (token)
        add_header(cx, link, arena_printf(cx, "Authorization: Bearer %s", token));
    add_header(cx, link, "Content-Type: application/octet-stream");
    return link;
}

static Connection *borrow(Context *cx, Link *link) {
    pthread_mutex_lock(&link->lock);
    Connection *connection = link->idle;
    if (connection)
        link->idle = connection->next;
    pthread_mutex_unlock(&link->lock);
    if (connection)
        return connection;
    connection = heap_require(cx, malloc(sizeof *connection));
    *connection = (Connection){curl_multi_init(), curl_easy_init()};
    if (connection->multi && connection->easy)
        return connection;
    close_connection(connection);
    return heap_require(cx, NULL);
}

typedef struct {
    Link *link;
    const char *method, *url;
    Bytes body;

    Connection *connection;
    Text reply;
    Bytes arrived;
    bool out_of_memory;
    long status; // minus libcurl's code if there was no whole reply
} Transfer;

static void keep_arrived(Context *cx, void *argument) {
    (void)cx;
    Transfer *transfer = argument;
    curl_off_t length = 0;
    curl_easy_getinfo(transfer->connection->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (transfer->reply.size == 0 && length > 0)
        text_reserve(&transfer->reply, (size_t)length);
    text_append(&transfer->reply, transfer->arrived.data, transfer->arrived.size);
}

// libcurl calls this, so a failure must not unwind out of it.
static size_t on_data(const char *data, size_t size, size_t count, void *argument) {
    Transfer *transfer = argument;
    transfer->arrived = (Bytes){data, size * count};
    transfer->out_of_memory = !context_try(transfer->reply.cx, keep_arrived, transfer);
    return transfer->out_of_memory ? 0 : size * count;
}

static void configure(CURL *easy, Transfer *transfer) {
    curl_easy_reset(easy);
    curl_easy_setopt(easy, CURLOPT_URL, transfer->url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, transfer->method);
    if (strcmp(transfer->method, "PUT") == 0) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, transfer->body.size ? transfer->body.data : "");
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->link->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "flyballd/" FLYBALL_VERSION);
    curl_easy_setopt(easy, CURLOPT_PROXY, ""); // the token goes to the daemon alone
    if (getenv("SSL_CERT_FILE"))
        curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
}

static void drive(Context *cx, void *argument) {
    Transfer *transfer = argument;
    const Connection *connection = transfer->connection;
    int running = 0;
    while (curl_multi_perform(connection->multi, &running) == CURLM_OK && running) {
        context_poll(cx);
        curl_multi_poll(connection->multi, NULL, 0, POLL_MILLISECONDS, NULL);
    }
    if (transfer->out_of_memory)
        fail_with(cx, &cx->error);
    const CURLMsg *message = curl_multi_info_read(connection->multi, &running);
    transfer->status = -(long)(message ? message->data.result : CURLE_FAILED_INIT);
    if (transfer->status == -CURLE_OK)
        curl_easy_getinfo(connection->easy, CURLINFO_RESPONSE_CODE, &transfer->status);
}

static void perform(Context *cx, Transfer *transfer) {
    Link *link = transfer->link;
    Connection *connection = transfer->connection = borrow(cx, link);
    transfer->reply.size = 0;
    configure(connection->easy, transfer);
    curl_multi_add_handle(connection->multi, connection->easy);
    bool driven = context_try(cx, drive, transfer);
    curl_multi_remove_handle(connection->multi, connection->easy);
    pthread_mutex_lock(&link->lock);
    connection->next = link->idle;
    link->idle = connection;
    pthread_mutex_unlock(&link->lock);
    if (!driven)
        fail_with(cx, &cx->error);
}

// Whether the status says nothing about the call itself.
static bool may_pass(long status) {
    return status <= 0 || status == 401 || status == 403 || status == 408 || status == 429 ||
           (status >= 502 && status <= 504);
}

static Error error_in(const Transfer *transfer) {
    const Text *reply = &transfer->reply;
    Error error =
        protocol_error(reply->size ? json_loadb(reply->data, reply->size, 0, NULL) : NULL);
    if (transfer->status < 0) // unlike libcurl's longer message, this never holds the URL
        snprintf(error.detail, sizeof error.detail, "%s.",
                 curl_easy_strerror((CURLcode)-transfer->status));
    else if (!*error.detail)
        snprintf(error.detail, sizeof error.detail, "A worker's call to the daemon got status %ld.",
                 transfer->status);
    return error;
}

Bytes link_call(Context *cx, Link *link, const char *method, const char *path, Bytes body) {
    Transfer transfer = {link, method, arena_printf(cx, "%s%s", link->url, path), body,
                         .reply = {cx}};
    double pause = FIRST_PAUSE_SECONDS;
    for (perform(cx, &transfer); may_pass(transfer.status); perform(cx, &transfer)) {
        if (atomic_exchange(&link->trouble, transfer.status) != transfer.status) {
            Error error = error_in(&transfer);
            log_line("warning", "waiting for the daemon: %s", error.detail);
        }
        retry_pause(cx, pause);
        pause = fmin(1.5 * pause, LONGEST_PAUSE_SECONDS);
    }
    if (atomic_exchange(&link->trouble, 0))
        log_line("info", "the daemon is answering");
    if (transfer.status >= 300) {
        Error error = error_in(&transfer);
        fail_with(cx, &error);
    }
    return (Bytes){transfer.reply.data, transfer.reply.size};
}

Params link_json(Context *cx, Link *link, const char *method, const char *path,
                 const json_t *body) {
    Bytes reply = link_call(cx, link, method, path, body ? json_to_text(cx, body) : (Bytes){0});
    return (Params){cx, NULL, json_parse(cx, reply), ""};
}

const char *link_escape(Context *cx, const char *text) {
    char *escaped = heap_require(cx, curl_easy_escape(NULL, text, 0));
    context_defer(cx, curl_free, escaped);
    return escaped;
}
