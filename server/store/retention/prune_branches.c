#include "store/retention/prune_branches.h"

#include "store/query/subscription.h"

/* A bucket's time in each mode counts as WHOLE. A branch with this much of any of them stays. */
enum { WHOLE = 1 << 28 };
static const lf_weight heavy_shares[LF_PRUNINGS] = {
    [LF_PRUNED_LIGHTLY] = WHOLE / 256,
    [LF_PRUNED_HARD] = WHOLE / 32,
};

typedef struct {
    lf_stacks *stacks;
    lf_weight heavy;
    uint32_t stamp; /* the mark of the nodes whose weight is that in this bucket */
} branch_weights;

static bool is_heavy(const branch_weights *self, const lf_node *node) {
    return node->row.mark == self->stamp && node->weight >= self->heavy;
}

/* The callers of a heavy node are heavy already, so only the light end of a stack is walked. */
static void weigh(branch_weights *self, uint32_t stack, lf_weight share) {
    while (stack != LF_NONE && !is_heavy(self, lf_stacks_node(self->stacks, stack))) {
        lf_node *node = lf_stacks_node(self->stacks, stack);
        node->weight = share + (node->row.mark == self->stamp ? node->weight : 0);
        node->row.mark = self->stamp;
        stack = node->parent;
    }
}

static uint32_t replacement_of(const branch_weights *self, uint32_t stack) {
    uint32_t heavy = stack;
    while (heavy != LF_NONE && !is_heavy(self, lf_stacks_node(self->stacks, heavy))) {
        heavy = lf_stacks_node(self->stacks, heavy)->parent;
    }
    if (heavy == stack || stack < LF_MARKER_COUNT) {
        return stack;
    }
    uint32_t cut = lf_stacks_call(self->stacks, heavy, LF_OVERFLOW, 0);
    return cut == LF_NONE ? LF_OVERFLOW : cut;
}

static bool prune_bucket(branch_weights *self, lf_bucket *bucket) {
    lf_bucket_entry *entries = bucket->entries.items;
    double totals[LF_SOURCES][LF_ROW_WEIGHTS] = {{0}};
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        for (int column = 0; column < LF_ROW_WEIGHTS; column++) {
            totals[entries[i].key.source][column] += (double)entries[i].columns[column];
        }
    }
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        double most = 0;
        for (int column = 0; column < LF_ROW_WEIGHTS; column++) {
            double share =
                (double)entries[i].columns[column] / (totals[entries[i].key.source][column] + 1);
            most = share > most ? share : most;
        }
        weigh(self, entries[i].key.stack, (lf_weight)(most * WHOLE));
    }
    bool changed = false;
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        uint32_t stack = replacement_of(self, entries[i].key.stack);
        changed |= stack != entries[i].key.stack;
        entries[i].key.stack = stack;
    }
    return changed;
}

bool lf_prune_branches(lf_store *store, lf_time horizon, lf_pruning pruning) {
    lf_history *history = &store->history;
    bool changed = false;
    lf_stacks_clear_scratch(&store->stacks);
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        lf_bucket *bucket = lf_history_bucket(history, i);
        if (bucket->end <= horizon && bucket->pruning < pruning) {
            bucket->pruning = pruning;
            branch_weights weights = {&store->stacks, heavy_shares[pruning], i + 1};
            if (prune_bucket(&weights, bucket)) {
                lf_history_tidy(history, bucket);
                changed = true;
            }
        }
    }
    store->pruned_until[pruning] = lf_time_max(store->pruned_until[pruning], horizon);
    if (changed) {
        lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    }
    return changed;
}
