#include "cluster/handoff.h"

#include "cluster/takeover.h"
#include "cluster/worker_link.h"
#include "profiler/collection.h"

#define TIME_TO_HAND_OFF (750 * LF_MILLISECOND)

/* A fork that has had no link for longer than this has ended, or has run exec. */
#define LONGEST_UNLINKED (2 * LF_SECOND)

typedef struct {
    lf_spool *spool;
    lf_wire *wire; /* or NULL, to use the spool */
    lf_time deadline;
} handoff_target;

static bool give(handoff_target *to, lf_message_kind kind, lf_bytes content) {
    return lf_clock_now() < to->deadline &&
           (to->wire ? lf_wire_send(to->wire, kind, NULL, 0, content) &&
                           lf_wire_drain(to->wire, to->deadline)
                     : lf_spool_push(to->spool, kind, content));
}

static bool give_batch(void *context, lf_bytes batch) {
    return give(context, LF_MESSAGE_HISTORY, batch);
}

static bool give_history(lf_profiler *profiler, handoff_target to) {
    const lf_array *rows = &profiler->processes.rows;
    lf_process_table_read_clocks(&profiler->processes);
    return give(&to, LF_MESSAGE_PROCESSES,
                (lf_bytes){rows->items, (size_t)rows->count * rows->item_size}) &&
           lf_profiler_replay(profiler, give_batch, &to) == LF_OK;
}

/* The oldest worker that can take over and answers; else the oldest that can; else NULL. */
static lf_worker_link *choose_successor(const lf_hub *hub) {
    lf_worker_link *chosen = NULL;
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_worker_link *link = lf_hub_link(hub, i);
        if (lf_worker_link_is_admitted(link) && !link->has_retired && link->failover_version &&
            (!chosen || (chosen->is_late && !link->is_late))) {
            chosen = link;
        }
    }
    return chosen;
}

void lf_handoff_give(lf_hub *hub) {
    lf_membership *membership = hub->membership;
    lf_spool *spool = &membership->spool;
    lf_takeover_drain_spool(membership);
    lf_hub_announce_end(hub, LF_MESSAGE_LEAVING);
    lf_profiler_collect(membership->profiler, LF_WANTED_NOTHING);
    lf_worker_link *successor = choose_successor(hub);
    bool expects_fork = lf_clock_now() - LONGEST_UNLINKED < spool->header->unlinked_at;
    if (!membership->failover->version || !(successor || expects_fork)) {
        return;
    }
    handoff_target to = {spool, NULL, lf_clock_now() + TIME_TO_HAND_OFF};
    if (successor && successor->spool != spool->id) {
        to.wire = &successor->wire;
        if (give(&to, LF_MESSAGE_HANDOFF_BEGIN, (lf_bytes){0}) &&
            give_history(membership->profiler, to)) {
            give(&to, LF_MESSAGE_HANDOFF_END, (lf_bytes){0});
        }
        return;
    }
    if (successor) {
        lf_wire_send(&successor->wire, LF_MESSAGE_SUCCESSOR, NULL, 0, (lf_bytes){0});
    }
    spool->header->is_incomplete = true;
    spool->header->is_incomplete = !give_history(membership->profiler, to);
}
