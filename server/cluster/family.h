/* A process's part in its family, and how that changes.
 *
 *            enter                      the owner is gone, and we are first to take its name
 *   ALONE ---------> OWNER or WORKER    WORKER ----------------------------------------> OWNER
 *
 * On the server thread, or while it is paused. The functions are as their namesakes in server.h. */
#ifndef LF_CLUSTER_FAMILY_H
#define LF_CLUSTER_FAMILY_H

#include "cluster/owner_link.h"

typedef struct {
    _Atomic lf_role role; /* any thread may read this */
    lf_membership membership;
    lf_owner_link owner_link;

    lf_time retry_at; /* when to try again for a missing link, hub or listener; or 0 */
    lf_time retry_after;
    uint64_t listener; /* one that we opened by the failover settings, or 0 */
} lf_family;

void lf_family_init(lf_family *family, lf_profiler *profiler, lf_call_queue *calls,
                    lf_server_ops server);

lf_status lf_family_enter(lf_family *family, const lf_ticket *ticket, bool may_own);
lf_status lf_family_follow(lf_family *family, const lf_family *parent);
void lf_family_set_failover(lf_family *family, const lf_failover_settings *failover);
void lf_family_leave(lf_family *family);

/* A worker that takes over may have no right to read the files, and must not bring back a token
 * that has been replaced. So the failover settings follow a listener that has the same files. */
void lf_family_renew_secrets(lf_family *family, const lf_endpoint *in_use);

/* Before a fork, so that an exit right after it leaves the history for the child. */
void lf_family_expect_child(lf_family *family);

/* The process is about to exit. A worker whose owner is gone or going links to the next one, or
 * becomes it, without the usual delay. It blocks for a bounded time. */
void lf_family_claim_if_orphaned(lf_family *family);

/* The process exits: a worker sends its last batch, and an owner hands its history on. */
void lf_family_retire(lf_family *family);

/* After that, if the process lives on after all. */
void lf_family_reenter(lf_family *family, bool may_own);

void lf_family_abandon(lf_family *family);
void lf_family_destroy(lf_family *family);

void lf_family_watch(lf_family *family, lf_poll_set *poll_set);
void lf_family_turn(lf_family *family, const lf_poll_set *poll_set);

#endif
