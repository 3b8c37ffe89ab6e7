/* The live streams: libwebsockets, given sockets whose handshake has been checked. The library has
 * a context only while a stream is open. It runs only when we call it and never sleeps, so its own
 * timers wake nobody. On the server thread, or while it is paused. */
#ifndef LF_HTTP_WEBSOCKET_H
#define LF_HTTP_WEBSOCKET_H

#include "http/connections.h"

#define LF_SUBPROTOCOL "liveflame.v1"

typedef struct {
    const char *key;
    bool names_protocol;
} lf_handshake;

typedef struct lf_websockets lf_websockets;

/* NULL without memory. */
lf_websockets *lf_websockets_new(lf_profiler *profiler);

/* If it is lost, what the library holds is given up. */
void lf_websockets_free(lf_websockets *websockets);

/* True if the host has closed one of its descriptors. It then does nothing until it is freed. */
bool lf_websockets_is_lost(lf_websockets *websockets);

/* Closes its descriptors without calling the library or the allocator. It is then lost. */
void lf_websockets_abandon(lf_websockets *websockets);

/* Answers the handshake on a duplicate of the connection's socket, and from then on sends the
 * stream of its reply. The connection must last while `lf_websockets_has` it. */
bool lf_websockets_adopt(lf_websockets *websockets, lf_connection *connection,
                         const lf_handshake *handshake, lf_problem *problem);

bool lf_websockets_has(lf_websockets *websockets, const lf_connection *connection);

/* Since when the client has taken none of what we have for it; or LF_NEVER. */
lf_time lf_websockets_blocked_since(lf_websockets *websockets, const lf_connection *connection);

/* Sends a Close frame, if the client has room for one. */
void lf_websockets_say_goodbye(lf_websockets *websockets, const lf_connection *connection);

/* Closes the duplicate and frees the client's memory, at once. */
void lf_websockets_drop(lf_websockets *websockets, const lf_connection *connection);

void lf_websockets_watch(lf_websockets *websockets, lf_poll_set *poll_set);
void lf_websockets_turn(lf_websockets *websockets, const lf_poll_set *poll_set);

#endif
