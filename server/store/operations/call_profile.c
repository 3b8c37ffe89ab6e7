/* The profile of one call. Its samples are written as a batch, for a store of their own to answer:
 * so every mode and filter means what it does for the whole program. */
#include "store/batch_writer.h"
#include "store/operations/state.h"

static void add_text(lf_batch_writer *self, const lf_kept_call *call, uint32_t at) {
    lf_bytes text = lf_kept_call_text(call, at);
    lf_buffer_append(&self->tail, text.data, text.size);
}

static void put_sample(lf_batch_writer *self, const lf_kept_call *call,
                       const lf_call_sample *kept) {
    lf_record_activity activity = {call->start, kept->thread, lf_writer_stack(self, kept->stack),
                                   .state = kept->state, .holds_gil = kept->holds_gil};
    if (kept->labels != LF_NONE) {
        add_text(self, call, kept->labels);
        lf_writer_put(self, LF_RECORD_LABELS, &(lf_record_labels){0}, sizeof(lf_record_labels));
        activity.labels = ++self->labels.count;
    }
    if (kept->thread_name != LF_NONE) {
        lf_record_thread thread = {.thread = kept->thread};
        add_text(self, call, kept->thread_name);
        lf_writer_put(self, LF_RECORD_THREAD, &thread, sizeof thread);
    }
    lf_record_sample sample = {activity, kept->weights.cpu, kept->weights.wall};
    lf_writer_put(self, LF_RECORD_SAMPLE, &sample, sizeof sample);
    lf_time tasks = kept->weights.tasks;
    if (tasks) {
        lf_record_task_time time = {call->start, kept->thread, activity.stack,
                                    tasks,       tasks,        .labels = activity.labels};
        lf_writer_put(self, LF_RECORD_TASK_TIME, &time, sizeof time);
    }
}

static void put_call(lf_batch_writer *self, const lf_kept_call *call) {
    lf_writer_begin(self, (lf_record_begin){.pid = call->pid});
    lf_time unseen = call->until - call->start;
    for (uint32_t i = 0; i < call->samples.count; i++) {
        put_sample(self, call, lf_call_sample_at(call, i));
        unseen -= lf_call_sample_at(call, i)->weights.wall;
    }
    if (unseen > 0) {
        put_sample(self, call,
                   &(lf_call_sample){LF_MARKER_UNSAMPLED, LF_NO_THREAD, LF_NONE, LF_NONE,
                                     LF_STATE_WAITING, .weights.wall = unseen});
    }
    lf_writer_end(self, call->until, NULL, NULL);
}

lf_status lf_operations_profile(lf_operations *operations, uint64_t id, const lf_query *query,
                                lf_budget *budget, lf_profile **profile) {
    const lf_kept_call *call = lf_kept_call_find(operations, id);
    if (!call) {
        return LF_INVALID;
    }
    lf_batch_writer self = lf_writer_of(&operations->stacks, budget);
    put_call(&self, call);

    size_t lent = lf_budget_room(budget) / 2;
    lf_budget own;
    lf_budget_init(&own, lent);
    bool has_room = self.status == LF_OK && lf_budget_take(budget, lent);
    lf_store *store = has_room ? lf_store_new(&own) : NULL;
    if (store) {
        lf_store_ingest(store, (lf_bytes){self.batch.data, self.batch.size});
    }
    lf_writer_release(&self);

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
