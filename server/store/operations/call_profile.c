/* The profile of one call. Its moments are written as a batch, for a store of their own to answer:
 * so every mode and filter means what it does for the whole program. */
#include "store/operations/state.h"

typedef struct {
    lf_stacks *stacks;
    const lf_kept_call *call;
    lf_buffer batch;
    bool is_whole;
    uint32_t functions, stack_count, label_count;
} writer;

static void put(writer *self, lf_record_kind kind, const void *body, size_t size, lf_bytes tail) {
    self->is_whole = self->is_whole && lf_record_write(&self->batch, kind, body, size, tail);
}

/* A frame's mark is its number in the batch, plus one. */
static uint32_t put_function(writer *self, uint32_t function) {
    if (function < LF_MARKER_COUNT) {
        return LF_MARKER_ID(function);
    }
    uint32_t *mark = lf_table_mark(&self->stacks->frames, function);
    if (!*mark) {
        char text[2 * LF_MAX_TEXT + 1];
        lf_frame frame = lf_stacks_frame(self->stacks, function);
        char *file = stpcpy(text, frame.function);
        lf_record_function record = {frame.first_line, (uint32_t)(file - text)};
        lf_bytes tail = {text, (size_t)(stpcpy(file, frame.file) - text)};
        put(self, LF_RECORD_FUNCTION, &record, sizeof record, tail);
        *mark = ++self->functions;
    }
    return *mark - 1;
}

static uint32_t put_stack(writer *self, uint32_t stack) {
    lf_record_frame frames[LF_MAX_DEPTH];
    size_t first = LF_MAX_DEPTH;
    for (; stack != LF_NONE && first; stack = lf_stacks_node(self->stacks, stack)->parent) {
        const lf_node *node = lf_stacks_node(self->stacks, stack);
        frames[--first] = (lf_record_frame){
            put_function(self, lf_stacks_node(self->stacks, node->twin)->frame),
            lf_stacks_frame(self->stacks, node->frame).line,
        };
    }
    put(self, LF_RECORD_STACK, frames + first, (LF_MAX_DEPTH - first) * sizeof *frames,
        (lf_bytes){0});
    return self->stack_count++;
}

static void put_moment(writer *self, const lf_moment *moment) {
    lf_record_activity activity = {self->call->start, moment->thread,
                                   put_stack(self, moment->stack), .state = moment->state,
                                   .holds_gil = moment->holds_gil};
    if (moment->labels != LF_NONE) {
        put(self, LF_RECORD_LABELS, &(lf_record_labels){0}, sizeof(lf_record_labels),
            lf_kept_call_text(self->call, moment->labels));
        activity.labels = ++self->label_count;
    }
    if (moment->thread_name != LF_NONE) {
        lf_record_thread thread = {.thread = moment->thread};
        put(self, LF_RECORD_THREAD, &thread, sizeof thread,
            lf_kept_call_text(self->call, moment->thread_name));
    }
    lf_record_sample sample = {activity, moment->cpu, moment->wall};
    put(self, LF_RECORD_SAMPLE, &sample, sizeof sample, (lf_bytes){0});
    if (moment->tasks) {
        lf_record_task_time time = {activity.time, activity.thread, activity.stack,
                                    moment->tasks, moment->tasks,   .labels = activity.labels};
        put(self, LF_RECORD_TASK_TIME, &time, sizeof time, (lf_bytes){0});
    }
}

static void put_call(writer *self) {
    const lf_kept_call *call = self->call;
    lf_record_begin begin = {.pid = call->pid};
    put(self, LF_RECORD_BEGIN, &begin, sizeof begin, (lf_bytes){0});
    lf_table_mark_all(&self->stacks->frames, 0);
    lf_time unseen = call->until - call->start;
    for (uint32_t i = 0; i < call->moments.count; i++) {
        put_moment(self, lf_moment_at(call, i));
        unseen -= lf_moment_at(call, i)->wall;
    }
    if (unseen > 0) {
        put_moment(self, &(lf_moment){LF_MARKER_UNSAMPLED, LF_NO_THREAD, LF_NONE, LF_NONE,
                                      LF_STATE_WAITING, .wall = unseen});
    }
    lf_record_end end = {.time = call->until};
    put(self, LF_RECORD_END, &end, sizeof end, (lf_bytes){0});
}

lf_status lf_operations_profile(lf_operations *operations, uint64_t id, const lf_query *query,
                                lf_budget *budget, lf_profile **profile) {
    const lf_kept_call *call = lf_kept_call_find(operations, id);
    if (!call) {
        return LF_INVALID;
    }
    writer self = {&operations->stacks, call, {.budget = budget}, .is_whole = true};
    put_call(&self);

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
