#include "store/retention/garbage_collect.h"

#include "store/query/subscription.h"

static inline void on_key(lf_store *store, lf_key *key, lf_table_action *act) {
    act(&store->stacks.nodes, &key->stack);
    act(&store->threads, &key->thread);
    act(&store->labels.sets, &key->labels);
}

static void keep_key(lf_store *store, lf_key *key) {
    on_key(store, key, lf_table_keep);
}

static void move_key(lf_store *store, lf_key *key) {
    on_key(store, key, lf_table_move);
}

/* `act_on_key` does to a whole key what `act` does to one reference. */
static void each_reference(lf_store *store, lf_table_action *act, lf_key_change *act_on_key) {
    lf_history *history = &store->history;
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        const lf_array *entries = &lf_history_bucket(history, i)->entries;
        for (uint32_t k = 0; k < entries->count; k++) {
            act_on_key(store, &((lf_bucket_entry *)entries->items)[k].key);
        }
    }
    for (uint32_t i = 0; i < history->spans.count; i++) {
        act_on_key(store, &((lf_span *)history->spans.items)[i].key);
    }
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_thread_entry *thread = lf_store_live_thread(store, i);
        if (thread->parked) {
            act_on_key(store, &thread->span.key);
        }
        if (thread->listed) {
            act_on_key(store, &thread->position);
        }
        act(&store->threads, &((lf_live_thread *)lf_array_at(&store->live, i))->index);
    }
    LF_EACH_SUBSCRIPTION(subscription, store) {
        for (uint32_t i = 0; !subscription->is_feed && i < subscription->sums.rows.count; i++) {
            act_on_key(store, &((lf_subscription_row *)lf_table_at(&subscription->sums, i))->key);
        }
    }
    lf_heaps_each_key(store, act_on_key);
    lf_traces_each_key(store, act_on_key);
    lf_totals_each_stack(store, act);
    lf_holders_each_reference(store, act);
    lf_groups_each_stack(store, act);
    lf_stalls_each_reference(store, act);
    lf_findings_each_stack(store, act);
    lf_findings_each_name(store, act);
    for (uint32_t i = 0; i < store->threads.rows.count; i++) {
        if (*lf_table_mark(&store->threads, i)) {
            act(&store->stacks.strings, &lf_store_thread(store, i)->name);
        }
    }
}

/* A process keeps its [other] for as long as it has a thread that may be forgotten. An [other]
 * has no name to keep. */
static void mark_others(lf_store *store) {
    uint32_t pid = 0;
    *lf_table_mark(&store->threads, LF_OTHER_THREAD) = 1;
    for (uint32_t i = 0; i < store->threads.rows.count; i++) {
        const lf_thread_entry *thread = lf_store_thread(store, i);
        if (thread->row.mark && thread->id.pid != pid) {
            pid = thread->id.pid;
            *lf_table_mark(&store->threads, lf_store_other(store, pid)) = 1;
        }
    }
}

size_t lf_pinned_bytes(lf_store *store, void (*each_stack)(lf_store *, lf_table_action *)) {
    enum { NODE_BYTES = 128 }; /* with its twin, and a frame of its own */
    lf_stacks *stacks = &store->stacks;
    lf_table_mark_all(&stacks->nodes, 0);
    each_stack(store, lf_table_keep);
    size_t nodes = 0;
    for (uint32_t i = stacks->nodes.rows.count; i-- > LF_MARKER_COUNT;) {
        lf_node *node = lf_stacks_node(stacks, i);
        nodes += node->row.mark;
        if (node->row.mark) {
            lf_table_keep(&stacks->nodes, &node->parent);
        }
    }
    return nodes * NODE_BYTES;
}

void lf_collect_garbage(lf_store *store, bool thorough) {
    lf_stacks_clear_scratch(&store->stacks);
    lf_table_mark_all(&store->threads, 0);
    lf_table_mark_all(&store->labels.sets, 0);
    each_reference(store, lf_table_keep, keep_key);
    mark_others(store);

    lf_labels_renumber(&store->labels, &store->stacks);
    bool ids_change = lf_stacks_renumber(&store->stacks, thorough);
    lf_table_renumber(&store->threads);
    each_reference(store, lf_table_move, move_key);

    lf_labels_sweep(&store->labels, &store->stacks);
    lf_stacks_sweep(&store->stacks, ids_change);
    lf_table_sweep(&store->threads);
    lf_table_reindex(&store->totals.rows);
    lf_array_trim(&store->live);
    LF_EACH_SUBSCRIPTION(subscription, store) {
        if (!subscription->is_feed) {
            lf_table_reindex(&subscription->sums);
        } else if (ids_change || subscription->filter.by_operation) {
            lf_subscription_invalidate(subscription);
        }
    }
}
