#include "store/query/subscription.h"

void lf_subscription_open(lf_subscription *subscription, lf_store *store, const lf_query *query,
                          lf_budget *budget, bool is_feed) {
    size_t row_size =
        sizeof(lf_subscription_row) + lf_modes_of(query->mode).count * sizeof(lf_weight);
    *subscription = (lf_subscription){
        .next = store->subscriptions,
        .store = store,
        .from = store->watermark,
        .until = LF_FOREVER,
        .sums = lf_table_of(budget, row_size, is_feed ? offsetof(lf_key, labels) : sizeof(lf_key)),
        .is_feed = is_feed,
        .is_stale = is_feed,
        .exited = lf_array_of(budget, sizeof(lf_gone)),
        .gone = lf_array_of(budget, sizeof(lf_gone)),
    };
    lf_filter_init(&subscription->filter, query);
    store->subscriptions = subscription;
}

void lf_subscription_invalidate(lf_subscription *subscription) {
    subscription->is_stale = true;
    lf_table_release(&subscription->sums);
    lf_array_release(&subscription->exited);
    lf_array_release(&subscription->gone);
}

void lf_subscription_close(lf_subscription *subscription) {
    lf_subscription **link = &subscription->store->subscriptions;
    while (*link != subscription) {
        link = &(*link)->next;
    }
    *link = subscription->next;
    lf_subscription_invalidate(subscription);
}

/* One subscription may not crowd out the replies that share its budget. */
static bool is_full(const lf_subscription *subscription, const lf_array *array) {
    size_t share = array->budget->limit / (subscription->is_feed ? 16 : 4);
    return (size_t)array->count * array->item_size >= share;
}

static bool add_to_sums(lf_subscription *subscription, lf_key key, lf_weights weights) {
    lf_table *sums = &subscription->sums;
    lf_subscription_row *row =
        lf_table_get(sums, lf_table_intern_if(sums, &key, !is_full(subscription, &sums->rows)));
    if (row) {
        lf_weights_add_packed(row->weights, lf_modes_of(subscription->filter.mode), weights);
    }
    return row != NULL;
}

/* A thread can be renamed until it exits, so a recording filters as late as it can. What it has
 * put on [other] has passed already. */
static bool recording_keeps(const lf_subscription *subscription, uint32_t thread) {
    return lf_store_thread(subscription->store, thread)->id.id == LF_NO_THREAD ||
           lf_filter_passes_thread(&subscription->filter, subscription->store, thread);
}

static lf_key key_at(const lf_subscription *subscription, uint32_t index) {
    return ((lf_subscription_row *)lf_table_at(&subscription->sums, index))->key;
}

static lf_weights weights_at(const lf_subscription *subscription, uint32_t index) {
    const lf_subscription_row *row = lf_table_at(&subscription->sums, index);
    return lf_weights_unpack(row->weights, lf_modes_of(subscription->filter.mode));
}

/* Rebuilds a recording's table in place. Forgotten threads go to [other], and with `all_dead` so
 * do all that have exited. The `drop` lightest rows go to [overflow]. */
static void shrink(lf_subscription *subscription, bool all_dead, uint32_t drop) {
    uint32_t count = subscription->sums.rows.count;
    lf_cull cull = {0};
    for (uint32_t i = 0; i < count; i++) {
        lf_weights weights = weights_at(subscription, i);
        lf_cull_count(&cull, lf_importance_in(&weights, subscription->filter.mode));
    }
    lf_cull_aim(&cull, drop);
    lf_table_clear(&subscription->sums);
    for (uint32_t i = 0; i < count; i++) {
        lf_key key = key_at(subscription, i);
        lf_weights weights = weights_at(subscription, i);
        const lf_thread_entry *thread = lf_store_thread(subscription->store, key.thread);
        bool anonymous = thread->forgotten || (all_dead && thread->exit_number);
        bool dropped = lf_cull_drops(&cull, lf_importance_in(&weights, subscription->filter.mode));
        bool kept = recording_keeps(subscription, key.thread);
        if (anonymous && !kept) {
            continue;
        }
        key.thread = anonymous ? lf_store_other(subscription->store, thread->id.pid) : key.thread;
        if ((dropped || !add_to_sums(subscription, key, weights)) && kept) {
            lf_weights_add(&subscription->spill, weights);
        }
    }
}

static void record(lf_subscription *subscription, lf_key key, lf_weights weights) {
    if (add_to_sums(subscription, key, weights)) {
        return;
    }
    uint32_t full = subscription->sums.rows.count;
    shrink(subscription, true, 0);
    if (subscription->sums.rows.count > full - full / 4) {
        shrink(subscription, true, full / 2);
    }
    if (!add_to_sums(subscription, key, weights) && recording_keeps(subscription, key.thread)) {
        lf_weights_add(&subscription->spill, weights);
    }
}

