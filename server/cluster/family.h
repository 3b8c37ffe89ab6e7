/* A process's part in its family, and how that changes.
 *
 *            enter                      the owner is gone, and we are first to take its name
 *   ALONE ---------> OWNER or WORKER    WORKER ----------------------------------------> OWNER
 *
 * On the server thread, or while it is paused. The functions are as their namesakes in server.h. */
#ifndef LF_CLUSTER_FAMILY_H
#define LF_CLUSTER_FAMILY_H

#include "cluster/owner_link.h"
#include "http/network.h"

typedef struct {
    lf_profiler *profiler;
    lf_network *network;
    lf_call_queue *calls;

    _Atomic lf_role role; /* any thread may read this */
    lf_ticket ticket;
    lf_failover_settings *failover; /* its hash is 0 until there is one */

    /* Set when the page is closed. It is shared with forked children, which may not have said hello
     * by then, and would otherwise take the silence for a death. */
    atomic_bool *dismissed;

    lf_time retry_at; /* when to mend what is missing; or 0 */
    lf_time retry_after;
    lf_owner_link owner_link;
    char complaint[200]; /* for the server to say and empty */
    uint64_t listener;   /* one that we opened by the failover settings, or 0 */
} lf_family;

void lf_family_init(lf_family *family, lf_profiler *profiler, lf_network *network,
                    lf_call_queue *calls);

lf_status lf_family_enter(lf_family *family, const lf_ticket *ticket, bool may_own);
lf_status lf_family_follow(lf_family *family, const lf_family *parent);
void lf_family_set_failover(lf_family *family, const lf_failover_settings *failover);
void lf_family_leave(lf_family *family);

/* The process exits: a worker sends its last batch, and an owner names an successor. */
void lf_family_retire(lf_family *family);

/* After that, if the process lives on after all. */
void lf_family_reenter(lf_family *family, bool may_own);

void lf_family_abandon(lf_family *family);
void lf_family_destroy(lf_family *family);

void lf_family_watch(lf_family *family, lf_poll_set *watch);
void lf_family_turn(lf_family *family, const lf_poll_set *watch);

#endif
