#include "store/tables/stalls.h"

#include "store/state.h"

#define GIL_HELD_AFTER LF_SECOND
#define STUCK_AFTER (5 * LF_SECOND)

void lf_stalls_init(lf_stalls *steps, lf_budget *budget) {
    *steps = (lf_stalls){.rows = lf_array_of(budget, sizeof(lf_stall))};
}

void lf_stalls_release(lf_stalls *steps) {
    lf_stalls_end_all(steps, NULL);
    lf_stalls_sweep(steps);
}

bool lf_stall_is_long(const lf_store *store, const lf_stall *step) {
    const lf_time least[LF_STALL_KINDS] = {
        [LF_STALL_LOOP] = store->blocked_after,
        [LF_STALL_GIL] = GIL_HELD_AFTER,
        [LF_STALL_SPIN] = STUCK_AFTER,
        [LF_STALL_REGEX] = STUCK_AFTER,
    };
    return step->until - step->start >= least[step->kind];
}

static lf_stall *find_open(const lf_stalls *steps, lf_thread_id thread, lf_stall_kind kind) {
    for (uint32_t i = steps->rows.count; i--;) {
        lf_stall *step = lf_stalls_at(steps, i);
        if (!step->is_over && step->kind == kind && step->thread.pid == thread.pid &&
            step->thread.id == thread.id) {
            return step;
        }
    }
    return NULL;
}

static lf_stall *begin(lf_store *store, lf_thread_id thread, const lf_record_stall *record) {
    lf_stalls *steps = &store->steps;
    lf_stall step = {
        .serial = ++steps->last_serial,
        .thread = thread,
        .number = record->step,
        .kind = record->kind,
        .start = record->start,
        .until = record->start,
        .place.stack = LF_NONE,
        .stays = lf_stack_summary_of(store->budget),
    };
    bool has_room = steps->rows.count < lf_store_sixteenths(store, 1) / sizeof step;
    if (!has_room || !lf_array_append(&steps->rows, &step, 1)) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
        return NULL;
    }
    return lf_stalls_at(steps, steps->rows.count - 1);
}

/* Nearly every step is too short for any rule, and goes at once. */
static void end(lf_store *store, lf_stall *step) {
    lf_stalls *steps = &store->steps;
    step->is_over = true;
    if (!lf_stall_is_long(store, step)) {
        lf_array_release(&step->stays);
        const lf_stall *last = lf_stalls_at(steps, --steps->rows.count);
        memmove(step, step + 1, (size_t)(last - step) * sizeof *step);
    }
}

static void stay(lf_store *store, lf_stall *step, lf_time time) {
    if (step->place.stack != LF_NONE &&
        !lf_stack_summary_add(&step->stays, &store->stacks, step->place, time)) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
    }
}

void lf_stalls_note(lf_store *store, uint32_t pid, const lf_record_stall *record) {
    lf_thread_id thread = {pid, record->thread};
    lf_stall *step = find_open(&store->steps, thread, record->kind);
    if (step && step->number != record->step) {
        end(store, step);
        step = NULL;
    }
    if (!step && !(step = begin(store, thread, record))) {
        return;
    }
    uint32_t known = lf_store_find_thread(store, thread);
    step->name = known == LF_NONE ? step->name : lf_store_thread(store, known)->name;

    lf_summary_row next = {record->stack, lf_doing_of(record->state)};
    if (step->place.stack == LF_NONE) {
        step->place = next; /* the best guess for the time before it was seen */
    }
    if (record->until > step->until) {
        stay(store, step, record->until - step->until);
        step->until = record->until;
    }
    step->start = lf_time_min(step->start, record->start);
    step->shut_out = record->shut_out > step->shut_out ? record->shut_out : step->shut_out;
    step->place = next.stack == LF_NONE ? step->place : next;
    if (step->kind == LF_STALL_LOOP && lf_stall_is_long(store, step)) {
        lf_time from = lf_time_max(step->charted ? step->charted : step->start, store->origin);
        lf_timeline_add_stretch(store, pid, LF_TRACK_LOOP_BLOCKED, from, step->until);
        step->charted = step->until;
    }
    if (record->is_over) {
        end(store, step);
    }
}

void lf_stalls_end(lf_store *store, lf_thread_id thread) {
    for (lf_stall_kind kind = 0; kind < LF_STALL_KINDS; kind++) {
        lf_stall *step = find_open(&store->steps, thread, kind);
        if (step) {
            end(store, step);
        }
    }
}

void lf_stalls_end_all(lf_stalls *steps, const uint32_t *pid) {
    for (uint32_t i = 0; i < steps->rows.count; i++) {
        lf_stalls_at(steps, i)->is_over |= !pid || lf_stalls_at(steps, i)->thread.pid == *pid;
    }
}

void lf_stalls_sweep(lf_stalls *steps) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < steps->rows.count; i++) {
        lf_stall step = *lf_stalls_at(steps, i);
        if (step.is_over) {
            lf_array_release(&step.stays);
        } else {
            *lf_stalls_at(steps, kept++) = step;
        }
    }
    steps->rows.count = kept;
    lf_array_trim(&steps->rows);
}

void lf_stalls_each_reference(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->steps.rows.count; i++) {
        lf_stall *step = lf_stalls_at(&store->steps, i);
        act(&store->stacks.strings, &step->name);
        if (step->place.stack != LF_NONE) {
            act(&store->stacks.nodes, &step->place.stack);
        }
        lf_stack_summary_each_stack(&step->stays, &store->stacks, act);
    }
}

void lf_stalls_strip(lf_stalls *steps) {
    for (uint32_t i = 0; i < steps->rows.count; i++) {
        lf_stall *step = lf_stalls_at(steps, i);
        step->place.stack = step->place.stack == LF_NONE ? LF_NONE : LF_OVERFLOW;
        lf_array_release(&step->stays);
    }
}
