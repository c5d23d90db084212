// One request on libcurl, and the rules for trying it again.
#include "clients/c/client.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>

enum { CONNECT_SECONDS = 10, BUFFER_BYTES = 512 * 1024 };
static const double first_pause = 0.1, longest_pause = 4;

typedef struct {
    Flyball *client;
    const Exchange *exchange;
    char *url;
    struct curl_slist *headers;
    off_t upload_start; // negative if the file cannot be read twice
    // Of the current attempt
    FILE *reply;
    long status;
    bool has_read, has_written;
    int file_errno;
    char message[CURL_ERROR_SIZE];
} Transfer;

static size_t read_body(char *bytes, size_t size, size_t count, void *argument) {
    Transfer *transfer = argument;
    size_t taken = fread(bytes, size, count, transfer->exchange->upload);
    transfer->has_read = true;
    if (!ferror(transfer->exchange->upload))
        return taken;
    transfer->file_errno = errno;
    return CURL_READFUNC_ABORT;
}

static bool rewind_body(Transfer *transfer, off_t offset) {
    return !transfer->has_read ||
           (transfer->upload_start >= 0 &&
            fseeko(transfer->exchange->upload, transfer->upload_start + offset, SEEK_SET) == 0);
}

// libcurl sends a request again by itself when a kept connection turns out to be closed.
static int seek_body(void *transfer, curl_off_t offset, int origin) {
    return origin == SEEK_SET && rewind_body(transfer, offset) ? CURL_SEEKFUNC_OK
                                                               : CURL_SEEKFUNC_FAIL;
}

static size_t write_reply(char *bytes, size_t size, size_t count, void *argument) {
    Transfer *transfer = argument;
    curl_easy_getinfo(transfer->client->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    bool is_download = transfer->exchange->download && transfer->status / 100 == 2;
    transfer->has_written |= is_download;
    size_t written =
        fwrite(bytes, size, count, is_download ? transfer->exchange->download : transfer->reply);
    if (written < count)
        transfer->file_errno = errno;
    return written;
}

static int report_progress(void *argument, curl_off_t to_receive, curl_off_t received,
                           curl_off_t to_send, curl_off_t sent) {
    const Transfer *transfer = argument;
    const FlyballOptions *options = &transfer->client->options;
    curl_off_t total = transfer->exchange->upload ? to_send : to_receive;
    if (total > 0)
        options->progress(options->owner, NULL,
                          (double)(transfer->exchange->upload ? sent : received) / (double)total);
    return 0;
}

static bool is_loopback(const char *url) {
    CURLU *parts = curl_url();
    char *host = NULL;
    struct in_addr address;
    bool found = parts && !curl_url_set(parts, CURLUPART_URL, url, CURLU_GUESS_SCHEME) &&
                 !curl_url_get(parts, CURLUPART_HOST, &host, 0) &&
                 (strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                  (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127));
    curl_free(host);
    curl_url_cleanup(parts);
    return found;
}

static void set_connection(Transfer *transfer) {
    CURL *curl = transfer->client->curl;
    const FlyballOptions *options = &transfer->client->options;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, transfer->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); // ".." may be someone's id
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L); // a job may be silent for hours
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "libflyball/" FLYBALL_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->message);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    if (is_loopback(options->url))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (*options->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, options->token);
    }
    if (*options->cacert) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->cacert);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

static void set_request(Transfer *transfer) {
    CURL *curl = transfer->client->curl;
    const Exchange *exchange = transfer->exchange;
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    if (exchange->upload) {
        struct stat file;
        bool has_size = transfer->upload_start >= 0 &&
                        fstat(fileno(exchange->upload), &file) == 0 && S_ISREG(file.st_mode);
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE,
                         (curl_off_t)(has_size ? file.st_size - transfer->upload_start : -1));
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_body);
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
        curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, seek_body);
        curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
    } else if (exchange->json || strcmp(exchange->method, "POST") == 0) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->json ? exchange->json : "");
    }
    if (transfer->client->options.progress && (exchange->upload || exchange->download)) {
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, report_progress);
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    }
}

static bool add_header(Transfer *transfer, const char *header) {
    struct curl_slist *longer = curl_slist_append(transfer->headers, header);
    if (longer)
        transfer->headers = longer;
    return longer;
}

static bool add_headers(Transfer *transfer) {
    if (transfer->exchange->json && !add_header(transfer, "Content-Type: application/json"))
        return false;
    if (strcmp(transfer->exchange->method, "POST") != 0)
        return true;
    unsigned long long key[2];
    char header[64];
    if (getentropy(key, sizeof key) != 0)
        return false;
    snprintf(header, sizeof header, "Idempotency-Key: %016llx%016llx", key[0], key[1]);
    return add_header(transfer, header);
}

