/* The HTTP server: libmicrohttpd, driven from our own loop, with sockets that we accept.
 * On the server thread, or while it is paused. */
#ifndef LF_HTTP_HTTP_H
#define LF_HTTP_HTTP_H

#include "http/websocket.h"

typedef struct lf_http lf_http;

/* While the profiler is pausing, requests are left for later. NULL: see errno. */
lf_http *lf_http_new(lf_profiler *profiler, lf_websockets *websockets);

/* The WebSockets must have been freed. If it is lost, what the library holds is given up. */
void lf_http_free(lf_http *http);

/* True if the host has closed one of its descriptors. It must then be freed, and not used. */
bool lf_http_is_lost(lf_http *http);

/* Closes its descriptors without calling the library or the allocator. It is then lost. */
void lf_http_abandon(lf_http *http);

/* From when it can take another connection, if need be by dropping one. */
lf_time lf_http_has_room_at(lf_http *http);

/* Before that, when a client is waiting: counts the host's free descriptors anew. */
void lf_http_measure_room(lf_http *http);

/* Takes over the socket, and closes it if there is no room. */
void lf_http_adopt(lf_http *http, lf_arrival *arrival);

/* Closes the connections that came through a listener. A stream gets a Close frame first. */
void lf_http_drop_listener(lf_http *http, uint64_t listener);

void lf_http_watch(lf_http *http, lf_poll_set *poll_set);

/* False if it has found itself lost. */
bool lf_http_turn(lf_http *http, const lf_poll_set *poll_set);

#endif
