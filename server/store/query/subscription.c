#include "store/query/subscription.h"

void lf_subscription_open(lf_subscription *watch, lf_store *store, const lf_query *query,
                          lf_budget *budget, bool is_view) {
    size_t row_size =
        sizeof(lf_subscription_row) + lf_modes_of(query->mode).count * sizeof(lf_weight);
    *watch = (lf_subscription){
        .next = store->watches,
        .store = store,
        .from = store->watermark,
        .until = LF_FOREVER,
        .tally = lf_table_of(budget, row_size, is_view ? offsetof(lf_key, labels) : sizeof(lf_key)),
        .is_view = is_view,
        .spoiled = is_view,
        .exited = lf_array_of(budget, sizeof(lf_gone)),
        .gone = lf_array_of(budget, sizeof(lf_gone)),
    };
    lf_filter_init(&watch->filter, query);
    store->watches = watch;
}

void lf_subscription_spoil(lf_subscription *watch) {
    watch->spoiled = true;
    lf_table_release(&watch->tally);
    lf_array_release(&watch->exited);
    lf_array_release(&watch->gone);
}

void lf_subscription_close(lf_subscription *watch) {
    lf_subscription **link = &watch->store->watches;
    while (*link != watch) {
        link = &(*link)->next;
    }
    *link = watch->next;
    lf_subscription_spoil(watch);
}

/* One watch may not crowd out the replies that share its budget. */
static bool is_full(const lf_subscription *watch, const lf_array *array) {
    size_t share = array->budget->limit / (watch->is_view ? 16 : 4);
    return (size_t)array->count * array->item_size >= share;
}

static bool tally(lf_subscription *watch, lf_key key, lf_weights weights) {
    uint32_t index = lf_table_find(&watch->tally, &key);
    if (index == LF_NO_ROW && !is_full(watch, &watch->tally.rows)) {
        index = lf_table_add(&watch->tally, &key);
    }
    if (index != LF_NO_ROW) {
        lf_subscription_row *row = lf_table_at(&watch->tally, index);
        lf_weights_add_packed(row->weights, lf_modes_of(watch->filter.mode), weights);
    }
    return index != LF_NO_ROW;
}

/* A thread can be renamed until it exits, so a recording filters as late as it can. What it has
 * put on [other] has passed already. */
static bool recording_keeps(const lf_subscription *watch, uint32_t thread) {
    return lf_store_thread(watch->store, thread)->id.id == LF_NO_THREAD ||
           lf_filter_passes_thread(&watch->filter, watch->store, thread);
}

static lf_key key_at(const lf_subscription *watch, uint32_t index) {
    return ((lf_subscription_row *)lf_table_at(&watch->tally, index))->key;
}

static lf_weights weights_at(const lf_subscription *watch, uint32_t index) {
    const lf_subscription_row *row = lf_table_at(&watch->tally, index);
    return lf_weights_unpack(row->weights, lf_modes_of(watch->filter.mode));
}

/* Rebuilds a recording's tally in place. Forgotten threads go to [other], and with `all_dead` so
 * do all that have exited. The `drop` lightest rows go to [overflow]. */
static void shrink(lf_subscription *watch, bool all_dead, uint32_t drop) {
    uint32_t count = watch->tally.rows.count;
    lf_cull cull = {0};
    for (uint32_t i = 0; i < count; i++) {
        lf_cull_count(&cull, lf_weight_in(weights_at(watch, i), watch->filter.mode));
    }
    lf_cull_aim(&cull, drop);
    lf_table_clear(&watch->tally);
    for (uint32_t i = 0; i < count; i++) {
        lf_key key = key_at(watch, i);
        lf_weights weights = weights_at(watch, i);
        const lf_thread_entry *thread = lf_store_thread(watch->store, key.thread);
        bool anonymous = thread->forgotten || (all_dead && thread->exit_number);
        bool dropped = lf_cull_drops(&cull, lf_weight_in(weights, watch->filter.mode));
        bool kept = recording_keeps(watch, key.thread);
        if (anonymous && !kept) {
            continue;
        }
        key.thread = anonymous ? lf_store_other(watch->store, thread->id.pid) : key.thread;
        if ((dropped || !tally(watch, key, weights)) && kept) {
            lf_weights_add(&watch->spill, weights);
        }
    }
}

