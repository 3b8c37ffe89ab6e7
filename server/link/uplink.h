/* A worker's end of the link: it runs the sampler as the owner orders, and sends it the batches.
 * While the owner does not read, or there is none, no batch is taken from the sampler, which has
 * its own bound and keeps the totals. On the server thread, or while it is paused. */
#ifndef LF_LINK_UPLINK_H
#define LF_LINK_UPLINK_H

#include "calls.h"
#include "link/wire.h"

typedef struct {
    lf_profiler *profiler; /* for its sampler; and for its store, which a bequest goes to */
    const lf_ticket *ticket;
    lf_charter *charter;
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

    bool is_heir;
    bool has_retired; /* while it was sampling */
} lf_uplink;

typedef enum {
    LF_UPLINK_UP,
    LF_UPLINK_DOWN,
    LF_UPLINK_REFUSED,
    LF_UPLINK_DISMISSED
} lf_uplink_state;

void lf_uplink_init(lf_uplink *uplink, lf_profiler *profiler, const lf_ticket *ticket,
                    lf_charter *charter);

/* False, with errno, if there is no owner that we can trust. */
bool lf_uplink_connect(lf_uplink *uplink);

/* Starts or stops the sampler. It needs no link. */
void lf_uplink_obey(lf_uplink *uplink, lf_orders orders);

/* Only while it is connected. Unless it stays up, the turn closes the connection. */
void lf_uplink_watch(const lf_uplink *uplink, lf_watch *watch);
lf_uplink_state lf_uplink_turn(lf_uplink *uplink, lf_calls *calls);

/* Has the owner answer the process's own calls, or fails those that it leaves waiting for too
 * long. With or without a link. */
void lf_uplink_forward(lf_uplink *uplink, lf_calls *calls, lf_watch *watch);

/* Stops the sampler, and sends its last batch if that takes no time to speak of. */
void lf_uplink_retire(lf_uplink *uplink);

/* After that, as the process ends: tells how much CPU time its exit has taken. */
void lf_uplink_say_bye(lf_uplink *uplink);

/* For forward.c. */
void lf_uplink_take_reply(lf_calls *calls, lf_bytes message);

#endif
