#include "link/kin.h"

#include "base/thread.h"

#include <string.h>

enum { MAX_ENDED = 1000 };

void lf_kin_init(lf_kin *kin, lf_budget *budget) {
    kin->rows = lf_array_of(budget, sizeof(lf_process_row));
    kin->strangers = lf_array_of(budget, sizeof(uint64_t));
}

void lf_kin_release(lf_kin *kin) {
    lf_array_release(&kin->rows);
    lf_array_release(&kin->strangers);
}

lf_process_row *lf_kin_find(const lf_kin *kin, uint32_t pid) {
    for (uint32_t i = kin->rows.count; i-- > 0;) {
        lf_process_row *row = lf_kin_at(kin, i);
        if (row->pid == pid && row->alive) {
            return row;
        }
    }
    return NULL;
}

/* Drops those that have ended, but for the last `kept`. */
static void keep_ended(lf_kin *kin, uint32_t kept) {
    uint32_t ended = 0;
    for (uint32_t i = 0; i < kin->rows.count; i++) {
        ended += !lf_kin_at(kin, i)->alive;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < kin->rows.count; i++) {
        const lf_process_row *row = lf_kin_at(kin, i);
        if (row->alive || ended-- <= kept) {
            *lf_kin_at(kin, count++) = *row;
        }
    }
    kin->rows.count = count;
}

static lf_process_row *find_same(const lf_kin *kin, const lf_process_row *row) {
    for (uint32_t i = 0; i < kin->rows.count; i++) {
        lf_process_row *old = lf_kin_at(kin, i);
        if (old->pid == row->pid && (old->started == row->started || (old->alive && row->alive))) {
            return old;
        }
    }
    return NULL;
}

lf_process_row *lf_kin_put(lf_kin *kin, const lf_process_row *row) {
    lf_process_row *place = find_same(kin, row);
    if (!place) {
        keep_ended(kin, MAX_ENDED - 1);
        if (!lf_array_reserve(&kin->rows, 1)) {
            keep_ended(kin, kin->rows.count / 4);
        }
        if (!lf_array_append(&kin->rows, NULL, 1)) {
            return NULL;
        }
        place = lf_kin_at(kin, kin->rows.count - 1);
    }
    *place = *row;
    place->command[LF_COMMAND_SIZE - 1] = '\0';
    return place;
}

void lf_kin_forget_ended(lf_kin *kin) {
    keep_ended(kin, 0);
}

void lf_kin_read_clocks(lf_kin *kin) {
    for (uint32_t i = 0; i < kin->rows.count; i++) {
        lf_process_row *row = lf_kin_at(kin, i);
        row->cpu = lf_time_max(row->cpu, row->alive ? lf_process_cpu(row->pid) : 0);
    }
}

lf_time lf_process_cpu(uint32_t pid) {
    clockid_t clock;
    return clock_getcpuclockid((pid_t)pid, &clock)
               ? 0
               : lf_time_max(lf_thread_read_clock(clock) / 1000, 0);
}
