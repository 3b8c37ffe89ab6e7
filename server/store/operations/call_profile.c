/* The profile of one call. Its moments are written as a batch, for a store of their own to answer:
 * so every mode and filter means what it does for the whole program. */
#include "store/operations/batch_writing.h"

static void put_moment(lf_writing *self, const lf_kept_call *call, const lf_moment *moment) {
    lf_record_activity activity = {call->start, moment->thread,
                                   lf_writing_stack(self, moment->stack), .state = moment->state,
                                   .holds_gil = moment->holds_gil};
    if (moment->labels != LF_NONE) {
        lf_writing_put(self, LF_RECORD_LABELS, &(lf_record_labels){0}, sizeof(lf_record_labels),
                       lf_kept_call_text(call, moment->labels));
        activity.labels = ++self->label_count;
    }
    if (moment->thread_name != LF_NONE) {
        lf_record_thread thread = {.thread = moment->thread};
        lf_writing_put(self, LF_RECORD_THREAD, &thread, sizeof thread,
                       lf_kept_call_text(call, moment->thread_name));
    }
    lf_record_sample sample = {activity, moment->cpu, moment->wall};
    lf_writing_put(self, LF_RECORD_SAMPLE, &sample, sizeof sample, (lf_bytes){0});
    if (moment->tasks) {
        lf_record_task_time time = {activity.time, activity.thread, activity.stack,
                                    moment->tasks, moment->tasks,   .labels = activity.labels};
        lf_writing_put(self, LF_RECORD_TASK_TIME, &time, sizeof time, (lf_bytes){0});
    }
}

static void put_call(lf_writing *self, const lf_kept_call *call) {
    lf_writing_begin(self, (lf_record_begin){.pid = call->pid});
    lf_time unseen = call->until - call->start;
    for (uint32_t i = 0; i < call->moments.count; i++) {
        put_moment(self, call, lf_moment_at(call, i));
        unseen -= lf_moment_at(call, i)->wall;
    }
    if (unseen > 0) {
        put_moment(self, call,
                   &(lf_moment){LF_MARKER_UNSAMPLED, LF_NO_THREAD, LF_NONE, LF_NONE,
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

    size_t limit = budget->limit;
    size_t used = budget->used;
    size_t lent = limit > used ? (limit - used) / 2 : 0;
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
    }
    lf_store_free(store);
    lf_budget_give(budget, has_room ? lent : 0);
    return status;
}
