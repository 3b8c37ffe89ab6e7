/* The listening sockets. We accept for ourselves, since libmicrohttpd spins when descriptors run
 * out. On the server thread, or while it is paused. */
#ifndef LF_NET_LISTENERS_H
#define LF_NET_LISTENERS_H

#include "net/descriptor.h"
#include "net/watch.h"
#include "server.h"

enum { LF_MAX_LISTENERS = 32 };

typedef struct {
    uint64_t id;
    lf_descriptor socket;
} lf_listener;

/* Starts zeroed. */
typedef struct {
    lf_listener items[LF_MAX_LISTENERS];
    size_t count;
    lf_time resting_until;
} lf_listeners;

/* As `lf_server_listen`. */
lf_status lf_listeners_open(lf_listeners *listeners, const char *host, uint16_t port, bool or_next,
                            lf_listening *listening);

/* Frees the port even if a child process still has a copy of the socket. */
void lf_listeners_close(lf_listeners *listeners, uint64_t id);

/* The id of a listener whose descriptor the host has closed, or 0. */
uint64_t lf_listeners_find_lost(const lf_listeners *listeners);

/* For a forked child: closes its copies, and leaves the parent listening. */
void lf_listeners_abandon(lf_listeners *listeners);

void lf_listeners_watch(const lf_listeners *listeners, lf_watch *watch);

/* A new connection, non-blocking and close-on-exec, or -1. */
int lf_listeners_accept(lf_listeners *listeners, const lf_listener *listener);

#endif
