#include "server/stamp.h"

#include <gnutls/crypto.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static uint64_t unpredictable_bits(void) {
    uint64_t bits;
    if (gnutls_rnd(GNUTLS_RND_NONCE, &bits, sizeof bits) != 0)
        abort();
    return bits;
}

Id id_new(const char *prefix) {
    Id id;
    snprintf(id.text, sizeof id.text, "%s_%016" PRIx64, prefix, unpredictable_bits());
    return id;
}

Id id_from(const char *text) {
    Id id;
    snprintf(id.text, sizeof id.text, "%s", text);
    return id;
}

uint64_t seed_new(void) {
    return unpredictable_bits() >> 11;
}

double time_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

Timestamp time_format(double seconds) {
    time_t whole = (time_t)seconds;
    struct tm parts;
    Timestamp stamp;
    size_t length = strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&whole, &parts));
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ",
             (int)(1000 * (seconds - (double)whole)));
    return stamp;
}

json_t *json_time(double seconds) {
    return isnan(seconds) ? json_null() : json_string(time_format(seconds).text);
}
