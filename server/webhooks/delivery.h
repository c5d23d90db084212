// One attempt to deliver a webhook, signed as the Standard Webhooks specification describes.
#pragma once

#include "server/stamp.h"
#include "server/webhooks/allowlist.h"

#include <curl/curl.h>

typedef struct {
    Id job;
    int attempts;   // before this one
    CURL *transfer; // NULL while the slot is free
    struct curl_slist *headers;
    const Allowlist *allowlist;
    bool address_refused;
} Delivery;

// Makes `delivery->transfer`, for the caller to run.
void delivery_begin(Context *cx, Delivery *delivery, Bytes secret, const char *url,
                    const char *payload);

typedef struct {
    bool delivered;
    bool gone;          // the receiver asks for no more attempts
    double retry_after; // seconds that it asks for, or 0
    char error[128];
} DeliveryResult;

// Frees the transfer. It may be half made.
DeliveryResult delivery_end(Delivery *delivery, CURLcode code);
