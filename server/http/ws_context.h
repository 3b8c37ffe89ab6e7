/* A libwebsockets context that leaves the host as it found it. All that the library does to the
 * process behind our back is dealt with here, and nowhere else:
 *
 * - It ignores SIGPIPE, and logs to stderr.
 * - It opens descriptors, and has no call that names them. We must know them all the same. A forked
 *   child has to close them without calling the library; and once the host has closed one, the
 *   library must never run again, since it would write to and close whatever has that number now.
 *
 * On the server thread, or while it is paused. */
#ifndef LF_HTTP_WS_CONTEXT_H
#define LF_HTTP_WS_CONTEXT_H

#include "base/descriptor.h"

#include <libwebsockets.h>

/* The random device, an eventfd and, in some builds, a routing socket. */
enum { LF_WS_OWN_DESCRIPTORS = 3 };

typedef struct {
    struct lws_context *context; /* NULL unless it is open */
    struct lws_vhost *vhost;
    lf_descriptor own[LF_WS_OWN_DESCRIPTORS];
} lf_ws_context;

/* It listens nowhere, and takes up to `connections` adopted sockets. False: see errno. */
bool lf_ws_context_open(lf_ws_context *ws, const struct lws_protocols *protocols,
                        unsigned connections, void *user);

/* Closes its connections too. None of its descriptors may be lost. */
void lf_ws_context_close(lf_ws_context *ws);

bool lf_ws_context_is_lost(const lf_ws_context *ws);

/* Closes the library's own descriptors without calling it. Its memory is given up. */
void lf_ws_context_abandon(lf_ws_context *ws);

#endif
