#include "server/webhooks/allowlist.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

// IPv4 is held in its IPv6-mapped form, so both spellings of an address compare equal.
typedef struct {
    struct in6_addr address;
    int bits;
} Range;

typedef struct Entry {
    const char *name; // NULL for a range
    Range range;
    struct Entry *next;
} Entry;

struct Allowlist {
    Entry *entries;
};

// From IANA's registries of special-purpose addresses.
static const char *const not_public[] = {
    "0.0.0.0/8",      "10.0.0.0/8",    "100.64.0.0/10",   "127.0.0.0/8",
    "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",    "192.0.2.0/24",
    "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
    "224.0.0.0/3",    "2001::/23",     "2001:db8::/32",   "2002::/16",
};
static const char *const all_of_public[] = {"0.0.0.0/0", "2000::/3"};

static struct in6_addr mapped(struct in_addr v4) {
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(&address.s6_addr[12], &v4, sizeof v4);
    return address;
}

static bool parse_range(const char *text, Range *range) {
    char address[INET6_ADDRSTRLEN];
    text += *text == '[';
    size_t length = strcspn(text, "/]");
    if (length >= sizeof address)
        return false;
    memcpy(address, text, length);
    address[length] = '\0';
    struct in_addr v4;
    bool is_v4 = inet_pton(AF_INET, address, &v4) == 1;
    if (is_v4)
        range->address = mapped(v4);
    else if (inet_pton(AF_INET6, address, &range->address) != 1)
        return false;
    const char *slash = strchr(text, '/');
    char *end = NULL;
    long width = is_v4 ? 32 : 128, bits = slash ? strtol(slash + 1, &end, 10) : width;
    range->bits = (int)(128 - width + bits);
    return bits >= 0 && bits <= width && (!slash || (end > slash + 1 && !*end));
}

static bool contains(Range range, const struct in6_addr *address) {
    for (int bit = 0; bit < range.bits; bit++)
        if ((range.address.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool in_any(const char *const *ranges, size_t count, const struct in6_addr *address) {
    Range range;
    for (size_t i = 0; i < count; i++)
        if (parse_range(ranges[i], &range) && contains(range, address))
            return true;
    return false;
}

Allowlist *allowlist_parse(Context *cx, const char *list) {
    Allowlist *allowlist = NEW(cx, Allowlist);
    char *rest = arena_printf(cx, "%s", list);
    for (const char *word; (word = strtok_r(rest, ", ", &rest));) {
        Entry *entry = NEW(cx, Entry);
        entry->name = parse_range(word, &entry->range) ? NULL : word;
        if (entry->name && strpbrk(word, ":/*[@"))
            fail(cx, ERROR_INVALID,
                 "--webhook-hosts takes host names, addresses and ranges such as 10.1.0.0/16, with "
                 "no port or wildcard; not \"%s\".",
                 word);
        entry->next = allowlist->entries;
        allowlist->entries = entry;
    }
    return allowlist;
}

static bool in_listed_range(const Allowlist *allowlist, const struct in6_addr *address) {
    for (const Entry *entry = allowlist->entries; entry; entry = entry->next)
        if (!entry->name && contains(entry->range, address))
            return true;
    return false;
}

static bool lists_host(const Allowlist *allowlist, const char *host) {
    Range literal;
    if (parse_range(host, &literal))
        return in_listed_range(allowlist, &literal.address);
    for (const Entry *entry = allowlist->entries; entry; entry = entry->next)
        if (entry->name && strcasecmp(entry->name, host) == 0)
            return true;
    return false;
}

// libcurl's own parser, so that the host judged here is the one that it will connect to.
const char *allowlist_refusal(const Allowlist *allowlist, const char *url) {
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL;
    bool valid = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    bool listed = valid && lists_host(allowlist, host);
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(parsed);
    return !valid    ? "must be an http or https URL"
           : !listed ? "names a host that is not in this daemon's --webhook-hosts"
                     : NULL;
}

bool allowlist_admits_address(const Allowlist *allowlist, const struct sockaddr *address) {
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6)
        return false;
    struct in6_addr target = address->sa_family == AF_INET
                                 ? mapped(((const struct sockaddr_in *)address)->sin_addr)
                                 : ((const struct sockaddr_in6 *)address)->sin6_addr;
    return in_listed_range(allowlist, &target) ||
           (in_any(all_of_public, COUNT_OF(all_of_public), &target) &&
            !in_any(not_public, COUNT_OF(not_public), &target));
}
