#include "store/filter.h"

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
    filter->by_thread = query->thread != NULL;
    filter->by_state = query->by_state;
    filter->state = query->state;
    filter->id = parse_id(thread);
    lf_utf8_clean(filter->name, sizeof filter->name, lf_bytes_of(thread));
}

bool lf_filter_passes(const lf_filter *filter, const lf_store *store, uint32_t thread) {
    return !filter->by_thread || lf_store_thread(store, thread)->id.id == filter->id ||
           strcmp(lf_store_thread_name(store, thread), filter->name) == 0;
}

typedef struct {
    const lf_window *window;
    lf_sink next;
} sieve;

static void sift(void *context, lf_key key, lf_weights weights) {
    const sieve *self = context;
    if (lf_filter_passes_state(self->window->filter, key) &&
        lf_filter_passes(self->window->filter, self->window->store, key.thread)) {
        self->next.take(self->next.context, key, weights);
    }
}

static void pour_window(const void *context, lf_sink sink) {
    const lf_window *window = context;
    sieve self = {window, sink};
    lf_store_visit(window->store, window->from, window->to,
                   window->filter->by_thread || window->filter->by_state ? (lf_sink){sift, &self}
                                                                         : sink);
}

lf_source lf_window_source(const lf_window *window) {
    return (lf_source){pour_window, window};
}

lf_time lf_window_start(const lf_store *store, lf_time last) {
    bool cuts = last > 0 && last < store->watermark;
    return cuts ? lf_history_floor(&store->history, store->watermark - last) : 0;
}

static lf_time on_timeline(lf_time unix_time, lf_time skew) {
    return lf_time_clamp(lf_time_clamp(unix_time, 0, LF_FOREVER) - skew, 0, LF_FOREVER);
}

lf_window lf_window_of(const lf_store *store, const lf_filter *filter, const lf_query *query,
                       lf_time skew) {
    lf_window window = {store, filter, lf_window_start(store, query->last), INT64_MAX};
    if (query->last <= 0 && query->has_from) {
        window.from = lf_history_floor(&store->history, on_timeline(query->from, skew));
    }
    /* A window that reaches the watermark holds the samples dated exactly then. */
    if (query->last <= 0 && query->has_to && on_timeline(query->to, skew) < store->watermark) {
        lf_time to = lf_history_ceiling(&store->history, on_timeline(query->to, skew));
        window.to = lf_time_max(to, window.from);
    }
    return window;
}

lf_time lf_window_shown(const lf_store *store, lf_time bound, lf_time skew) {
    return lf_time_clamp(bound, store->origin, store->watermark) + skew;
}

typedef struct {
    const lf_filter *filter;
    lf_stacks *stacks;
} scales;

static void weigh(void *context, lf_key key, lf_weights weights) {
    const scales *self = context;
    lf_time weight = lf_weight(weights, self->filter->mode);
    if (weight) {
        uint32_t stack = lf_stacks_shown(self->stacks, key.stack, self->filter->lines);
        lf_time_add(&lf_stacks_node(self->stacks, stack)->weight, weight);
    }
}

uint32_t lf_filter_weigh(const lf_filter *filter, lf_stacks *stacks, lf_source source) {
    lf_stacks_clear_scratch(stacks);
    source.pour(source.context, (lf_sink){weigh, &(scales){filter, stacks}});
    return lf_stacks_rank(stacks);
}
