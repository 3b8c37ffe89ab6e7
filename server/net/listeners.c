#include "net/listeners.h"

#include "net/address.h"

#include <errno.h>
#include <sys/socket.h>

enum { PORTS_TO_TRY = 1000, BACKLOG = 1024 };

/* A connection that cannot be accepted stays ready, so looking again at once would spin. */
#define REST (100 * LF_MILLISECOND)

static bool listen_on(lf_ip_address *address, lf_descriptor *opened) {
    int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    if (!lf_descriptor_claim(opened, socket(address->any.sa_family, type, 0))) {
        return false;
    }
    socklen_t size = sizeof *address;
    if (setsockopt(opened->number, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(opened->number, &address->any, size) || listen(opened->number, BACKLOG) ||
        getsockname(opened->number, &address->any, &size)) {
        lf_descriptor_close(opened);
        return false;
    }
    return true;
}

lf_status lf_listeners_open(lf_listeners *listeners, const char *host, uint16_t port, bool or_next,
                            lf_listening *listening) {
    /* Shared by all servers, so that a forked child's ids are not its parent's. */
    static _Atomic uint64_t last_id;

    lf_ip_address address;
    if (!lf_address_parse_loopback(host, &address)) {
        return LF_INVALID;
    }
    if (listeners->count == LF_MAX_LISTENERS) {
        errno = EMFILE;
        return LF_SYSTEM;
    }
    lf_listener *listener = &listeners->items[listeners->count];
    for (unsigned tried = 1;; tried++, port++) {
        lf_address_set_port(&address, port);
        if (listen_on(&address, &listener->socket)) {
            break;
        }
        if (errno != EADDRINUSE || !or_next || !port || port == UINT16_MAX ||
            tried == PORTS_TO_TRY) {
            return LF_SYSTEM;
        }
    }
    listener->id = ++last_id;
    listeners->count++;
    *listening = (lf_listening){.id = listener->id, .port = lf_address_port(&address)};
    return LF_OK;
}

void lf_listeners_close(lf_listeners *listeners, uint64_t id) {
    for (size_t i = 0; i < listeners->count; i++) {
        lf_listener *listener = &listeners->items[i];
        if (listener->id == id) {
            if (!lf_descriptor_is_lost(&listener->socket)) {
                shutdown(listener->socket.number, SHUT_RDWR);
            }
            lf_descriptor_close(&listener->socket);
            *listener = listeners->items[--listeners->count];
            return;
        }
    }
}

uint64_t lf_listeners_find_lost(const lf_listeners *listeners) {
    for (size_t i = 0; i < listeners->count; i++) {
        if (lf_descriptor_is_lost(&listeners->items[i].socket)) {
            return listeners->items[i].id;
        }
    }
    return 0;
}

void lf_listeners_abandon(lf_listeners *listeners) {
    while (listeners->count) {
        lf_descriptor_close(&listeners->items[--listeners->count].socket);
    }
}

void lf_listeners_watch(const lf_listeners *listeners, lf_watch *watch) {
    if (lf_clock_now() < listeners->resting_until) {
        lf_watch_until(watch, listeners->resting_until);
        return;
    }
    for (size_t i = 0; i < listeners->count; i++) {
        lf_watch_add(watch, listeners->items[i].socket.number, POLLIN);
    }
}

int lf_listeners_accept(lf_listeners *listeners, const lf_listener *listener) {
    if (lf_descriptor_is_lost(&listener->socket)) {
        return -1;
    }
    int connection = accept4(listener->socket.number, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        listeners->resting_until = lf_clock_now() + REST;
    }
    return connection;
}
