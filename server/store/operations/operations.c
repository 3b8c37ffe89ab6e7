#include "store/operations/state.h"

lf_operations *lf_operations_new(lf_budget *budget) {
    lf_operations *self = lf_alloc(budget, sizeof *self);
    if (!self) {
        return NULL;
    }
    self->budget = budget;
    self->names = lf_table_of(budget, sizeof(lf_name_entry), sizeof((lf_name_entry){0}).text);
    self->queries = lf_table_of(budget, sizeof(lf_query_entry), sizeof((lf_query_entry){0}).text);
    self->counts = lf_array_of(budget, sizeof(lf_operation_counts));
    self->calls = lf_table_of(budget, sizeof(lf_kept_call), sizeof(uint64_t));
    self->threads = lf_table_of(budget, sizeof(lf_call_thread), 2 * sizeof(uint32_t));
    lf_operations_name(self, lf_bytes_of(LF_OTHER));
    lf_operations_query(self, lf_bytes_of(LF_OTHER));
    if (!lf_stacks_init(&self->stacks, budget) || !self->names.rows.count ||
        !self->queries.rows.count) {
        lf_operations_free(self);
        return NULL;
    }
    return self;
}

void lf_operations_free(lf_operations *operations) {
    if (!operations) {
        return;
    }
    for (uint32_t i = 0; i < operations->calls.rows.count; i++) {
        lf_array_release(&lf_kept_call_at(operations, i)->samples);
        lf_array_release(&lf_kept_call_at(operations, i)->texts);
    }
    lf_table_release(&operations->names);
    lf_table_release(&operations->queries);
    lf_array_release(&operations->counts);
    lf_table_release(&operations->calls);
    lf_table_release(&operations->threads);
    lf_stacks_release(&operations->stacks);
    lf_free(operations->budget, operations);
}

void lf_operations_set_clock(lf_operations *operations, lf_time (*now)(void)) {
    operations->clock = now;
}

void lf_operations_reset(lf_operations *operations) {
    lf_array_release(&operations->counts);
    operations->merged = operations->pressure = 0;
    operations->lost = 0;
    operations->origin = operations->reset_at = operations->now;
    for (uint32_t i = 0; i < operations->calls.rows.count; i++) {
        lf_kept_call *call = lf_kept_call_at(operations, i);
        call->phase = lf_kept_call_runs(call) ? call->phase : LF_CALL_GONE;
    }
    lf_calls_tidy(operations);
    lf_names_evict(operations, true);
    lf_queries_evict(operations, true);
}

void lf_operations_end_process(lf_operations *operations, uint32_t pid) {
    for (uint32_t i = 0; i < operations->calls.rows.count; i++) {
        lf_kept_call *call = lf_kept_call_at(operations, i);
        if (call->pid == pid && lf_kept_call_runs(call)) {
            lf_calls_end(operations, call);
        }
    }
    lf_calls_tidy(operations);
    for (uint32_t i = 0; i < operations->counts.count; i++) {
        lf_operation_counts *entry = lf_array_at(&operations->counts, i);
        entry->has_ended |= entry->pid == pid;
    }
    for (uint32_t i = 0; i < operations->threads.rows.count; i++) {
        lf_call_thread *thread = lf_table_at(&operations->threads, i);
        thread->row.mark = thread->pid != pid;
    }
    lf_table_sweep(&operations->threads);
}

uint64_t lf_operations_call_of_trace(const lf_operations *operations, const uint8_t trace_id[16]) {
    const lf_kept_call *longest = NULL;
    for (uint32_t i = 0; lf_is_trace_id(trace_id) && i < operations->calls.rows.count; i++) {
        const lf_kept_call *call = lf_kept_call_at(operations, i);
        if (!memcmp(call->trace_id, trace_id, sizeof call->trace_id) &&
            (!longest || call->until - call->start > longest->until - longest->start)) {
            longest = call;
        }
    }
    return longest ? longest->id : 0;
}

uint64_t lf_operations_lost(const lf_operations *operations) {
    return operations->lost;
}