lf_key lf_subscription_feed_key(const lf_subscription *subscription, lf_key key) {
    const lf_store *store = subscription->store;
    return (lf_key){
        .stack = lf_stacks_shown(&store->stacks, key.stack, subscription->filter.lines),
        .thread = subscription->filter.by_operation ? lf_labels_operation(store, key.labels) : 0,
    };
}

static void change_feed(lf_subscription *subscription, lf_key key, lf_weights weights, int sign) {
    lf_weights change = {{0}};
    change.of[subscription->filter.mode] = sign * weights.of[subscription->filter.mode];
    if (!subscription->is_stale && change.of[subscription->filter.mode] &&
        !add_to_sums(subscription, lf_subscription_feed_key(subscription, key), change)) {
        lf_subscription_invalidate(subscription);
    }
}

static void take(void *context, lf_key key, const lf_weights *given) {
    lf_subscription *subscription = context;
    lf_weights weights = lf_filter_weights(&subscription->filter, given);
    if (subscription->is_stale || !lf_weight_in(weights, subscription->filter.mode) ||
        !lf_filter_passes_rest(&subscription->filter, subscription->store, key)) {
        return;
    }
    bool passes = lf_filter_passes_thread(&subscription->filter, subscription->store, key.thread);
    if (subscription->is_feed) {
        change_feed(subscription, key, weights, passes);
    } else if (passes || lf_store_thread(subscription->store, key.thread)->id.id != LF_NO_THREAD) {
        key.stack =
            lf_stacks_shown(&subscription->store->stacks, key.stack, subscription->filter.lines);
        record(subscription, lf_filter_split(&subscription->filter, key), weights);
    }
}

/* A feed is of the history, which has nothing from before a reset. */
static lf_time start_of(const lf_subscription *subscription) {
    return subscription->is_feed ? lf_time_max(subscription->from, subscription->store->reset_at)
                                 : subscription->from;
}

static void take_back(void *context, lf_key key, const lf_weights *weights) {
    change_feed(context, key, *weights, -1);
}

void lf_subscription_slide(lf_subscription *subscription, lf_time from) {
    if (from < subscription->from ||
        lf_history_floor(&subscription->store->history, subscription->from) < subscription->from) {
        lf_subscription_invalidate(subscription);
    } else if (from > subscription->from) {
        lf_window left = {subscription->store, &subscription->filter, subscription->from,
                          .to = from};
        lf_window_source(&left).visit(&left, (lf_sink){take_back, subscription});
        subscription->from = from;
    }
}

static void visit_recording(const void *context, lf_sink sink) {
    const lf_subscription *subscription = context;
    for (uint32_t i = 0; i < subscription->sums.rows.count; i++) {
        if (recording_keeps(subscription, key_at(subscription, i).thread)) {
            lf_weights weights = weights_at(subscription, i);
            sink.take(sink.context, key_at(subscription, i), &weights);
        }
    }
    sink.take(sink.context, lf_stateless_key(LF_OVERFLOW, LF_OTHER_THREAD), &subscription->spill);
    lf_window_visit_heaps(&(lf_window){subscription->store, &subscription->filter,
                                       subscription->from, .to = subscription->until + 1},
                          sink);
}

lf_sample_source lf_subscription_source(const lf_subscription *subscription) {
    return (lf_sample_source){visit_recording, subscription, NULL,
                              subscription->from / LF_SECOND * LF_SECOND, subscription->until};
}

void lf_subscriptions_sample(lf_store *store, lf_time time, lf_time end,
                             const lf_bucket_entry *entry) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        /* Task time comes in lumps, which a date near a recording's end must not shut out. */
        bool by_batch = entry->key.source != LF_SOURCE_THREADS && !subscription->is_feed &&
                        end >= subscription->from;
        if (by_batch || (time >= start_of(subscription) && time <= subscription->until)) {
            lf_weights weights = lf_entry_weights(entry);
            take(subscription, entry->key, &weights);
        }
    }
}

void lf_subscriptions_span(lf_store *store, const lf_span *span) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        lf_span_visit(span, start_of(subscription), subscription->until,
                      (lf_sink){take, subscription});
    }
}

static bool is_heap_feed(const lf_subscription *subscription) {
    return subscription->is_feed && lf_filter_wants(&subscription->filter, LF_SOURCE_HEAP);
}

void lf_subscriptions_block(lf_store *store, const lf_heap_block *block, int sign) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        if (block->bytes && is_heap_feed(subscription) && block->time >= subscription->from) {
            lf_weights weights = {{[LF_MODE_HEAP] = sign * block->bytes,
                                   [LF_MODE_HEAP_OBJECTS] = sign * (lf_weight)block->objects}};
            take(subscription, block->key, &weights);
        }
    }
}

/* Only a feed that was shown a row is told that it has gone, so the list is bounded. */
static void add_gone(lf_subscription *subscription, lf_array *list, uint64_t listed, lf_gone gone) {
    bool shown = listed && listed <= subscription->batches &&
                 lf_pid_passes(subscription->filter.pid, gone.pid);
    if (shown && !subscription->is_stale && !lf_array_append(list, &gone, 1)) {
        lf_subscription_invalidate(subscription);
    }
}

