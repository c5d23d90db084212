#include "server/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void free_addresses(void *addresses) {
    freeaddrinfo(addresses);
}

static void close_socket(void *listener) {
    close(((Listener *)listener)->socket);
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static const struct addrinfo *resolve(Context *cx, const char *address, const char *colon) {
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : -1;
    if (!colon || colon == address || end == colon + 1 || *end || port < 0 || port > 65535)
        fail(cx, ERROR_INVALID, "--listen takes HOST:PORT, such as 127.0.0.1:8080; not \"%s\".",
             address);
    int brackets = *address == '[' && colon[-1] == ']';
    const char *host =
        arena_printf(cx, "%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int status = getaddrinfo(host, colon + 1, &hints, &found);
    if (status != 0)
        fail(cx, ERROR_INVALID, "Cannot listen on %s: %s.", address, gai_strerror(status));
    context_defer(cx, free_addresses, found);
    return found;
}

Listener *listener_open(Context *cx, const char *address) {
    const char *colon = strrchr(address, ':');
    const struct addrinfo *found = resolve(cx, address, colon);
    Listener *listener = NEW(cx, Listener);
    listener->loopback = is_loopback(found->ai_addr);
    int fd = listener->socket =
        socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0)
        context_defer(cx, close_socket, listener);

    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV];
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV))
        fail(cx, ERROR_INVALID, "Cannot listen on %s: %s.", address, strerror(errno));
    listener->authority = arena_printf(cx, "%.*s:%s", (int)(colon - address), address, port);
    return listener;
}
