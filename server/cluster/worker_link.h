/* One worker, as the owner talks to it. Inside the hub; server thread only. */
#ifndef LF_CLUSTER_WORKER_LINK_H
#define LF_CLUSTER_WORKER_LINK_H

#include "cluster/hub.h"
#include "cluster/wire.h"

enum { LF_MAX_RELAYED = 8 };

typedef struct {
    lf_wire wire;
    uint32_t pid; /* 0 until it has said hello */
    bool is_gone; /* it stays in the list until the hub's next turn */
    bool has_retired;
    bool has_failover;
    bool awaits_room;
    bool orders_due;
    uint64_t failover; /* the hash of the last that it was due */

    uint64_t question; /* the one that it has still to answer, or 0 */
    bool is_late;
    bool holds;      /* the answer, instead of passing it on */
    lf_bytes answer; /* while it is held, nothing more is read */

    /* As of its last batch. */
    bool sampling;
    uint32_t cost;
    lf_time cpu;

    struct lf_relayed {
        lf_call *call; /* NULL in a free slot */
        uint64_t id;
        size_t sent;
        lf_time spoken_at;
    } calls[LF_MAX_RELAYED];
} lf_worker_link;

struct lf_hub {
    lf_hub_config config;
    lf_descriptor listener;
    lf_descriptor poller; /* of the members' sockets */
    lf_time resting_until;
    lf_array members; /* lf_worker_link *, oldest first */
    lf_orders orders;
    const lf_failover_settings *failover;
    uint64_t questions;
};

static inline lf_worker_link *lf_hub_member(const lf_hub *hub, uint32_t index) {
    return *(lf_worker_link **)lf_array_at(&hub->members, index);
}

static inline bool lf_worker_link_is_linked(const lf_worker_link *member) {
    return member->pid && !member->is_gone;
}

/* Takes in what it has sent, up to a held answer. */
void lf_worker_link_listen(lf_hub *hub, lf_worker_link *member);

/* Sends what it is due, as far as it has room. */
void lf_worker_link_tell(lf_hub *hub, lf_worker_link *member);

/* Closes its connection, and ends its process if it had one. */
void lf_worker_link_drop(lf_hub *hub, lf_worker_link *member);

/* Accepts the new connections, and listens to all that have something to say. */
void lf_hub_listen(lf_hub *hub);

/* --- relay.c: a worker's own calls, which the owner answers --- */

/* `message` is a CALL or a CANCEL. */
void lf_relay_take(lf_hub *hub, lf_worker_link *member, lf_message_kind kind, lf_bytes message);
void lf_relay_send(lf_worker_link *member);
void lf_relay_watch(const lf_worker_link *member, lf_poll_set *watch);
void lf_relay_cancel_all(lf_worker_link *member);

#endif
