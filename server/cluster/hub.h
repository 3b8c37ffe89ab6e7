/* The owner's end of the links to its workers. On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_HUB_H
#define LF_CLUSTER_HUB_H

#include "cluster/membership.h"

typedef struct lf_hub lf_hub;

/* How the profiler asks the workers for batches. In batch_requests.c. */
extern const lf_worker_ops lf_hub_worker_ops;

/* Listens for workers, and becomes the profiler's `hub`. False, with errno; that is EADDRINUSE if
 * the family has an owner. */
bool lf_hub_open(lf_membership *membership);

/* The workers find themselves without an owner. Accepts NULL. */
void lf_hub_close(lf_hub *hub);

/* For a forked child: only closes descriptors. */
void lf_hub_abandon(lf_hub *hub);

/* True if the host has closed our descriptors. */
bool lf_hub_is_lost(const lf_hub *hub);

/* Takes no more workers, and sends those that there are a LEAVING or a DISMISSAL. */
void lf_hub_announce_end(lf_hub *hub, lf_message_kind kind);

/* Also sends each worker the desired state and the failover settings, if those have changed. */
void lf_hub_watch(lf_hub *hub, lf_poll_set *poll_set);

/* False if it has found itself lost. */
bool lf_hub_turn(lf_hub *hub, const lf_poll_set *poll_set);

#endif
