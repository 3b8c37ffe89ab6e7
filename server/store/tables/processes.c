#include "store/tables/processes.h"

#include "store/query/subscription.h"

#define INHERITED_FOR (60 * LF_SECOND)

lf_process *lf_processes_find(const lf_store *store, uint32_t pid) {
    return lf_table_get(&store->processes, lf_table_find(&store->processes, &pid));
}

void lf_processes_register(lf_store *store, uint32_t pid) {
    if (!store->has_had_process) {
        store->has_had_process = true;
        store->sole_pid = pid;
    } else if (store->sole_pid && store->sole_pid != pid) {
        lf_subscriptions_invalidate(store, LF_FEEDS_BY_PID); /* LF_OTHER_THREAD loses its pid */
        store->sole_pid = 0;
    }
    lf_store_intern_thread(store, (lf_thread_id){pid, LF_NO_THREAD});
}

lf_process *lf_processes_add(lf_store *store, uint32_t pid) {
    lf_processes_register(store, pid);
    return lf_table_get(&store->processes, lf_table_intern(&store->processes, &pid));
}

static void lengthen(lf_store *store, lf_thread_entry *thread, lf_time end) {
    lf_span added = {thread->span.key, thread->span.end, end};
    if (added.start >= end) {
        return;
    }
    thread->span.end = end;
    /* A late process may bring time from before a reset, which only a recording still wants. */
    thread->span.start = lf_time_max(thread->span.start, lf_time_min(store->reset_at, end));
    lf_subscriptions_span(store, &added);
    lf_totals_add(store, &(lf_bucket_entry){added.key, .wall = end - added.start});
    lf_traces_add_span(store, &thread->trace,
                       (lf_span){added.key, lf_time_max(added.start, store->reset_at), end});
    if (added.key.state == LF_STATE_GIL_WAIT) {
        lf_timeline_add_stretch(store, thread->id.pid, LF_TRACK_GIL_WAIT, added.start, end);
    }
    if (thread->is_in_gc) {
        lf_timeline_add_stretch(store, thread->id.pid, LF_TRACK_GC, added.start, end);
    }
}

void lf_processes_advance(lf_store *store, uint32_t pid, lf_time end) {
    lf_live_thread *live = store->live.items;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_thread_entry *thread = live[i].pid == pid ? lf_store_thread(store, live[i].index) : NULL;
        if (thread && thread->parked) {
            lengthen(store, thread, end);
        }
        if (!thread || !thread->exit_number) {
            live[kept++] = live[i];
        }
    }
    store->live.count = kept;
}

void lf_thread_wake(lf_store *store, uint32_t thread, lf_time time) {
    lf_thread_entry *entry = lf_store_thread(store, thread);
    if (entry->parked) {
        lengthen(store, entry, time);
        entry->parked = false;
        lf_labels_use(&store->labels, entry->span.key.labels, entry->span.end);
        lf_history_add_span(&store->history, entry->span);
    }
}

void lf_thread_park(lf_store *store, lf_key key, lf_time time) {
    lf_thread_entry *thread = lf_store_thread(store, key.thread);
    lf_thread_wake(store, key.thread, time);
    time = lf_time_max(time, thread->span.end);
    thread->parked = true;
    thread->is_in_gc = store->has_gc && lf_stacks_is_in_gc(&store->stacks, key.stack);
    thread->span = (lf_span){key, time, time};
    lf_store_extend_past(store, key.thread, lf_time_max(time, store->reset_at));
}

void lf_thread_exit(lf_store *store, uint32_t thread, lf_time time, lf_time last) {
    lf_thread_wake(store, thread, time);
    lf_subscriptions_exit(store, thread);
    lf_store_thread(store, thread)->exit_number = ++store->exits;
    lf_store_thread(store, thread)->last = last;
}

void lf_store_end_process(lf_store *store, uint32_t pid) {
    const lf_process *process = lf_processes_find(store, pid);
    lf_time last = process ? process->watermark : store->watermark;
    uint64_t spills = store->history.spills;
    for (uint32_t i = 0; i < store->live.count; i++) {
        if (((lf_live_thread *)lf_array_at(&store->live, i))->pid == pid) {
            lf_thread_exit(store, lf_store_live(store, i), 0, last);
        }
    }
    lf_processes_advance(store, pid, 0);
    lf_store_count_spills(store, spills);
    lf_heaps_end_process(store, pid, last);
    lf_stalls_end_all(&store->stalls, &pid);
    lf_store_apply_rules(store, &pid);
    lf_findings_end_process(&store->findings, pid);
    lf_groups_end_process(store, pid);
    if (process) {
        lf_thread_entry *other = lf_store_thread(store, lf_store_other(store, pid));
        other->last = lf_time_max(other->last, last);
        lf_table_remove(&store->processes, lf_table_find(&store->processes, &pid));
    }
}

void lf_processes_end_inherited(lf_store *store) {
    for (uint32_t i = store->processes.rows.count; i--;) {
        const lf_process *process = lf_table_at(&store->processes, i);
        if (process->is_inherited && process->watermark < store->watermark - INHERITED_FOR) {
            lf_store_end_process(store, process->pid);
        }
    }
}
