#include "store/retention/garbage_collect.h"

#include "store/query/subscription.h"

static void mark(const lf_table *table, uint32_t *reference) {
    *lf_table_mark(table, *reference) = 1;
}

static void on_key(lf_store *store, lf_key *key, lf_table_action *act) {
    if (key->stack != LF_NONE) {
        act(&store->stacks.nodes, &key->stack);
    }
    act(&store->threads, &key->thread);
    act(&store->labels.sets, &key->labels);
}

typedef struct {
    lf_store *store;
    lf_table_action *act;
} key_action;

static void act_on_key(void *context, lf_key *key) {
    const key_action *action = context;
    on_key(action->store, key, action->act);
}

static void each_reference(lf_store *store, lf_table_action *act) {
    lf_history *history = &store->history;
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        const lf_array *entries = &lf_history_bucket(history, i)->entries;
        for (uint32_t k = 0; k < entries->count; k++) {
            on_key(store, &((lf_bucket_entry *)entries->items)[k].key, act);
        }
    }
    for (uint32_t i = 0; i < history->spans.count; i++) {
        on_key(store, &((lf_span *)history->spans.items)[i].key, act);
    }
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_thread_entry *thread = lf_store_thread(store, lf_store_live(store, i));
        if (thread->parked) {
            on_key(store, &thread->span.key, act);
        }
        if (thread->listed) {
            on_key(store, &thread->position, act);
        }
        act(&store->threads, &((lf_live_thread *)lf_array_at(&store->live, i))->index);
    }
    LF_EACH_SUBSCRIPTION(subscription, store) {
        for (uint32_t i = 0; !subscription->is_view && i < subscription->sums.rows.count; i++) {
            on_key(store, &((lf_subscription_row *)lf_table_at(&subscription->sums, i))->key, act);
        }
    }
    lf_heaps_each_key(store, act_on_key, &(key_action){store, act});
    lf_traces_each_key(store, act_on_key, &(key_action){store, act});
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

/* A process keeps its [other] for as long as it has a thread that may be forgotten. */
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

size_t lf_store_pinned(lf_store *store, void (*each_stack)(lf_store *, lf_table_action *)) {
    enum { NODE_BYTES = 128 }; /* with its twin, and a frame of its own */
    lf_stacks *stacks = &store->stacks;
    lf_table_mark_all(&stacks->nodes, 0);
    each_stack(store, mark);
    size_t nodes = 0;
    for (uint32_t i = stacks->nodes.rows.count; i-- > LF_MARKER_COUNT;) {
        lf_node *node = lf_stacks_node(stacks, i);
        nodes += node->row.mark;
        if (node->row.mark && node->parent != LF_NONE) {
            mark(&stacks->nodes, &node->parent);
        }
    }
    return nodes * NODE_BYTES;
}

void lf_store_collect(lf_store *store, bool thorough) {
    lf_stacks_clear_scratch(&store->stacks);
    lf_table_mark_all(&store->threads, 0);
    lf_table_mark_all(&store->labels.sets, 0);
    each_reference(store, mark);
    mark_others(store);

    lf_labels_renumber(&store->labels, &store->stacks);
    bool ids_change = lf_stacks_renumber(&store->stacks, thorough);
    lf_table_renumber(&store->threads);
    each_reference(store, lf_table_move);

    lf_labels_sweep(&store->labels, &store->stacks);
    lf_stacks_sweep(&store->stacks, ids_change);
    lf_table_sweep(&store->threads);
    lf_table_reindex(&store->totals.rows);
    lf_array_trim(&store->live);
    LF_EACH_SUBSCRIPTION(subscription, store) {
        if (!subscription->is_view) {
            lf_table_reindex(&subscription->sums);
        } else if (ids_change || subscription->filter.by_operation) {
            lf_subscription_invalidate(subscription);
        }
    }
}
