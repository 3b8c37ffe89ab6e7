#include "model/operation_record.h"
#include "store/query/subscription.h"
#include "store/retention/garbage_collect.h"

typedef struct {
    lf_thread_id id;
    uint64_t exit_number;
} thread_key;

lf_store *lf_store_new(lf_budget *budget) {
    lf_store *store = lf_alloc(budget, sizeof *store);
    if (!store) {
        return NULL;
    }
    store->budget = budget;
    store->threads = lf_table_of(budget, sizeof(lf_thread_entry), sizeof(thread_key));
    store->processes = lf_table_of(budget, sizeof(lf_process), sizeof(uint32_t));
    store->live = lf_array_of(budget, sizeof(lf_live_thread));
    store->pauses = lf_array_of(budget, sizeof(lf_pause));
    store->heaps = lf_array_of(budget, sizeof(lf_heap));
    lf_totals_init(&store->totals, budget);
    lf_traces_init(&store->traces, budget);
    lf_groups_init(&store->groups, budget);
    lf_stalls_init(&store->stalls, budget);
    store->deadlocks = lf_array_of(budget, sizeof(lf_deadlock));
    lf_findings_init(&store->findings, budget);
    store->blocked_after = LF_FOREVER;
    if (!lf_stacks_init(&store->stacks, budget) || !lf_history_init(&store->history, budget) ||
        !lf_labels_init(&store->labels, budget) || !lf_timeline_init(&store->timeline, budget) ||
        lf_store_intern_thread(store, (lf_thread_id){0, LF_NO_THREAD}) != LF_OTHER_THREAD) {
        lf_store_free(store);
        return NULL;
    }
    return store;
}

void lf_store_free(lf_store *store) {
    if (store) {
        lf_traces_release(&store->traces);
        lf_table_release(&store->totals.rows);
        lf_heaps_release(store);
        lf_array_release(&store->pauses);
        lf_history_release(&store->history);
        lf_findings_release(&store->findings);
        lf_stalls_release(&store->stalls);
        lf_groups_release(&store->groups);
        lf_timeline_release(&store->timeline);
        lf_labels_release(&store->labels);
        lf_table_release(&store->processes);
        lf_array_release(&store->live);
        lf_table_release(&store->threads);
        lf_stacks_release(&store->stacks);
        lf_free(store->budget, store);
    }
}

void lf_store_reset(lf_store *store) {
    lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_span *span = &lf_store_live_thread(store, i)->span;
        span->start = span->end;
    }
    lf_history_clear(&store->history);
    lf_traces_release(&store->traces);
    lf_heaps_drop_ended(store, NULL);
    lf_array_release(&store->pauses);
    lf_timeline_clear(&store->timeline);
    lf_findings_reset(&store->findings);
    store->counters = (lf_counters){0};
    store->origin = store->reset_at = store->watermark;
    store->next_compaction = 0;
    memset(store->pruned_until, 0, sizeof store->pruned_until);
    lf_collect_garbage(store, true);
}

void lf_store_set_blocked_after(lf_store *store, lf_time duration) {
    store->blocked_after = duration;
}

lf_time lf_store_blocked_after(const lf_store *store) {
    return store->blocked_after;
}

void lf_store_resume(lf_store *store, lf_time time) {
    lf_pauses_extend(store, time);
    store->is_stopped = false;
}

lf_time lf_store_settled(const lf_store *store) {
    const lf_time longest_wait = 3 * LF_SECOND; /* a process that is later is stopped or stuck */
    lf_time settled = store->watermark;
    for (uint32_t i = 0; i < store->processes.rows.count; i++) {
        lf_time own = ((const lf_process *)lf_table_at(&store->processes, i))->watermark;
        settled = own > store->watermark - longest_wait ? lf_time_min(settled, own) : settled;
    }
    /* A window that reaches the watermark is open: see lf_query_range. */
    return lf_history_floor(&store->history, lf_time_max(settled - 1, 0));
}

void lf_store_pause(lf_store *store) {
    store->is_stopped = true;
    lf_stalls_end_all(&store->stalls, NULL);
    lf_store_apply_rules(store, NULL);
}

