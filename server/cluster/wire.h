/* One end of a connection between a worker and the owner: whole messages over a Unix socket that
 * never blocks. On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_WIRE_H
#define LF_CLUSTER_WIRE_H

#include "base/descriptor.h"
#include "base/socket_peer.h"
#include "cluster/message.h"
#include "model/record.h"

/* Starts as `lf_wire_of`. */
typedef struct {
    lf_descriptor socket;

    /* Who is at the other end; until that is known, the ids are all ones. Where the kernel cannot
     * say at once, it is learnt from the first message, and so the owner sends a GREETING. */
    bool knows_peer;
    struct ucred peer;

    lf_buffer out;
    size_t sent;
    bool is_broken; /* the other end takes no more, but may have left messages to read */

    lf_record_header header;
    size_t received; /* of the current message, its header included */
    lf_buffer in;    /* `failed` while the message is being thrown away */
} lf_wire;

static inline lf_wire lf_wire_of(lf_budget *budget) {
    return (lf_wire){.peer = {-1, (uid_t)-1, (gid_t)-1}, .out.budget = budget, .in.budget = budget};
}

/* Sockets, named after the ticket in the abstract namespace: no file to leave behind, and any user
 * can reach it. Only one process can listen, which elects the owner. False: see errno. */
bool lf_wire_listen(lf_descriptor *listener, const lf_ticket *ticket);
bool lf_wire_connect(lf_wire *wire, const lf_ticket *ticket);
bool lf_wire_accept(lf_wire *wire, const lf_descriptor *listener);

/* It can be connected again afterwards. */
void lf_wire_close(lf_wire *wire);

/* Queues a message, and sends what the socket takes. False without memory. */
bool lf_wire_send(lf_wire *wire, lf_message_kind kind, const void *body, size_t size,
                  lf_bytes tail);

/* Sends what the socket takes. True once nothing is queued. */
bool lf_wire_flush(lf_wire *wire);

static inline bool lf_wire_is_clear(const lf_wire *wire) {
    return !wire->out.size;
}

/* Sleeps until there is something to read or to send, or the deadline. */
void lf_wire_wait(const lf_wire *wire, bool to_read, lf_time deadline);

/* Flushes until then. */
bool lf_wire_drain(lf_wire *wire, lf_time deadline);

typedef enum {
    LF_WIRE_NOTHING,
    LF_WIRE_MESSAGE,
    LF_WIRE_SKIPPED, /* there was no memory for one */
    LF_WIRE_ENDED,   /* also for a message over `longest`, and a descriptor that the host closed */
} lf_wire_outcome;

/* `content` is aligned for any struct, and valid until the next call. */
lf_wire_outcome lf_wire_receive(lf_wire *wire, size_t longest, lf_message_kind *kind,
                                lf_bytes *content);

#endif
