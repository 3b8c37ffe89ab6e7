#include "store/tables/stalls.h"

#include "store/state.h"

#define GIL_HELD_AFTER LF_SECOND
#define STUCK_AFTER (5 * LF_SECOND)

void lf_stalls_init(lf_stall_table *stalls, lf_budget *budget) {
    *stalls = (lf_stall_table){.rows = lf_array_of(budget, sizeof(lf_stall))};
}

void lf_stalls_release(lf_stall_table *stalls) {
    lf_stalls_end_all(stalls, NULL);
    lf_stalls_sweep(stalls);
}

bool lf_stall_is_long(const lf_store *store, const lf_stall *stall) {
    const lf_time least[LF_STALL_KINDS] = {
        [LF_STALL_LOOP] = store->blocked_after,
        [LF_STALL_GIL] = GIL_HELD_AFTER,
        [LF_STALL_SPIN] = STUCK_AFTER,
        [LF_STALL_REGEX] = STUCK_AFTER,
    };
    return stall->until - stall->start - stall->cpu_wait >= least[stall->kind];
}

static lf_stall *find_open(const lf_stall_table *stalls, lf_thread_id thread, lf_stall_kind kind) {
    for (uint32_t i = stalls->rows.count; i--;) {
        lf_stall *stall = lf_stalls_at(stalls, i);
        if (!stall->is_over && stall->kind == kind && stall->thread.pid == thread.pid &&
            stall->thread.id == thread.id) {
            return stall;
        }
    }
    return NULL;
}

static lf_stall *begin(lf_store *store, lf_thread_id thread, const lf_record_stall *record) {
    lf_stall_table *stalls = &store->stalls;
    lf_stall stall = {
        .serial = ++stalls->last_serial,
        .thread = thread,
        .number = record->step,
        .kind = record->kind,
        .start = record->start,
        .until = record->start,
        .place.stack = LF_NONE,
        .summary = lf_time_summary_of(store->budget),
    };
    bool has_room = stalls->rows.count < lf_store_sixteenths(store, 1) / sizeof stall;
    if (!has_room || !lf_array_append(&stalls->rows, &stall, 1)) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
        return NULL;
    }
    return lf_stalls_at(stalls, stalls->rows.count - 1);
}

/* Nearly every stall is too short for any rule, and goes at once. */
static void end(lf_store *store, lf_stall *stall) {
    lf_stall_table *stalls = &store->stalls;
    stall->is_over = true;
    if (!lf_stall_is_long(store, stall)) {
        lf_array_release(&stall->summary);
        lf_array_remove(&stalls->rows, (uint32_t)(stall - lf_stalls_at(stalls, 0)), 1);
    }
}

static void add_time(lf_store *store, lf_stall *stall, lf_time time) {
    if (time > 0 && stall->place.stack != LF_NONE &&
        !lf_time_summary_add(&stall->summary, &store->stacks, stall->place, time)) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
    }
}

void lf_stalls_update(lf_store *store, uint32_t pid, const lf_record_stall *record) {
    lf_thread_id thread = {pid, record->thread};
    lf_stall *stall = find_open(&store->stalls, thread, record->kind);
    if (stall && stall->number != record->step) {
        end(store, stall);
        stall = NULL;
    }
    if (!stall && !(stall = begin(store, thread, record))) {
        return;
    }
    uint32_t known = lf_store_find_thread(store, thread);
    stall->name = known == LF_NONE ? stall->name : lf_store_thread(store, known)->name;

    lf_activity_at next = {record->stack, lf_activity_kind_of(record->state)};
    if (stall->place.stack == LF_NONE) {
        stall->place = next; /* the best guess for the time before it was seen */
    }
    if (record->until > stall->until) {
        lf_time passed = record->until - stall->until;
        lf_time cpu_wait =
            lf_time_clamp(record->cpu_wait, stall->cpu_wait, stall->cpu_wait + passed);
        add_time(store, stall, passed - (cpu_wait - stall->cpu_wait));
        stall->cpu_wait = cpu_wait;
        stall->until = record->until;
    }
    stall->start = lf_time_min(stall->start, record->start);
    stall->shut_out = record->shut_out > stall->shut_out ? record->shut_out : stall->shut_out;
    stall->place = next.stack == LF_NONE ? stall->place : next;
    if (stall->kind == LF_STALL_LOOP && lf_stall_is_long(store, stall)) {
        lf_time from = lf_time_max(stall->charted ? stall->charted : stall->start, store->origin);
        lf_timeline_add_stretch(store, pid, LF_TRACK_LOOP_BLOCKED, from, stall->until);
        stall->charted = stall->until;
    }
    if (record->is_over) {
        end(store, stall);
    }
}

void lf_stalls_end(lf_store *store, lf_thread_id thread) {
    for (lf_stall_kind kind = 0; kind < LF_STALL_KINDS; kind++) {
        lf_stall *stall = find_open(&store->stalls, thread, kind);
        if (stall) {
            end(store, stall);
        }
    }
}

void lf_stalls_end_all(lf_stall_table *stalls, const uint32_t *pid) {
    for (uint32_t i = 0; i < stalls->rows.count; i++) {
        lf_stalls_at(stalls, i)->is_over |= !pid || lf_stalls_at(stalls, i)->thread.pid == *pid;
    }
}

void lf_stalls_sweep(lf_stall_table *stalls) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stalls->rows.count; i++) {
        lf_stall stall = *lf_stalls_at(stalls, i);
        if (stall.is_over) {
            lf_array_release(&stall.summary);
        } else {
            *lf_stalls_at(stalls, kept++) = stall;
        }
    }
    stalls->rows.count = kept;
    lf_array_trim(&stalls->rows);
}

void lf_stalls_each_reference(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->stalls.rows.count; i++) {
        lf_stall *stall = lf_stalls_at(&store->stalls, i);
        act(&store->stacks.strings, &stall->name);
        act(&store->stacks.nodes, &stall->place.stack);
        lf_time_summary_each_stack(&stall->summary, &store->stacks, act);
    }
}

void lf_stalls_strip(lf_stall_table *stalls) {
    for (uint32_t i = 0; i < stalls->rows.count; i++) {
        lf_stall *stall = lf_stalls_at(stalls, i);
        stall->place.stack = stall->place.stack == LF_NONE ? LF_NONE : LF_OVERFLOW;
        lf_array_release(&stall->summary);
    }
}
