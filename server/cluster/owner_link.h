/* A worker's end of the link: it runs the sampler as the owner wants, and sends it the batches.
 * While the owner does not read, or there is none, no batch is taken from the sampler, which has
 * its own bound and keeps the totals. On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_OWNER_LINK_H
#define LF_CLUSTER_OWNER_LINK_H

#include "cluster/membership.h"
#include "cluster/wire.h"

typedef struct {
    lf_membership *membership;
    uint64_t connections; /* how many there have been */

    /* Of the current connection. */
    lf_wire wire;
    bool has_said_hello;
    bool is_owner_leaving; /* it then takes no batch that it has not asked for */
    bool is_successor;
    bool has_lost_history; /* of a handoff that is coming in */
    unsigned notes_sent;
    lf_last_state owner_state; /* its pid is 0 until the owner has sent one */
    lf_batch_request request;
    char name[LF_LONGEST_NAME + 1]; /* of the request's listing */

    lf_desired_state desired; /* the owner's latest */
    bool has_desired;
    bool sampling;
    bool has_retired;  /* it has stopped sampling in order to exit */
    lf_time start_cpu; /* what the process used before it was sampled, until that is sent */
    lf_time batch_due; /* or LF_NEVER */
} lf_owner_link;

typedef enum {
    LF_OWNER_LINK_UP,
    LF_OWNER_LINK_DOWN,
    LF_OWNER_LINK_REFUSED,
    LF_OWNER_LINK_DISMISSED
} lf_owner_link_state;

void lf_owner_link_init(lf_owner_link *link, lf_membership *membership);

/* False, with errno, if there is no owner that we can trust. */
bool lf_owner_link_connect(lf_owner_link *link);

/* Starts or stops the sampler. It needs no connection. */
void lf_owner_link_apply(lf_owner_link *link, lf_desired_state desired);

/* Only while it is connected. Unless it stays up, the turn closes the connection. */
void lf_owner_link_watch(const lf_owner_link *link, lf_poll_set *poll_set);
lf_owner_link_state lf_owner_link_turn(lf_owner_link *link);

/* Stops the sampler, and sends its last batch unless the owner reads nothing until `deadline`. */
void lf_owner_link_retire(lf_owner_link *link, lf_time deadline);

/* After that, as the process ends: tells how much CPU time its exit has taken. */
void lf_owner_link_say_bye(lf_owner_link *link);

/* --- forward_calls.c --- */

/* Has the owner answer the process's own calls, or fails those that it leaves waiting for too
 * long. With or without a connection. */
void lf_forward_calls(lf_owner_link *link, lf_poll_set *poll_set);

void lf_forward_take_reply(lf_call_queue *calls, lf_bytes message);

#endif
