/* Each thread's states over time. One pass over the window ranks the threads, and a second fills
 * in the columns of those that are shown, so a thread that is left out costs no memory. */
#include "base/sort.h"
#include "store/query/filter.h"
#include "store/query/result.h"
#include "store/retention/tiers.h"

typedef struct {
    lf_time busy;
    uint32_t thread;
    bool changes; /* it was in more than one state */
} lane_rank;

typedef struct {
    lf_store *store;
    lf_result *out;
    lf_time totals[LF_SERIES];
    uint32_t candidates;

    /* On the timeline. The outer two are the window's, which may lie beyond what is kept. */
    lf_time bounds[LF_MAX_COLUMNS + 1];
    uint32_t columns;
    uint32_t column; /* the one being filled */
} chart;

static lf_time width_for(lf_time length) {
    lf_time width = LF_SECOND;
    while (length / width > LF_MAX_COLUMNS - 2) {
        width = lf_tiers_wider(width);
    }
    return width;
}

static bool lay_out(chart *self, const lf_window *window, lf_time skew) {
    lf_time from = lf_window_shown(self->store, window->from, 0);
    lf_time to = lf_window_shown(self->store, window->to, 0);
    lf_array *edges = &self->out->edges;
    if (!lf_intervals_column_edges(&self->store->history.buckets, from, to, width_for(to - from),
                                   edges)) {
        return false;
    }
    self->columns = edges->count - 1;
    for (uint32_t i = 0; i < edges->count; i++) {
        lf_time *edge = lf_array_at(edges, i);
        self->bounds[i] = !i ? window->from : i == self->columns ? window->to : *edge;
        *edge += skew;
    }
    return true;
}

static bool has_lane(lf_key key, lf_weights weights) {
    return weights.of[LF_MODE_WALL] && key.state < LF_STATE_COUNT;
}

/* Leaves in each thread's mark a bit for each state that it was in. */
static void weigh(void *context, lf_key key, const lf_weights *weights) {
    chart *self = context;
    if (has_lane(key, *weights)) {
        lf_thread_entry *thread = lf_store_thread(self->store, key.thread);
        bool is_busy = key.state == LF_STATE_RUNNING || key.state == LF_STATE_GIL_WAIT;
        thread->busy = thread->row.mark ? thread->busy : 0;
        thread->row.mark |= 1U << key.state;
        lf_add_saturating(&thread->busy, is_busy ? weights->of[LF_MODE_WALL] : 0);
        lf_add_saturating(&thread->busy, weights->of[LF_MODE_GIL]);
        lf_add_saturating(&self->totals[key.state], weights->of[LF_MODE_WALL]);
        lf_add_saturating(&self->totals[LF_SERIES_GIL], weights->of[LF_MODE_GIL]);
    }
}

static int by_interest(const void *left, const void *right) {
    const lane_rank *a = left;
    const lane_rank *b = right;
    int order = LF_COMPARE(b->busy, a->busy);
    order = order ? order : b->changes - a->changes;
    return order ? order : LF_COMPARE(a->thread, b->thread);
}

static void keep_best(lf_array *best, uint32_t limit) {
    lf_sort(best->items, best->count, sizeof(lane_rank), by_interest);
    best->count = best->count < limit ? best->count : limit;
}

/* Leaves marked the threads that have a lane, as `lf_result_thread` does. False if some should
 * have, and not one fits. */