void lf_store_set_clock(lf_store *store, lf_time (*now)(void)) {
    store->clock = now;
}

void lf_store_set_rules(lf_store *store, lf_store_rules rules) {
    store->rules = rules;
}

void lf_store_apply_rules(lf_store *store, const uint32_t *pid) {
    if (store->rules.apply) {
        store->rules.apply(store, pid);
    }
    lf_findings_end_round(&store->findings, pid);
    lf_stalls_sweep(&store->stalls);
    lf_array_release(&store->deadlocks);
}

bool lf_store_names_file(const lf_store *store, const char *file) {
    const lf_table *frames = &store->stacks.frames;
    uint32_t string = lf_stacks_find_string(&store->stacks, file);
    for (uint32_t i = LF_MARKER_COUNT; string != LF_NONE && i < frames->rows.count; i++) {
        const lf_frame_row *frame = lf_table_at(frames, i);
        if (frame->key.file == string && frame->key.first_line != LF_NATIVE_LINE) {
            return true;
        }
    }
    return false;
}

void lf_store_count_spills(lf_store *store, uint64_t before) {
    if (store->history.spills != before) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT] += store->history.spills - before;
        lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    }
}

lf_time lf_store_watermark(const lf_store *store) {
    return store->watermark;
}

lf_counters lf_store_counters(const lf_store *store) {
    lf_counters counters = store->counters;
    lf_weight interval = store->heap_threshold;
    for (uint32_t i = 0; i < store->heaps.count; i++) {
        interval = lf_time_max(interval, lf_heaps_at(&store->heaps, i)->interval);
    }
    counters.bytes_per_sample = (double)interval;
    return counters;
}

uint32_t lf_store_find_thread(const lf_store *store, lf_thread_id id) {
    return lf_table_find(&store->threads, &(thread_key){id, 0});
}

uint32_t lf_store_intern_thread(lf_store *store, lf_thread_id id) {
    uint32_t index = lf_store_find_thread(store, id);
    if (index != LF_NONE || !lf_array_reserve(&store->live, 1) ||
        (index = lf_table_add(&store->threads, &(thread_key){id, 0})) == LF_NO_ROW) {
        return index;
    }
    lf_store_thread(store, index)->first = LF_FOREVER;
    if (id.id != LF_NO_THREAD) {
        lf_array_append(&store->live, &(lf_live_thread){index, id.pid}, 1);
    }
    return index;
}

uint32_t lf_store_intern_exited(lf_store *store, lf_thread_id id, uint64_t exit_number) {
    return lf_table_intern(&store->threads, &(thread_key){id, exit_number});
}

uint32_t lf_store_other(const lf_store *store, uint32_t pid) {
    uint32_t index = lf_store_find_thread(store, (lf_thread_id){pid, LF_NO_THREAD});
    return index == LF_NONE || lf_store_thread(store, index)->forgotten ? LF_OTHER_THREAD : index;
}

const char *lf_store_thread_name(const lf_store *store, uint32_t index) {
    const lf_thread_entry *thread = lf_store_thread(store, index);
    return thread->id.id == LF_NO_THREAD ? LF_OTHER : lf_stacks_text(&store->stacks, thread->name);
}

lf_thread_row lf_store_thread_row(const lf_store *store, uint32_t index, lf_time skew) {
    const lf_thread_entry *thread = lf_store_thread(store, index);
    return (lf_thread_row){
        .pid = lf_store_pid_of(store, index),
        .id = thread->id.id,
        .name = lf_store_thread_name(store, index),
        .since = thread->since + skew,
        .stack = thread->listed ? thread->position.stack : LF_NONE,
        .state = (uint8_t)thread->position.state,
        .holds_gil = thread->position.holds_gil,
        .exited = thread->exit_number != 0,
    };
}

void lf_store_visit_open(const lf_store *store, lf_time from, lf_time to, lf_sink sink) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_live_thread(store, i);
        if (thread->parked) {
            lf_span_visit(&thread->span, from, to, sink);
        }
    }
}
