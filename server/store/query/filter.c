#include "store/query/filter.h"

#include "base/utf8.h"

static int64_t parse_id(const char *text) {
    int64_t id = *text ? 0 : -1;
    for (; *text && id >= 0; text++) {
        id = *text >= '0' && *text <= '9' && id <= UINT32_MAX ? id * 10 + (*text - '0') : -1;
    }
    return id;
}

void lf_filter_init(lf_filter *filter, const lf_query *query) {
    const char *thread = query->thread ? query->thread : "";
    filter->mode = query->mode;
    filter->lines = query->lines || query->mode == LF_MODE_ALL;
    filter->split = query->split || query->by_operation || query->mode == LF_MODE_ALL;
    filter->by_operation = query->by_operation;
    filter->has_links = query->has_links;
    filter->has_whole_heap = query->has_whole_heap;
    filter->has_awaits = lf_query_has_awaits(query);
    filter->by_trace = lf_is_trace_id(query->trace_id);
    memcpy(filter->trace_id, query->trace_id, sizeof filter->trace_id);
    filter->basis = query->basis;
    filter->pid = query->pid;
    filter->by_label = query->label != NULL;
    lf_utf8_clean(filter->label, sizeof filter->label,
                  lf_bytes_of(query->label ? query->label : ""));
    filter->by_thread = query->thread != NULL;
    filter->by_state = query->by_state;
    filter->state = query->state;
    filter->id = parse_id(thread);
    lf_utf8_clean(filter->name, sizeof filter->name, lf_bytes_of(thread));
}

bool lf_filter_passes_thread(const lf_filter *filter, const lf_store *store, uint32_t thread) {
    return !filter->by_thread || lf_store_thread(store, thread)->id.id == filter->id ||
           strcmp(lf_store_thread_name(store, thread), filter->name) == 0;
}

static bool passes_state_and_pid(const lf_filter *filter, const lf_store *store, lf_key key) {
    return (!filter->by_state || (lf_source_has_state(key.source) && key.state == filter->state)) &&
           (!filter->pid || lf_store_pid_of(store, key.thread) == filter->pid);
}

bool lf_filter_passes_rest(const lf_filter *filter, const lf_store *store, lf_key key) {
    return passes_state_and_pid(filter, store, key) &&
           (!filter->by_label || lf_labels_have(store, key.labels, filter->label));
}

/* The same test with no text to compare, for the millions of rows in a window. */
typedef struct {
    const lf_filter *filter;
    const lf_store *store;
    uint32_t name;
    bool other_passes;
    lf_sink next;
} row_filter;

static bool passes_thread(const row_filter *self, uint32_t index) {
    const lf_thread_entry *thread = lf_store_thread(self->store, index);
    return thread->id.id == LF_NO_THREAD
               ? self->other_passes
               : thread->id.id == self->filter->id || thread->name == self->name;
}

static void filter_row(void *context, lf_key key, const lf_weights *weights) {
    const row_filter *self = context;
    const lf_filter *filter = self->filter;
    if (passes_state_and_pid(filter, self->store, key) &&
        (!filter->by_label || lf_labels_set(&self->store->labels, key.labels)->passes) &&
        (!filter->by_thread || passes_thread(self, key.thread))) {
        lf_weights shown = lf_filter_weights(filter, weights);
        self->next.take(self->next.context, key, &shown);
    }
}

/* Returns a sink that passes on to `next` what the filter lets through. It uses `self`. */
static lf_sink filtering(const lf_window *window, row_filter *self, lf_sink next) {
    const lf_filter *filter = window->filter;
    const lf_store *store = window->store;
    *self = (row_filter){filter, store, lf_stacks_find_string(&store->stacks, filter->name),
                         lf_filter_passes_thread(filter, store, LF_OTHER_THREAD), next};
    for (uint32_t i = 0; filter->by_label && i < store->labels.sets.rows.count; i++) {
        lf_labels_set(&store->labels, i)->passes = lf_labels_have(store, i, filter->label);
    }
    return lf_filter_tests_keys(filter) || filter->has_awaits ? (lf_sink){filter_row, self} : next;
}

void lf_window_visit_heaps(const lf_window *window, lf_sink sink) {
    const lf_filter *filter = window->filter;
    const lf_array *heaps = &window->store->heaps;
    if (!lf_filter_wants(filter, LF_SOURCE_HEAP)) {
        return;
    }
    row_filter self;
    sink = filtering(window, &self, sink);
    for (uint32_t i = 0; i < heaps->count; i++) {
        const lf_heap *heap = lf_heaps_at(heaps, i);
        /* The window's end has been rounded up. */
        bool lived = window->is_past && heap->ended > window->to - LF_SECOND;
        if (!heap->ended || lived || heap->pid == filter->pid) {
            lf_heap_visit(heap, filter->has_whole_heap ? 0 : window->from, window->to,
                          lf_trace_hash(filter->trace_id), sink);
        }
    }
}