static bool choose(chart *self, uint32_t limit) {
    lf_result *out = self->out;
    size_t cells = (size_t)LF_SERIES * self->columns;
    size_t most =
        out->taken / (cells * sizeof(lf_time) + sizeof(lf_thread_row) + 4 * sizeof(lane_rank));
    limit = limit < most ? limit : (uint32_t)most;
    lf_array best = lf_array_of(&out->room, sizeof(lane_rank));
    bool ok = lf_array_reserve(&best, 2 * (size_t)limit + 1);
    for (uint32_t i = 0; ok && i < self->store->threads.rows.count; i++) {
        lf_thread_entry *thread = lf_store_thread(self->store, i);
        uint32_t states = thread->row.mark;
        thread->row.mark = 0;
        if (states) {
            self->candidates++;
            lf_array_append(&best, &(lane_rank){thread->busy, i, (states & (states - 1)) != 0}, 1);
        }
        if (best.count > 2 * limit) {
            keep_best(&best, limit);
        }
    }
    keep_best(&best, limit);
    for (uint32_t i = 0; i < best.count; i++) {
        uint32_t thread = ((lane_rank *)lf_array_at(&best, i))->thread;
        if (!lf_array_reserve(&out->cells, cells) || lf_result_thread(out, thread, 0) == LF_NONE) {
            ok = i > 0;
            break;
        }
        lf_array_append(&out->cells, NULL, cells);
    }
    lf_array_release(&best);
    return ok;
}

static void fill(void *context, lf_key key, const lf_weights *weights) {
    const chart *self = context;
    uint32_t mark = lf_store_thread(self->store, key.thread)->row.mark;
    if (mark && has_lane(key, *weights)) {
        size_t columns = self->columns;
        lf_time *cell =
            lf_array_at(&self->out->cells, (mark - 1) * LF_SERIES * self->columns + self->column);
        lf_add_saturating(cell + key.state * columns, weights->of[LF_MODE_WALL]);
        lf_add_saturating(cell + LF_SERIES_GIL * columns, weights->of[LF_MODE_GIL]);
    }
}

static void fill_span(chart *self, const lf_span *span) {
    if (!lf_store_thread(self->store, span->key.thread)->row.mark) {
        return;
    }
    for (uint32_t i = self->columns; i-- && self->bounds[i + 1] > span->start;) {
        if (self->bounds[i] < span->end) {
            self->column = i;
            lf_span_visit(span, self->bounds[i], self->bounds[i + 1], (lf_sink){fill, self});
        }
    }
}

static void fill_columns(chart *self) {
    const lf_store *store = self->store;
    const lf_history *history = &store->history;
    for (uint32_t i = 0; i < self->columns; i++) {
        self->column = i;
        lf_history_visit_buckets(history, self->bounds[i], self->bounds[i + 1],
                                 (lf_sink){fill, self});
    }
    for (uint32_t i = lf_history_first_span(history, self->bounds[0]); i < history->spans.count;
         i++) {
        fill_span(self, lf_array_at(&history->spans, i));
    }
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_live_thread(store, i);
        if (thread->parked) {
            fill_span(self, &thread->span);
        }
    }
}

lf_status lf_store_lanes(lf_store *store, const lf_query *query, uint32_t limit, lf_budget *budget,
                         lf_lanes **lanes) {
    chart self = {.store = store, .out = lf_result_new(store, budget)};
    if (!self.out) {
        return LF_NO_MEMORY;
    }
    lf_table_mark_all(&store->threads, 0);
    lf_filter filter;
    lf_filter_init(&filter, &(lf_query){.thread = query->thread, .pid = query->pid});
    lf_time skew = lf_clock_skew();
    lf_window window = lf_window_of(store, &filter, query, skew);
    bool ok = lay_out(&self, &window, skew);
    if (ok && self.columns) {
        lf_window_source(&window).visit(&window, (lf_sink){weigh, &self});
        if ((ok = choose(&self, limit))) {
            fill_columns(&self);
        }
    }
    lf_result *out = self.out;
    if (!lf_result_finish(out, ok)) {
        return LF_NO_MEMORY;
    }
    const lf_time *edges = out->edges.items;
    *lanes = &out->as.lanes;
    **lanes = (lf_lanes){edges[0],
                         edges[self.columns],
                         edges,
                         out->cells.items,
                         self.columns,
                         out->threads.items,
                         out->threads.count,
                         .lanes_omitted = self.candidates - out->threads.count};
    memcpy((*lanes)->lane_totals, self.totals, sizeof self.totals);
    return LF_OK;
}
