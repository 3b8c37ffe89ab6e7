/* The profile of one call. Its samples are written as a batch, for a store of their own to answer:
 * so every mode and filter means what it does for the whole program. */
#include "store/operations/batch_writing.h"

static void put_sample(lf_writing *self, const lf_kept_call *call,
                       const lf_call_sample *call_sample) {
    lf_record_activity activity = {
        call->start, call_sample->thread, lf_writing_stack(self, call_sample->stack),
        .state = call_sample->state, .holds_gil = call_sample->holds_gil};
    if (call_sample->labels != LF_NONE) {
        lf_writing_put(self, LF_RECORD_LABELS, &(lf_record_labels){0}, sizeof(lf_record_labels),
                       lf_kept_call_text(call, call_sample->labels));
        activity.labels = ++self->label_count;
    }
    if (call_sample->thread_name != LF_NONE) {
        lf_record_thread thread = {.thread = call_sample->thread};
        lf_writing_put(self, LF_RECORD_THREAD, &thread, sizeof thread,
                       lf_kept_call_text(call, call_sample->thread_name));
    }
    lf_record_sample sample = {activity, call_sample->cpu, call_sample->wall};
    lf_writing_put(self, LF_RECORD_SAMPLE, &sample, sizeof sample, (lf_bytes){0});
    if (call_sample->tasks) {
        lf_record_task_time time = {activity.time,      activity.thread,
                                    activity.stack,     call_sample->tasks,
                                    call_sample->tasks, .labels = activity.labels};
        lf_writing_put(self, LF_RECORD_TASK_TIME, &time, sizeof time, (lf_bytes){0});
    }
}

static void put_call(lf_writing *self, const lf_kept_call *call) {
    lf_writing_begin(self, (lf_record_begin){.pid = call->pid});
    lf_time unseen = call->until - call->start;
    for (uint32_t i = 0; i < call->samples.count; i++) {
        put_sample(self, call, lf_call_sample_at(call, i));
        unseen -= lf_call_sample_at(call, i)->wall;
    }
    if (unseen > 0) {
        put_sample(self, call,
                   &(lf_call_sample){LF_MARKER_UNSAMPLED, LF_NO_THREAD, LF_NONE, LF_NONE,
                                     LF_STATE_WAITING, .wall = unseen});
    }
    lf_writing_end(self, call->until);
}

lf_status lf_operations_profile(lf_operations *operations, uint64_t id, const lf_query *query,
                                lf_budget *budget, lf_profile **profile) {
    const lf_kept_call *call = lf_kept_call_find(operations, id);
    if (!call) {
        return LF_INVALID;
    }
    lf_writing self = {&operations->stacks, .batch.budget = budget};
    put_call(&self, call);

    size_t lent = lf_budget_room(budget) / 2;
    lf_budget own;
    lf_budget_init(&own, lent);
    bool has_room = self.is_whole && lf_budget_take(budget, lent);
    lf_store *store = has_room ? lf_store_new(&own) : NULL;
    if (store) {
        lf_store_ingest(store, (lf_bytes){self.batch.data, self.batch.size});
    }
    lf_buffer_release(&self.batch);

    lf_query whole = *query;
    whole.last = 0;
    whole.has_from = whole.has_to = false;
    lf_status status = store ? lf_store_query(store, &whole, budget, profile) : LF_NO_MEMORY;
    if (!status) {
        (*profile)->from = call->start + lf_clock_skew();
        (*profile)->to = call->until + lf_clock_skew();
        (*profile)->resolution = 0;
        (*profile)->sampled = call->until - call->start;
    }
    lf_store_free(store);
    lf_budget_give(budget, has_room ? lent : 0);
    return status;
}
