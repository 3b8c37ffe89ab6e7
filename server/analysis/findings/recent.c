/* What the last seconds of the history say, for the rules. */
#include "analysis/findings/checks.h"
#include "store/operations/state.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    const lf_store *store;
    lf_load *loads;
    double length; /* of the window, in microseconds */
} load_reader;

static void add_runnable(void *context, lf_key key, const lf_weights *weights) {
    const load_reader *self = context;
    lf_time wall = weights->of[LF_MODE_WALL];
    if (key.source != LF_SOURCE_THREADS || key.state != LF_STATE_RUNNING || wall <= 0) {
        return;
    }
    uint32_t pid = lf_store_pid_of(self->store, key.thread);
    uint32_t index = lf_table_find(&self->store->processes, &pid);
    if (index != LF_NO_ROW) {
        self->loads[index].runnable += (double)wall / self->length;
        double wait = (double)lf_time_max(wall - weights->of[LF_MODE_CPU], 0) / self->length;
        self->loads[index].cpu_wait += wait;
        self->loads[index].holder_cpu_wait += key.holds_gil ? wait : 0;
    }
}

static void add_tracks(const lf_series *series, lf_time from, lf_time to, lf_load *load) {
    for (uint32_t i = lf_series_search(series, from); i < series->slots.count; i++) {
        const lf_timeline_slot *slot = lf_series_slot(series, i);
        lf_time overlap = lf_time_min(slot->end, to) - lf_time_max(slot->start, from);
        if (overlap <= 0) {
            break;
        }
        double part = (double)overlap / (double)(slot->end - slot->start) / (double)(to - from);
        load->gil_wait += (double)slot->values[LF_TRACK_GIL_WAIT] * part;
        load->gc += (double)slot->values[LF_TRACK_GC] * part;
        load->throttled += (double)slot->values[LF_TRACK_THROTTLED] * part;
    }
}

lf_load *lf_recent_loads(lf_store *store, lf_time from, lf_time to) {
    uint32_t count = store->processes.rows.count;
    lf_load *loads = lf_alloc(store->budget, count * sizeof *loads);
    if (!loads) {
        return NULL;
    }
    lf_time first = lf_history_floor(&store->history, from);
    lf_time last = lf_history_ceiling(&store->history, to);
    load_reader reader = {store, loads, (double)(last - first)};
    lf_history_visit_buckets(&store->history, first, last, (lf_sink){add_runnable, &reader});
    for (uint32_t i = 0; i < count; i++) {
        const lf_process *process = lf_table_at(&store->processes, i);
        uint32_t series = lf_table_find(&store->timeline.series, &process->pid);
        if (series != LF_NO_ROW) {
            add_tracks(lf_timeline_series(&store->timeline, series), from, to, &loads[i]);
        }
    }
    return loads;
}

double lf_recent_computing_in_calls(const lf_store *store, uint32_t pid, lf_time from, lf_time to,
                                    lf_time most_of_each) {
    const lf_operations *operations = store->rules.operations;
    double elapsed = 0;
    double cpu = 0;
    for (uint32_t i = 0; operations && i < operations->counts.count; i++) {
        const lf_operation_counts *entry = lf_array_at(&operations->counts, i);
        if (entry->pid != pid || entry->start < from || entry->start >= to) {
            continue;
        }
        if (entry->bin < LF_BINS) {
            elapsed +=
                (double)entry->value * (double)lf_time_min(lf_bin_middle(entry->bin), most_of_each);
        } else if (entry->bin == LF_CPU_BIN) {
            cpu += (double)entry->value;
        }
    }
    return fmin(elapsed, cpu) / (double)(to - from);
}

/* Widens the window to the history's buckets, and returns its length then. */
static lf_time visit(lf_store *store, lf_time from, lf_time to, lf_sink sink) {
    from = lf_history_floor(&store->history, from);
    to = lf_history_ceiling(&store->history, to);
    lf_history_visit_buckets(&store->history, from, to, sink);
    lf_history_visit_spans(&store->history, from, to, sink);
    lf_store_visit_open(store, from, to, sink);
    return to - from;
}

typedef struct {
    const lf_store *store;
    lf_thread_id thread;
    lf_load of_process; /* these two are in microseconds */
    lf_load of_thread;
} starvation_reader;