static void record(lf_subscription *watch, lf_key key, lf_weights weights) {
    if (tally(watch, key, weights)) {
        return;
    }
    uint32_t full = watch->tally.rows.count;
    shrink(watch, true, 0);
    if (watch->tally.rows.count > full - full / 4) {
        shrink(watch, true, full / 2);
    }
    if (!tally(watch, key, weights) && recording_keeps(watch, key.thread)) {
        lf_weights_add(&watch->spill, weights);
    }
}

static void change_view(lf_subscription *watch, uint32_t stack, lf_weights weights, int sign) {
    lf_weights change = {{0}};
    change.of[watch->filter.mode] = sign * weights.of[watch->filter.mode];
    stack = lf_stacks_shown(&watch->store->stacks, stack, watch->filter.lines);
    if (!watch->spoiled && change.of[watch->filter.mode] &&
        !tally(watch, (lf_key){.stack = stack}, change)) {
        lf_subscription_spoil(watch);
    }
}

static void take(void *context, lf_key key, lf_weights weights) {
    lf_subscription *watch = context;
    if (watch->spoiled || !lf_weight_in(weights, watch->filter.mode) ||
        !lf_filter_passes_rest(&watch->filter, watch->store, key)) {
        return;
    }
    bool passes = lf_filter_passes_thread(&watch->filter, watch->store, key.thread);
    if (watch->is_view) {
        change_view(watch, key.stack, weights, passes);
    } else if (passes || lf_store_thread(watch->store, key.thread)->id.id != LF_NO_THREAD) {
        key.stack = lf_stacks_shown(&watch->store->stacks, key.stack, watch->filter.lines);
        record(watch, lf_filter_split(&watch->filter, key), weights);
    }
}

/* A view is of the history, which has nothing from before a reset. */
static lf_time start_of(const lf_subscription *watch) {
    return watch->is_view ? lf_time_max(watch->from, watch->store->reset_at) : watch->from;
}

static void take_back(void *context, lf_key key, lf_weights weights) {
    change_view(context, key.stack, weights, -1);
}

void lf_subscription_slide(lf_subscription *watch, lf_time from) {
    if (from < watch->from || lf_history_floor(&watch->store->history, watch->from) < watch->from) {
        lf_subscription_spoil(watch);
    } else if (from > watch->from) {
        lf_window left = {watch->store, &watch->filter, watch->from, from, NULL};
        lf_window_source(&left).pour(&left, (lf_sink){take_back, watch});
        watch->from = from;
    }
}

static void pour_recording(const void *context, lf_sink sink) {
    const lf_subscription *watch = context;
    for (uint32_t i = 0; i < watch->tally.rows.count; i++) {
        if (recording_keeps(watch, key_at(watch, i).thread)) {
            sink.take(sink.context, key_at(watch, i), weights_at(watch, i));
        }
    }
    sink.take(sink.context, lf_stateless_key(LF_OVERFLOW, LF_OTHER_THREAD), watch->spill);
}

lf_sample_source lf_subscription_source(const lf_subscription *watch) {
    return (lf_sample_source){pour_recording, watch, NULL};
}

void lf_subscriptions_sample(lf_store *store, lf_time time, lf_time end,
                             const lf_bucket_entry *entry) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        /* Task time comes in lumps, which a date near a recording's end must not shut out. */
        bool by_batch =
            entry->key.source != LF_SOURCE_THREADS && !watch->is_view && end >= watch->from;
        if (by_batch || (time >= start_of(watch) && time <= watch->until)) {
            take(watch, entry->key, lf_entry_weights(entry));
        }
    }
}

void lf_subscriptions_span(lf_store *store, const lf_span *span) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        lf_span_visit(span, start_of(watch), watch->until, (lf_sink){take, watch});
    }
}

/* Only a view that was shown a row is told that it has gone, so the list is bounded. */
static void note_gone(lf_subscription *watch, lf_array *list, uint64_t listed, lf_gone gone) {
    bool shown = listed && listed <= watch->batches && lf_pid_passes(watch->filter.pid, gone.pid);
    if (shown && !watch->spoiled && !lf_array_append(list, &gone, 1)) {
        lf_subscription_spoil(watch);
    }
}

