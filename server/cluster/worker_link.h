/* The inside of the hub, and of its link to one worker. On the server thread, or while it is
 * paused. */
#ifndef LF_CLUSTER_WORKER_LINK_H
#define LF_CLUSTER_WORKER_LINK_H

#include "cluster/admission.h"
#include "cluster/hub.h"
#include "cluster/wire.h"

typedef struct {
    lf_wire wire;
    uint32_t events; /* the epoll events that are watched */
    bool is_closed;  /* it stays in the list until no round numbers the links */

    /* From its hello. */
    uint32_t pid; /* 0 until it is admitted */
    lf_rights rights;
    uint32_t spool; /* the id of the worker's spool */

    bool has_retired;
    bool is_desired_due;
    size_t owner_state_due;    /* how many bytes of `own_state` it must be sent */
    uint64_t failover_version; /* of the worker's failover settings, or 0 */

    uint64_t request;  /* the number of the unanswered batch request, or 0 */
    bool is_awaited;   /* the current round of batch requests waits for it */
    bool is_late;      /* it missed a round's deadline, and has not answered since */
    bool holds_answer; /* the answer is to be held, and not passed on */
    lf_bytes held;     /* that answer; nothing more is read meanwhile */

    /* As of its last batch. */
    lf_time heard_at;
    bool sampling;
    uint32_t cost;
    lf_time cpu;

    struct lf_relayed {
        lf_call *call; /* NULL in a free slot */
        uint64_t id;
        size_t sent;
        lf_time sent_at;
    } calls[LF_MAX_RELAYED];
} lf_worker_link;

struct lf_hub {
    lf_membership *membership;
    lf_descriptor listener;
    lf_descriptor poller; /* of the links' sockets */
    lf_time accept_at;    /* the listener is left alone until then */
    lf_time warn_at;      /* of workers that wait for a descriptor; 0 if none, LF_NEVER once done */
    lf_array links;       /* lf_worker_link *, oldest first */
    lf_desired_state desired;

    bool is_in_round;
    uint64_t requests; /* how many there have been */
    lf_time requested_at;

    /* For health.c. */
    lf_time checked_at;
    lf_time read_files_at;
    bool has_counted_kills;
    int64_t latest_oom_kills;
    uint64_t rss_of_own_stacks;
    lf_last_state own_state;
};

static inline lf_worker_link *lf_hub_link(const lf_hub *hub, uint32_t index) {
    return *(lf_worker_link **)lf_array_at(&hub->links, index);
}

static inline bool lf_worker_link_is_admitted(const lf_worker_link *link) {
    return link->pid && !link->is_closed;
}

/* --- hub.c --- */

/* Accepts the new connections, and takes in what all links have sent. */
void lf_hub_receive(lf_hub *hub);

void lf_hub_update_desired_state(lf_hub *hub);

/* The part of `lf_hub_watch` that leaves out the listener. */
void lf_hub_watch_links(lf_hub *hub, lf_poll_set *poll_set);

/* --- health.c --- */

void lf_hub_on_admission(lf_hub *hub, lf_worker_link *link);

/* In each turn, after what the links have sent. While sampling, there is a turn every second. */
void lf_hub_check_health(lf_hub *hub);

/* --- worker_link.c --- */

/* Takes in what it has sent, up to a held answer. */
void lf_worker_link_receive(lf_hub *hub, lf_worker_link *link);

/* Sends what it is due, as far as it has room. */
void lf_worker_link_send_due(lf_hub *hub, lf_worker_link *link);

void lf_worker_link_set_late(lf_hub *hub, lf_worker_link *link, bool is_late);

/* Closes its connection, and ends its process if it was admitted. */
void lf_worker_link_close(lf_hub *hub, lf_worker_link *link);

/* --- worker_calls.c: a worker's own calls, which the owner answers --- */

/* `message` is a CALL or a CANCEL. */
void lf_relay_take(lf_hub *hub, lf_worker_link *link, lf_message_kind kind, lf_bytes message);
void lf_relay_send(lf_worker_link *link);
void lf_relay_watch(const lf_worker_link *link, lf_poll_set *poll_set);
void lf_relay_cancel_all(lf_worker_link *link);

#endif