static CURLcode attempt(Transfer *transfer) {
    Flyball *client = transfer->client;
    free(client->reply);
    client->reply = NULL;
    transfer->reply = open_memstream(&client->reply, &client->reply_size);
    if (!transfer->reply)
        return CURLE_OUT_OF_MEMORY;
    CURLcode code = curl_easy_perform(client->curl);
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    client->has_connected |= code != CURLE_COULDNT_CONNECT && code != CURLE_COULDNT_RESOLVE_HOST &&
                             code != CURLE_OPERATION_TIMEDOUT;
    return fclose(transfer->reply) == 0 ? code : CURLE_OUT_OF_MEMORY;
}

// A daemon that was never there is more likely a wrong address than a restart.
static bool is_passing(const Transfer *transfer, CURLcode code) {
    switch (code) {
    case CURLE_OK:
        return transfer->status == 429 || (transfer->status >= 502 && transfer->status <= 504);
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_OPERATION_TIMEDOUT:
        return transfer->client->has_connected;
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
        return !transfer->has_written;
    default:
        return false;
    }
}

static CURLcode persist(Transfer *transfer) {
    double pause = first_pause, allowance = transfer->client->options.retry_seconds;
    for (bool was_dropped = false;; pause = fmin(2 * pause, longest_pause)) {
        CURLcode code = attempt(transfer);
        if (was_dropped && transfer->status == 404 &&
            !strcmp(transfer->exchange->method, "DELETE")) {
            transfer->status = 204; // the attempt whose reply was lost did the deleting
            transfer->client->reply_size = 0;
        }
        curl_off_t asked = 0;
        curl_easy_getinfo(transfer->client->curl, CURLINFO_RETRY_AFTER, &asked);
        double seconds = fmax(pause, (double)asked);
        allowance -= seconds;
        if (allowance < 0 || !is_passing(transfer, code) || !rewind_body(transfer, 0))
            return code;
        was_dropped |= code != CURLE_OK && code != CURLE_COULDNT_CONNECT;
        nanosleep(&(struct timespec){(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)}, NULL);
    }
}

static void record_problem(Flyball *client, long status) {
    json_t *problem = json_loadb(client->reply, client->reply_size, 0, NULL);
    if (json_is_string(json_object_get(problem, "detail")))
        flyball_fail_with(client,
                          status == 422 && json_object_get(problem, "job") ? FLYBALL_JOB_FAILED
                                                                           : FLYBALL_REFUSED,
                          problem);
    else
        flyball_fail(client, FLYBALL_UNREACHABLE, "bad_reply",
                     "the server answered %ld, and not as a Flyball daemon does", status);
    client->error.http_status = (int)status;
    json_decref(problem);
}

static void record_outcome(Transfer *transfer, CURLcode code) {
    Flyball *client = transfer->client;
    if (transfer->file_errno)
        flyball_fail(client, FLYBALL_LOCAL, "file", "cannot %s: %s",
                     transfer->exchange->upload ? "read the file" : "write the reply",
                     strerror(transfer->file_errno));
    else if (code != CURLE_OK)
        flyball_fail(client, FLYBALL_UNREACHABLE, "unreachable", "%s",
                     *transfer->message ? transfer->message : curl_easy_strerror(code));
    else if (transfer->status / 100 != 2)
        record_problem(client, transfer->status);
}

bool flyball_exchange(Flyball *client, const Exchange *exchange) {
    Transfer transfer = {client, exchange,
                         .upload_start = exchange->upload ? ftello(exchange->upload) : -1};
    client->error = (FlyballError){FLYBALL_OK};
    if (strpbrk(client->options.token, "\r\n")) {
        flyball_fail(client, FLYBALL_LOCAL, "bad_token", "the token holds a line end");
    } else if (exchange->path && *exchange->path != '/') {
        flyball_fail(client, FLYBALL_LOCAL, "bad_path", "a path starts with a slash");
    } else if (!exchange->path || !add_headers(&transfer) ||
               asprintf(&transfer.url, "%s%s", client->options.url, exchange->path) < 0) {
        flyball_fail(client, FLYBALL_LOCAL, "out_of_memory", "cannot prepare the request");
    } else {
        set_connection(&transfer);
        set_request(&transfer);
        record_outcome(&transfer, persist(&transfer));
        curl_easy_reset(client->curl); // it must not keep pointers into `transfer`
        free(transfer.url);
    }
    curl_slist_free_all(transfer.headers);
    return client->error.failure == FLYBALL_OK;
}