static void count(lf_sink sink, uint32_t stack, lf_weight number) {
    lf_key key = lf_stateless_key(stack == LF_NONE ? LF_MARKER_UNSAMPLED : stack, LF_OTHER_THREAD);
    sink.take(sink.context, key, &(lf_weights){{[LF_MODE_TASKS] = number}});
}

static void visit_census(const lf_store *store, lf_sink sink) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_live_thread(store, i);
        if (thread->listed) {
            count(sink, thread->position.stack, 1);
        }
    }
    for (uint32_t i = 0; i < store->groups.rows.rows.count; i++) {
        const lf_group_row *group = &lf_groups_at(&store->groups, i)->shown;
        count(sink, group->stack, lf_group_size(group));
    }
}

static void visit_window(const void *context, lf_sink sink) {
    const lf_window *window = context;
    const lf_filter *filter = window->filter;
    const lf_store *store = window->store;
    lf_window_visit_heaps(window, sink);
    if (filter->mode != LF_MODE_ALL && lf_filter_wants(filter, LF_SOURCE_HEAP)) {
        return;
    }
    if (filter->basis == LF_FROM_TOTALS) {
        lf_totals_visit(&store->totals, sink);
        return;
    }
    if (filter->basis == LF_FROM_CENSUS) {
        visit_census(store, sink);
        return;
    }
    row_filter self;
    sink = filtering(window, &self, sink);
    if (filter->by_trace) {
        lf_traces_visit(&store->traces, filter->trace_id, window->from, window->to, sink);
        return;
    }
    lf_store_visit_open(store, window->from, window->to, sink);
    for (uint32_t i = store->history.buckets.count; i-- && !lf_is_cancelled(window->cancel);) {
        const lf_bucket *bucket = lf_history_bucket(&store->history, i);
        if (bucket->end > window->from && bucket->end <= window->to) {
            lf_bucket_visit(bucket, sink);
        }
    }
    lf_history_visit_spans(&store->history, window->from, window->to, sink);
}

lf_sample_source lf_window_source(const lf_window *window) {
    return (lf_sample_source){visit_window, window, window->cancel, window->from, window->to};
}

lf_time lf_window_start(const lf_store *store, lf_time last) {
    bool cuts = last > 0 && last < store->watermark;
    return cuts ? lf_history_floor(&store->history, store->watermark - last) : 0;
}

lf_window lf_window_of(const lf_store *store, const lf_filter *filter, const lf_query *query,
                       lf_time skew) {
    lf_time_range asked = lf_query_range(query, store->watermark, skew);
    lf_window window = {store, filter, lf_history_floor(&store->history, asked.from),
                        .to = asked.to};
    if (window.to != INT64_MAX) {
        window.to = lf_time_max(lf_history_ceiling(&store->history, window.to), window.from);
        window.is_past = true;
    }
    return window;
}

lf_time lf_window_shown(const lf_store *store, lf_time bound, lf_time skew) {
    return lf_time_clamp(bound, store->origin, store->watermark) + skew;
}

typedef struct {
    const lf_filter *filter;
    lf_stacks *stacks;
} weighing;

static lf_weight runs_of(const lf_weights *weights) {
    lf_weight any[2] = {0};
#pragma GCC unroll 16
    for (int mode = 0; mode < LF_MODE_ALL; mode++) {
        any[mode >= LF_RUN] |= weights->of[mode];
    }
    return (any[0] ? LF_IN_FIRST_RUN : 0) | (any[1] ? LF_IN_SECOND_RUN : 0);
}

static void weigh(void *context, lf_key key, const lf_weights *weights) {
    const weighing *self = context;
    lf_weight weight = lf_importance_in(weights, self->filter->mode);
    if (!weight) {
        return;
    }
    uint32_t stack = lf_stacks_shown(self->stacks, key.stack, self->filter->lines);
    lf_weight *sum = &lf_stacks_node(self->stacks, stack)->weight;
    lf_weight before = *sum;
    lf_add_saturating(sum, weight);
    if (self->filter->mode == LF_MODE_ALL) {
        *sum = (*sum & ~(lf_weight)LF_IN_BOTH_RUNS) | (before & LF_IN_BOTH_RUNS) | runs_of(weights);
    }
}

uint32_t lf_filter_weigh(const lf_filter *filter, lf_stacks *stacks, lf_sample_source source) {
    lf_stacks_clear_scratch(stacks);
    source.visit(source.context, (lf_sink){weigh, &(weighing){filter, stacks}});
    return lf_stacks_rank(stacks);
}
