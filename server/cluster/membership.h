/* What a process has as one of a family, whether it is the owner or a worker. The hub and the link
 * to the owner both work on it. On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_MEMBERSHIP_H
#define LF_CLUSTER_MEMBERSHIP_H

#include "base/call_queue.h"
#include "cluster/deaths.h"
#include "cluster/handoff_spool.h"
#include "profiler/profiler.h"

/* What the family needs of the server above it. */
typedef struct {
    void *context;
    const atomic_bool *is_listening;
    lf_status (*listen)(void *context, const lf_endpoint *endpoint, lf_listening *listening);
    void (*unlisten)(void *context, uint64_t id);
    void (*became_owner)(void *context);
    void (*warn)(void *context, const char *line);
} lf_server_ops;

typedef struct {
    lf_profiler *profiler;
    lf_call_queue *calls;
    lf_server_ops server;

    lf_ticket ticket;
    lf_family_key key;              /* zeroed until it has one; see admission.h */
    lf_failover_settings *failover; /* its version is 0 until there are some */
    lf_spool spool;
    lf_deaths deaths;

    /* The history that is coming in is our own, which we handed off for an exec that failed. */
    bool is_history_ours;
} lf_membership;

#endif
