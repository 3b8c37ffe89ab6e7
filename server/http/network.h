/* Everything that has a socket: the listeners and, for as long as there is one, the two libraries.
 * On the server thread, or while it is paused.
 *
 * If the host closes descriptors behind our back, all connections are given up, and the libraries
 * start afresh for the listeners that are left. */
#ifndef LF_HTTP_NETWORK_H
#define LF_HTTP_NETWORK_H

#include "base/waker.h"
#include "http/http.h"
#include "http/listeners.h"

typedef struct {
    lf_profiler *profiler;
    lf_waker *waker;
    lf_listeners listeners;
    atomic_bool listening; /* any thread may read this */

    /* Both, or neither. */
    lf_http *http;
    lf_websockets *websockets;
} lf_network;

void lf_network_init(lf_network *network, lf_profiler *profiler, lf_waker *waker);

/* As their namesakes in server.h. */
lf_status lf_network_listen(lf_network *network, const lf_endpoint *endpoint,
                            lf_listening *listening);
void lf_network_unlisten(lf_network *network, uint64_t id);
void lf_network_abandon(lf_network *network);

/* Closes every listener. It can listen again afterwards. */
void lf_network_close(lf_network *network);

/* After the server's thread has been joined: joins those here. */
void lf_network_pause(lf_network *network);

/* Before each turn: takes up rewritten tokens and certificates, and tells `notice` of each. */
void lf_network_renew(lf_network *network, void (*notice)(void *context, const lf_renewal *renewal),
                      void *context);

void lf_network_watch(lf_network *network, lf_poll_set *poll_set);
void lf_network_turn(lf_network *network, const lf_poll_set *poll_set);

#endif
