/* The names of operations. They are capped, and the least used make room for new ones. */
#include "store/operations/state.h"

#include "base/utf8.h"

static uint32_t most_names(const lf_operations *self) {
    size_t most = self->budget->limit / 8 / sizeof(lf_name_entry) + 1;
    return most < LF_MAX_NAMES ? (uint32_t)most : LF_MAX_NAMES;
}

uint16_t lf_operations_name(lf_operations *self, lf_bytes text) {
    lf_name_entry entry = {0};
    lf_utf8_clean(entry.text, LF_MAX_LABEL_SIZE + 1, text);
    uint32_t index =
        lf_table_intern_if(&self->names, entry.text, self->names.rows.count < most_names(self));
    if (index == LF_NO_ROW) {
        return LF_OTHER_NAME;
    }
    lf_name_at(self, index)->used_at = self->now;
    return (uint16_t)index;
}

/* It grows with a name's calls, and falls with the time since the last. A marked name stays. */
static lf_weight usage_of(const void *row, const void *now) {
    const lf_name_entry *name = row;
    lf_time calls = name->count < UINT32_MAX ? (lf_time)name->count : UINT32_MAX;
    lf_time idle = *(const lf_time *)now - name->used_at;
    return name->row.mark ? -1 : (calls + 1) * 65536 / (1 + idle / LF_SECOND);
}

/* Leaves a mark on each name that stays. */
static void choose_names(lf_operations *self, size_t evicted) {
    lf_table_mark_all(&self->names, 0);
    lf_name_at(self, LF_OTHER_NAME)->row.mark = 1;
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        const lf_kept_call *call = lf_kept_call_at(self, i);
        lf_name_at(self, call->name)->row.mark |= lf_kept_call_runs(call);
    }
    lf_cull_rows(&self->names, evicted, usage_of, &self->now);
}

static uint16_t renumbered(const lf_operations *self, uint16_t name) {
    uint32_t mark = lf_name_at(self, name)->row.mark;
    return mark ? (uint16_t)(mark - 1) : LF_OTHER_NAME;
}

void lf_names_evict(lf_operations *self, bool all) {
    uint32_t count = self->names.rows.count;
    uint32_t most = most_names(self);
    if (!all && count <= most - most / 8) {
        return;
    }
    choose_names(self, all ? count : count - most / 8 * 5);
    if (lf_table_renumber(&self->names) == count) {
        return;
    }
    for (uint32_t i = 0; i < self->counts.count; i++) {
        lf_operation_counts *entry = lf_array_at(&self->counts, i);
        entry->name = renumbered(self, entry->name);
    }
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        lf_kept_call *call = lf_kept_call_at(self, i);
        /* A call whose name is evicted is unlisted here, and ranked again below under [other]. */
        call->phase = lf_name_at(self, call->name)->row.mark ? call->phase : LF_CALL_GONE;
        call->name = renumbered(self, call->name);
    }
    lf_table_sweep(&self->names);
    lf_calls_relist(self);
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        lf_kept_call *call = lf_kept_call_at(self, i);
        if (call->phase == LF_CALL_GONE &&
            lf_calls_would_keep(self, call->name, call->until - call->start, call->until)) {
            call->slower_calls = 0;
            lf_calls_end(self, call);
        }
    }
    lf_calls_tidy(self);
    lf_operation_counts_merge(self);
}
