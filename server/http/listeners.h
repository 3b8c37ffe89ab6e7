/* The listening sockets. We accept for ourselves, since libmicrohttpd spins when descriptors run
 * out. On the server thread, or while it is paused. */
#ifndef LF_HTTP_LISTENERS_H
#define LF_HTTP_LISTENERS_H

#include "base/poll_set.h"
#include "base/status.h"
#include "http/access.h"
#include "http/credentials.h"
#include "http/registry.h"
#include "http/secret_files.h"
#include "http/socket_file.h"

enum { LF_MAX_LISTENERS = 32 };

typedef struct {
    uint64_t id;
    lf_descriptor socket;
    lf_access_policy policy;
    lf_credentials *credentials; /* for TLS, or NULL */
    lf_socket_file *file;        /* for a Unix socket, or NULL */
    lf_registration *entry;      /* NULL if it has no token */
    lf_secret_files *secrets;    /* or NULL */
} lf_listener;

/* A client's socket, non-blocking and close-on-exec. */
typedef struct {
    lf_descriptor socket;
    uint64_t source; /* as `lf_address_source` */
    const lf_listener *listener;
} lf_arrival;

/* Starts as `{.budget = budget}`. */
typedef struct {
    lf_budget *budget;
    lf_listener items[LF_MAX_LISTENERS];
    size_t count;
    lf_time accept_at;
} lf_listeners;

/* As `lf_server_listen`; credentials.h and socket_file.h have their own values of errno.
 * `command` is for `liveflame ps`. */
lf_status lf_listeners_open(lf_listeners *listeners, const lf_endpoint *endpoint,
                            const char *command, lf_listening *listening);

/* Frees the port even if a child process still has a copy of the socket. */
void lf_listeners_close(lf_listeners *listeners, uint64_t id);

/* The id of a listener whose descriptor the host has closed, or 0. */
uint64_t lf_listeners_find_lost(const lf_listeners *listeners);

/* For a forked child: closes its copies, and leaves the parent its sockets and their files. */
void lf_listeners_abandon(lf_listeners *listeners);

void lf_listeners_watch(const lf_listeners *listeners, lf_poll_set *poll_set);

/* Keeps their entries in the registry. Call it before every sleep. */
void lf_listeners_refresh(lf_listeners *listeners, lf_poll_set *poll_set);

/* Takes up a rewritten token or certificate, and says which. `credentials` stays the listener's. */
lf_renewal lf_listener_renew(lf_listener *listener);

/* False if nobody waits. */
bool lf_listeners_accept(lf_listeners *listeners, const lf_listener *listener, lf_arrival *arrival);

#endif
