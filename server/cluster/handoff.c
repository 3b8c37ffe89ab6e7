#include "cluster/worker_link.h"

/* The host is exiting. The newest history goes first, and what does not fit this time is lost. */
#define TIME_TO_BEQUEATH (500 * LF_MILLISECOND)

void lf_hub_dismiss(lf_hub *hub) {
    lf_hub_listen(hub);
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_wire_send(&lf_hub_member(hub, i)->wire, LF_MESSAGE_DISMISSAL, NULL, 0, (lf_bytes){0});
    }
}

typedef struct {
    lf_wire *wire;
    lf_time deadline;
} handoff;

static bool hand_over(handoff *to, lf_message_kind kind, lf_bytes content) {
    return lf_wire_send(to->wire, kind, NULL, 0, content) &&
           lf_wire_drain(to->wire, to->deadline) && lf_clock_now() < to->deadline;
}

static bool hand_over_history(void *context, lf_bytes batch) {
    return hand_over(context, LF_MESSAGE_HISTORY, batch);
}

void lf_hub_hand_off(lf_hub *hub, lf_store *store) {
    for (uint32_t i = 0; hub->failover && i < hub->members.count; i++) {
        lf_worker_link *member = lf_hub_member(hub, i);
        handoff to = {&member->wire, lf_clock_now() + TIME_TO_BEQUEATH};
        const lf_array *rows = &hub->config.processes->rows;
        if (lf_worker_link_is_linked(member) && !member->has_retired && member->has_failover &&
            lf_wire_flush(to.wire) && hand_over(&to, LF_MESSAGE_SUCCESSOR, (lf_bytes){0})) {
            lf_bytes processes = {rows->items, (size_t)rows->count * rows->item_size};
            if (hand_over(&to, LF_MESSAGE_PROCESSES, processes)) {
                lf_budget *budget = hub->config.budget;
                /* Large parts, since each defines its stacks anew. */
                lf_store_replay(store, budget->limit / 8, budget, hand_over_history, &to);
            }
            return;
        }
    }
}
