/* A worker's end of the link: it runs the sampler as the owner orders, and sends it the batches.
 * While the owner does not read, or there is none, no batch is taken from the sampler, which has
 * its own bound and keeps the totals. On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_OWNER_LINK_H
#define LF_CLUSTER_OWNER_LINK_H

#include "api/local_calls.h"
#include "cluster/wire.h"

typedef struct {
    lf_profiler *profiler; /* for its sampler; and for its store, which a handoff goes to */
    const lf_ticket *ticket;
    lf_failover_settings *failover;
    lf_wire wire;
    uint64_t links; /* how many there have been */

    lf_orders orders; /* the last */
    bool sampling;
    bool is_new;       /* it has had no orders from an owner */
    lf_time start_cpu; /* what the process used before it was sampled, until that is sent */

    bool afresh;
    lf_time batch_due; /* or LF_NEVER */
    lf_question question;
    char name[LF_LONGEST_NAME + 1];

    bool is_successor;
    bool has_retired; /* while it was sampling */
} lf_owner_link;

typedef enum {
    LF_OWNER_LINK_UP,
    LF_OWNER_LINK_DOWN,
    LF_OWNER_LINK_REFUSED,
    LF_OWNER_LINK_DISMISSED
} lf_owner_link_state;

void lf_owner_link_init(lf_owner_link *owner_link, lf_profiler *profiler, const lf_ticket *ticket,
                        lf_failover_settings *failover);

/* False, with errno, if there is no owner that we can trust. */
bool lf_owner_link_connect(lf_owner_link *owner_link);

/* Starts or stops the sampler. It needs no link. */
void lf_owner_link_obey(lf_owner_link *owner_link, lf_orders orders);

/* Only while it is connected. Unless it stays up, the turn closes the connection. */
void lf_owner_link_watch(const lf_owner_link *owner_link, lf_poll_set *watch);
lf_owner_link_state lf_owner_link_turn(lf_owner_link *owner_link, lf_call_queue *calls);

/* Has the owner answer the process's own calls, or fails those that it leaves waiting for too
 * long. With or without a link. */
void lf_owner_link_forward(lf_owner_link *owner_link, lf_call_queue *calls, lf_poll_set *watch);

/* Stops the sampler, and sends its last batch if that takes no time to speak of. */
void lf_owner_link_retire(lf_owner_link *owner_link);

/* After that, as the process ends: tells how much CPU time its exit has taken. */
void lf_owner_link_say_bye(lf_owner_link *owner_link);

/* For forward.c. */
void lf_owner_link_take_reply(lf_call_queue *calls, lf_bytes message);

#endif
