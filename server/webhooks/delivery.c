#include "server/webhooks/delivery.h"

#include <nettle/hmac.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 20, CONNECT_SECONDS = 10 };

static curl_socket_t open_if_allowed(void *argument, curlsocktype purpose,
                                     struct curl_sockaddr *to) {
    (void)purpose;
    Delivery *delivery = argument;
    delivery->address_refused = !allowlist_admits_address(delivery->allowlist, &to->addr);
    return delivery->address_refused
               ? CURL_SOCKET_BAD
               : socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

// Only the status matters, so the transfer ends at the first byte of a body.
static size_t refuse_body(const char *data, size_t size, size_t count, void *unused) {
    (void)data, (void)size, (void)count, (void)unused;
    return 0;
}

static const char *signature_of(Context *cx, Bytes secret, const char *content) {
    struct hmac_sha256_ctx hmac;
    uint8_t digest[SHA256_DIGEST_SIZE];
    hmac_sha256_set_key(&hmac, secret.size, secret.data);
    hmac_sha256_update(&hmac, strlen(content), (const uint8_t *)content);
    hmac_sha256_digest(&hmac, sizeof digest, digest);
    Text text = {.cx = cx};
    text_base64(&text, (Bytes){digest, sizeof digest});
    return text.data;
}

void delivery_begin(Context *cx, Delivery *delivery, Bytes secret, const char *url,
                    const char *payload) {
    const char *id = arena_printf(cx, "msg_%s", delivery->job.text); // the same on every attempt
    long now = (long)time_now();
    const char *headers[] = {
        "Content-Type: application/json",
        "Expect:",
        arena_printf(cx, "webhook-id: %s", id),
        arena_printf(cx, "webhook-timestamp: %ld", now),
        arena_printf(cx, "webhook-signature: v1,%s",
                     signature_of(cx, secret, arena_printf(cx, "%s.%ld.%s", id, now, payload))),
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        delivery->headers = heap_require(cx, curl_slist_append(delivery->headers, headers[i]));

    CURL *transfer = delivery->transfer = heap_require(cx, curl_easy_init());
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_COPYPOSTFIELDS, payload);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, delivery->headers);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "flyballd/" FLYBALL_VERSION);
    curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(transfer, CURLOPT_PROXY,
                     ""); // through one, the check would see only the proxy
    curl_easy_setopt(transfer, CURLOPT_OPENSOCKETFUNCTION, open_if_allowed);
    curl_easy_setopt(transfer, CURLOPT_OPENSOCKETDATA, delivery);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, refuse_body);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, delivery);
}

DeliveryResult delivery_end(Delivery *delivery, CURLcode code) {
    long status = 0;
    curl_off_t retry_after = 0;
    if (delivery->transfer) {
        curl_easy_getinfo(delivery->transfer, CURLINFO_RESPONSE_CODE, &status);
        curl_easy_getinfo(delivery->transfer, CURLINFO_RETRY_AFTER, &retry_after);
    }
    DeliveryResult result = {status >= 200 && status < 300, status == 410, (double)retry_after};
    if (status > 0)
        snprintf(result.error, sizeof result.error, "The receiver answered %ld.", status);
    else
        snprintf(result.error, sizeof result.error, "%s.",
                 delivery->address_refused
                     ? "Its host resolves to a private address that is not in --webhook-hosts"
                     : curl_easy_strerror(code));
    curl_easy_cleanup(delivery->transfer);
    curl_slist_free_all(delivery->headers);
    *delivery = (Delivery){0};
    return result;
}