void lf_subscriptions_exit(lf_store *store, uint32_t thread) {
    const lf_thread_entry *entry = lf_store_thread(store, thread);
    LF_EACH_SUBSCRIPTION(subscription, store) {
        add_gone(subscription, &subscription->exited, entry->listed,
                 (lf_gone){entry->id.id, entry->id.pid});
    }
}

void lf_subscriptions_group_gone(lf_store *store, const lf_group *group) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        add_gone(subscription, &subscription->gone, group->listed,
                 (lf_gone){group->shown.id, group->shown.pid});
    }
}

typedef struct {
    lf_subscription *subscription;
    uint32_t thread;
    int sign;
} filter_change;

static void apply_filter_change(void *context, lf_key key, const lf_weights *weights) {
    const filter_change *self = context;
    if (key.thread == self->thread &&
        lf_filter_passes_rest(&self->subscription->filter, self->subscription->store, key)) {
        change_feed(self->subscription, key,
                    lf_filter_weights(&self->subscription->filter, weights), self->sign);
    }
}

void lf_subscriptions_rename(lf_store *store, uint32_t thread, uint32_t name) {
    /* Names often come a moment after the first samples. Older threads are not worth a search. */
    const lf_time young = 10 * LF_SECOND;
    lf_thread_entry *entry = lf_store_thread(store, thread);
    uint32_t old_name = entry->name;
    LF_EACH_SUBSCRIPTION(subscription, store) {
        entry->name = old_name;
        int before = lf_filter_passes_thread(&subscription->filter, store, thread);
        entry->name = name;
        filter_change self = {subscription, thread,
                              lf_filter_passes_thread(&subscription->filter, store, thread) -
                                  before};
        if (self.sign && is_heap_feed(subscription)) {
            const lf_heap *heap = lf_heaps_find(store, entry->id.pid);
            if (heap) {
                lf_heap_visit(heap, subscription->from, INT64_MAX, 0,
                              (lf_sink){apply_filter_change, &self});
            }
            continue;
        }
        if (!subscription->is_feed || !self.sign || entry->first == LF_FOREVER) {
            continue;
        }
        if (entry->first < store->watermark - young) {
            lf_subscription_invalidate(subscription);
            continue;
        }
        lf_time from =
            lf_time_max(subscription->from, lf_history_floor(&store->history, entry->first));
        lf_history_visit_buckets(&store->history, from, INT64_MAX,
                                 (lf_sink){apply_filter_change, &self});
        lf_history_visit_spans(&store->history, from, INT64_MAX,
                               (lf_sink){apply_filter_change, &self});
        if (entry->parked) {
            lf_span_visit(&entry->span, from, INT64_MAX, (lf_sink){apply_filter_change, &self});
        }
    }
    entry->name = name;
}

static bool shows(const lf_subscription *subscription, uint32_t thread) {
    return lf_pid_passes(subscription->filter.pid, lf_store_pid_of(subscription->store, thread)) &&
           lf_filter_passes_thread(&subscription->filter, subscription->store, thread);
}

void lf_subscriptions_forget(lf_store *store, uint32_t thread, uint32_t successor) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        if (subscription->is_feed && lf_store_thread(store, thread)->last >= subscription->from &&
            shows(subscription, thread) != shows(subscription, successor)) {
            lf_subscription_invalidate(subscription);
        }
    }
}

void lf_subscriptions_invalidate(lf_store *store, lf_feed_choice choice) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        const lf_filter *filter = &subscription->filter;
        const bool is_chosen[] = {
            [LF_ALL_FEEDS] = true,
            [LF_FEEDS_OF_HEAP] = is_heap_feed(subscription),
            [LF_FEEDS_BY_PID] = filter->pid,
            [LF_FEEDS_BY_LABEL] = filter->by_label || filter->by_operation,
        };
        if (subscription->is_feed && is_chosen[choice]) {
            lf_subscription_invalidate(subscription);
        }
    }
}

bool lf_subscriptions_begin_in(const lf_store *store, lf_time from, lf_time to) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        if (subscription->is_feed && !subscription->is_stale && subscription->from >= from &&
            subscription->from <= to) {
            return true;
        }
    }
    return false;
}

void lf_subscriptions_shrink(lf_store *store) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        if (!subscription->is_feed) {
            shrink(subscription, false, 0);
        }
    }
}

bool lf_subscriptions_thin(lf_store *store, lf_time latest) {
    bool any = false;
    LF_EACH_SUBSCRIPTION(subscription, store) {
        if (!subscription->is_feed && subscription->from <= latest &&
            subscription->sums.rows.count) {
            shrink(subscription, false, (subscription->sums.rows.count + 1) / 2);
            any = true;
        }
    }
    return any;
}
