#include "http/listeners.h"

#include "http/address.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PORTS_TO_TRY = 1000, BACKLOG = 1024 };

/* A connection that cannot be accepted stays ready, so polling again at once would spin. */
#define ACCEPT_BACKOFF (100 * LF_MILLISECOND)

static bool listen_on(lf_ip_address *address, lf_descriptor *opened) {
    int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    if (!lf_descriptor_claim(opened, socket(address->any.sa_family, type, 0))) {
        return false;
    }
    if (address->any.sa_family == AF_INET6) {
        /* `::` takes IPv4 too, whatever the system's default is. */
        setsockopt(opened->number, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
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

static lf_status open_port(lf_listener *listener, const lf_endpoint *endpoint, uint16_t *bound) {
    lf_ip_address address;
    if (!lf_address_parse(endpoint->host, &address)) {
        return LF_INVALID;
    }
    listener->policy.is_private = lf_address_is_loopback(&address);
    uint16_t port = endpoint->port;
    for (unsigned tried = 1;; tried++, port++) {
        lf_address_set_port(&address, port);
        if (listen_on(&address, &listener->socket)) {
            *bound = lf_address_port(&address);
            return LF_OK;
        }
        if (errno != EADDRINUSE || !endpoint->or_next || !port || port == UINT16_MAX ||
            tried == PORTS_TO_TRY) {
            return LF_SYSTEM;
        }
    }
}

static lf_status open_listener(lf_listener *listener, lf_budget *budget,
                               const lf_endpoint *endpoint, uint16_t *port) {
    listener->policy.opener = geteuid();
    listener->policy.token_is_given = endpoint->token_is_given;
    if (!lf_token_init(&listener->policy.token, endpoint->token)) {
        errno = ENOTSUP;
        return LF_SYSTEM;
    }
    if (endpoint->certificate[0] || endpoint->key[0]) {
        listener->policy.is_secure = true;
        listener->credentials = lf_credentials_new(budget, endpoint->certificate, endpoint->key);
        if (!listener->credentials) {
            return LF_SYSTEM;
        }
    }
    if (lf_endpoint_has_secret_files(endpoint) &&
        !(listener->secrets = lf_secret_files_new(budget, endpoint))) {
        return LF_NO_MEMORY;
    }
    if (!endpoint->path[0]) {
        return open_port(listener, endpoint, port);
    }
    listener->policy.is_private = true;
    listener->file = lf_socket_file_new(budget, endpoint, BACKLOG, &listener->socket);
    return listener->file ? LF_OK : LF_SYSTEM;
}

static void close_listener(lf_listener *listener) {
    int error = errno;
    lf_registration_free(listener->entry);
    lf_secret_files_free(listener->secrets);
    lf_socket_file_free(listener->file);
    lf_credentials_release(listener->credentials);
    lf_descriptor_shut_down(&listener->socket);
    lf_descriptor_close(&listener->socket);
    errno = error;
}

lf_status lf_listeners_open(lf_listeners *listeners, const lf_endpoint *endpoint,
                            const char *command, lf_listening *listening) {
    /* Shared by all servers, so that a forked child's ids are not its parent's. */
    static _Atomic uint64_t last_id;

    if (listeners->count == LF_MAX_LISTENERS) {
        errno = EMFILE;
        return LF_SYSTEM;
    }
    lf_listener listener = {0};
    uint16_t port = 0;
    lf_status status = open_listener(&listener, listeners->budget, endpoint, &port);
    if (!status && endpoint->token[0]) {
        listener.entry =
            lf_registration_new(listeners->budget, endpoint, port, &listener.socket, command);
        status = listener.entry ? LF_OK : LF_NO_MEMORY;
    }
    if (status) {
        close_listener(&listener);
        return status;
    }
    listener.id = ++last_id;
    listeners->items[listeners->count++] = listener;
    *listening = (lf_listening){.id = listener.id, .port = port};
    return LF_OK;
}

void lf_listeners_close(lf_listeners *listeners, uint64_t id) {
    for (size_t i = 0; i < listeners->count; i++) {
        lf_listener *listener = &listeners->items[i];
        if (listener->id == id) {
            close_listener(listener);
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

void lf_listeners_watch(const lf_listeners *listeners, lf_poll_set *poll_set) {
    if (lf_clock_now() < listeners->accept_at) {
        lf_poll_set_until(poll_set, listeners->accept_at);
        return;
    }
    for (size_t i = 0; i < listeners->count; i++) {
        lf_poll_set_add(poll_set, listeners->items[i].socket.number, POLLIN);
    }
}

void lf_listeners_refresh(lf_listeners *listeners, lf_poll_set *poll_set) {
    for (size_t i = 0; i < listeners->count; i++) {
        lf_listener *listener = &listeners->items[i];
        if (listener->entry) {
            lf_poll_set_until(poll_set, lf_registration_refresh(listener->entry, lf_clock_now()));
            listener->policy.listing = lf_registration_listing(listener->entry);
        }
        if (listener->secrets) {
            lf_secret_files_watch(listener->secrets, poll_set);
        }
    }
}

lf_renewal lf_listener_renew(lf_listener *listener) {
    lf_renewal renewal =
        listener->secrets ? lf_secret_files_turn(listener->secrets) : (lf_renewal){0};
    if (renewal.has_token) {
        lf_token_init(&listener->policy.token, renewal.endpoint->token); /* or it matches nothing */
        lf_registration_set_token(listener->entry, renewal.endpoint->token);
    }
    if (renewal.credentials) {
        lf_credentials_release(listener->credentials);
        listener->credentials = renewal.credentials;
    }
    return renewal;
}

bool lf_listeners_accept(lf_listeners *listeners, const lf_listener *listener,
                         lf_arrival *arrival) {
    if (lf_descriptor_is_lost(&listener->socket)) {
        return false;
    }
    lf_ip_address from = {0};
    int connection = accept4(listener->socket.number, &from.any, &(socklen_t){sizeof from},
                             SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        listeners->accept_at = lf_clock_now() + ACCEPT_BACKOFF;
    }
    *arrival = (lf_arrival){.source = lf_address_source(&from), .listener = listener};
    return lf_descriptor_claim(&arrival->socket, connection);
}