void lf_subscriptions_exit(lf_store *store, uint32_t thread) {
    const lf_thread_entry *entry = lf_store_thread(store, thread);
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        note_gone(watch, &watch->exited, entry->listed, (lf_gone){entry->id.id, entry->id.pid});
    }
}

void lf_subscriptions_group_gone(lf_store *store, const lf_group *group) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        note_gone(watch, &watch->gone, group->listed, (lf_gone){group->shown.id, group->shown.pid});
    }
}

typedef struct {
    lf_subscription *watch;
    uint32_t thread;
    int sign;
} crossing;

static void cross(void *context, lf_key key, lf_weights weights) {
    const crossing *self = context;
    if (key.thread == self->thread &&
        lf_filter_passes_rest(&self->watch->filter, self->watch->store, key)) {
        change_view(self->watch, key.stack, weights, self->sign);
    }
}

void lf_subscriptions_rename(lf_store *store, uint32_t thread, uint32_t name) {
    /* Names often come a moment after the first samples. Older threads are not worth a search. */
    const lf_time young = 10 * LF_SECOND;
    lf_thread_entry *entry = lf_store_thread(store, thread);
    uint32_t old_name = entry->name;
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        entry->name = old_name;
        int before = lf_filter_passes_thread(&watch->filter, store, thread);
        entry->name = name;
        crossing self = {watch, thread,
                         lf_filter_passes_thread(&watch->filter, store, thread) - before};
        if (!watch->is_view || !self.sign || entry->first == LF_FOREVER) {
            continue;
        }
        if (entry->first < store->watermark - young) {
            lf_subscription_spoil(watch);
            continue;
        }
        lf_time from = lf_time_max(watch->from, lf_history_floor(&store->history, entry->first));
        lf_history_visit_buckets(&store->history, from, INT64_MAX, (lf_sink){cross, &self});
        lf_history_visit_spans(&store->history, from, INT64_MAX, (lf_sink){cross, &self});
        if (entry->parked) {
            lf_span_visit(&entry->span, from, INT64_MAX, (lf_sink){cross, &self});
        }
    }
    entry->name = name;
}

static bool shows(const lf_subscription *watch, uint32_t thread) {
    return lf_pid_passes(watch->filter.pid, lf_store_pid_of(watch->store, thread)) &&
           lf_filter_passes_thread(&watch->filter, watch->store, thread);
}

void lf_subscriptions_forget(lf_store *store, uint32_t thread, uint32_t successor) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        if (watch->is_view && lf_store_thread(store, thread)->last >= watch->from &&
            shows(watch, thread) != shows(watch, successor)) {
            lf_subscription_spoil(watch);
        }
    }
}

void lf_subscriptions_disown(lf_store *store) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        if (watch->is_view && watch->filter.pid) {
            lf_subscription_spoil(watch);
        }
    }
}

void lf_subscriptions_relabel(lf_store *store) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        if (watch->is_view && watch->filter.by_label) {
            lf_subscription_spoil(watch);
        }
    }
}

void lf_subscriptions_spoil(lf_store *store) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        if (watch->is_view) {
            lf_subscription_spoil(watch);
        }
    }
}

bool lf_subscriptions_begin_in(const lf_store *store, lf_time from, lf_time to) {
    for (const lf_subscription *watch = store->watches; watch; watch = watch->next) {
        if (watch->is_view && !watch->spoiled && watch->from >= from && watch->from <= to) {
            return true;
        }
    }
    return false;
}

void lf_subscriptions_shrink(lf_store *store) {
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        if (!watch->is_view) {
            shrink(watch, false, 0);
        }
    }
}

bool lf_subscriptions_thin(lf_store *store, lf_time latest) {
    bool any = false;
    for (lf_subscription *watch = store->watches; watch; watch = watch->next) {
        if (!watch->is_view && watch->from <= latest && watch->tally.rows.count) {
            shrink(watch, false, (watch->tally.rows.count + 1) / 2);
            any = true;
        }
    }
    return any;
}
