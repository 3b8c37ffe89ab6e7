#include "feed.h"

lf_operations *operations;
lf_budget operations_memory;
static lf_operation_table *table;

int feed_setup(void **state) {
    rig_setup(state);
    lf_budget_init(&operations_memory, 4 * MIB);
    operations = lf_operations_new(&operations_memory);
    assert_non_null(operations);
    feed(EPOCH);
    return 0;
}

int feed_teardown(void **state) {
    lf_operations_free(operations);
    lf_operation_table_free(table);
    table = NULL;
    assert_int_equal(operations_memory.used, 0);
    return rig_teardown(state);
}

void feed(lf_time time) {
    lf_operations_ingest(operations, close_batch(time));
    begin_batch();
}

void put_counts(const char *name, lf_time duration, uint32_t count) {
    struct {
        lf_record_calls calls;
        lf_record_bin bin;
    } record = {{.bins = 1}, {lf_bin_of(duration), count}};
    put(LF_RECORD_CALLS, &record, sizeof record, lf_bytes_of(name));
}

void put_call(const char *name, lf_record_call call, const lf_record_wait *waits) {
    lf_buffer tail = {.budget = &rig.unlimited};
    if (waits) {
        lf_buffer_append(&tail, waits, call.waits * sizeof *waits);
    }
    lf_buffer_text(&tail, name);
    put(LF_RECORD_CALL, &call, sizeof call, (lf_bytes){tail.data, tail.size});
    lf_buffer_release(&tail);
}

void put_ended(const char *name, uint64_t id, lf_time end, lf_time duration) {
    put_counts(name, duration, 1);
    put_call(name, (lf_record_call){id, 0, end - duration, end, LF_CALL_OVER, .waits = 0}, NULL);
}

uint32_t put_labels_of(uint64_t call, const char *name) {
    char tail[256];
    int size = snprintf(tail, sizeof tail, "operation%c%s", 0, name) + 1;
    put(LF_RECORD_LABELS, &(lf_record_labels){.call = call}, sizeof(lf_record_labels),
        (lf_bytes){tail, (size_t)size});
    return ++rig.sets;
}

void put_call_work(lf_time time, uint32_t stack, uint32_t labels, lf_time weight) {
    put_state(LF_RECORD_SAMPLE, (lf_record_activity){time, 1, stack, .labels = labels}, weight);
}

const lf_operation_table *table_for(lf_query query, uint32_t pid) {
    lf_operation_table_free(table);
    table = lf_operations_table(operations, &query, pid, &rig.replies);
    assert_non_null(table);
    return table;
}

lf_operation_row row_for(const char *name, lf_query query, uint32_t pid) {
    table_for(query, pid);
    for (uint32_t i = 0; i < table->count; i++) {
        if (!strcmp(table->rows[i].name, name)) {
            return table->rows[i];
        }
    }
    return (lf_operation_row){0};
}

const char *folded_call(uint64_t id, lf_query query) {
    lf_profile *profile = NULL;
    lf_status status = lf_operations_profile(operations, id, &query, &rig.replies, &profile);
    if (status == LF_INVALID) {
        return NULL;
    }
    assert_int_equal(status, LF_OK);
    return encode(profile, LF_FORMAT_FOLDED);
}