static void add_starvation(void *context, lf_key key, const lf_weights *weights) {
    starvation_reader *self = context;
    if (key.source != LF_SOURCE_THREADS ||
        lf_store_pid_of(self->store, key.thread) != self->thread.pid) {
        return;
    }
    lf_time wall = weights->of[LF_MODE_WALL];
    bool is_running = key.state == LF_STATE_RUNNING;
    double cpu_wait = is_running ? (double)lf_time_max(wall - weights->of[LF_MODE_CPU], 0) : 0;
    self->of_process.runnable += is_running ? (double)wall : 0;
    self->of_process.cpu_wait += cpu_wait;
    if (self->thread.id == LF_NO_THREAD ||
        (key.thread != LF_OTHER_THREAD &&
         lf_store_thread(self->store, key.thread)->id.id == self->thread.id)) {
        self->of_thread.cpu_wait += cpu_wait;
        self->of_thread.gil_wait += key.state == LF_STATE_GIL_WAIT ? (double)wall : 0;
    }
}

double lf_recent_starved_share(lf_store *store, lf_thread_id thread, lf_time from, lf_time to) {
    starvation_reader self = {store, .thread = thread};
    lf_time length = visit(store, from, to, (lf_sink){add_starvation, &self});
    /* The last bucket has only begun. */
    length -= lf_history_ceiling(&store->history, to) - to;
    double lost =
        self.of_thread.cpu_wait + self.of_thread.gil_wait * lf_load_starved_share(self.of_process);
    return fmin(lost / (double)lf_time_max(length, 1), 1);
}

typedef struct {
    lf_store *store;
    lf_recent_query query;
    char label[sizeof "operation:" + LF_MAX_LABEL_SIZE];
    lf_array summary;
    uint32_t function; /* the stack of whole functions that ends in the blamed one */
    lf_hot_spot found;
} spot_finder;

static lf_weight weight_of(const spot_finder *self, lf_key key, const lf_weights *weights) {
    const lf_store *store = self->store;
    lf_weight weight = weights->of[self->query.mode];
    bool passes = weight > 0 && lf_store_pid_of(store, key.thread) == self->query.pid &&
                  (!self->query.in_gc || lf_stacks_is_in_gc(&store->stacks, key.stack)) &&
                  (!self->query.operation || lf_labels_have(store, key.labels, self->label));
    return passes ? weight : 0;
}

static void summarize(void *context, lf_key key, const lf_weights *weights) {
    spot_finder *self = context;
    lf_weight weight = weight_of(self, key, weights);
    lf_add_saturating(&self->found.total, weight);
    if (weight && key.stack >= LF_MARKER_COUNT) {
        lf_activity_at place = {key.stack, key.source == LF_SOURCE_THREADS
                                               ? lf_activity_kind_of(key.state)
                                               : LF_WAITING};
        lf_time_summary_add(&self->summary, &self->store->stacks, place,
                            lf_time_min(weight, (lf_time)1 << 40));
    }
}

static void add_function(void *context, lf_key key, const lf_weights *weights) {
    spot_finder *self = context;
    const lf_stacks *stacks = &self->store->stacks;
    lf_weight weight = weight_of(self, key, weights);
    uint32_t at = weight ? lf_stacks_shown(stacks, key.stack, false) : LF_NONE;
    while (at != LF_NONE && at > self->function) {
        at = lf_stacks_node(stacks, at)->parent;
    }
    lf_add_saturating(&self->found.in_function, at == self->function ? weight : 0);
}

lf_hot_spot lf_recent_hot_spot(lf_store *store, lf_recent_query query) {
    spot_finder self = {store, query, .summary = lf_time_summary_of(store->budget)};
    snprintf(self.label, sizeof self.label, "operation:%s", query.operation ? query.operation : "");
    visit(store, query.from, query.to, (lf_sink){summarize, &self});
    self.found.place = lf_time_summary_heaviest(&self.summary, &store->stacks);
    lf_array_release(&self.summary);
    uint32_t blamed = lf_blamed(lf_blame_stack(store, self.found.place.stack));
    if (blamed != LF_NONE) {
        self.function = lf_stacks_shown(&store->stacks, blamed, false);
        visit(store, query.from, query.to, (lf_sink){add_function, &self});
    }
    return self.found;
}
