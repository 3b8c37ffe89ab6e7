#include "sampler/threads/state.h"

#include "python/context.h"

/* Less off-CPU time than this is not worth reading the scheduler's statistics for. */
#define SMALL_POOL (LF_MILLISECOND / 5)

/* Labels stand for their text only so long after their scope has ended. */
#define LABELS_LAST LF_SECOND

/* The process's clock takes the kernel about 0.2 us for each thread. Beyond this many, while the
 * accounts are square, it is read the more rarely. */
enum { MANY_THREADS = 256 };
#define PAUSE_PER_THREAD LF_MILLISECOND

/* The start of a thread's `last_sample`. The text of its frames that are not known code follows. */
typedef struct {
    lf_time time;
    lf_stack stack;
    lf_stack_frame frames[];
} kept_sample;

int64_t lf_settlement_own_ns(const lf_threads *self) {
    return lf_thread_cpu_ns(self->own[0]) + lf_thread_cpu_ns(self->own[1]);
}

void lf_settlement_open(lf_sampled_thread *thread, lf_time now, int64_t cpu_ns) {
    lf_account_open(&thread->account, now, cpu_ns);
    lf_cpu_timer_restart(&thread->timer);
    lf_buffer_release(&thread->settlement.last_sample);
    thread->settlement.time = now;
    thread->settlement.cpu_ns = cpu_ns;
    thread->history.is_busy = false;
}

static char *keep_text(lf_bytes *text, char *at) {
    if (text->size) {
        text->data = memcpy(at, text->data, text->size);
    }
    return at + text->size;
}

void lf_settlement_keep_sample(lf_threads *self, lf_sampled_thread *thread, const lf_stack *stack,
                               lf_time time) {
    size_t size = sizeof(kept_sample) + stack->depth * sizeof *stack->frames;
    for (size_t i = 0; i < stack->depth; i++) {
        size +=
            stack->frames[i].code_id ? 0 : stack->frames[i].name.size + stack->frames[i].file.size;
    }
    lf_buffer *buffer = &thread->settlement.last_sample;
    const lf_budget *budget = self->view.budget;
    lf_buffer_rewind(buffer, 0);
    bool has_room = size <= buffer->capacity || budget->used + size < budget->limit / 3 * 2;
    kept_sample *kept = has_room ? lf_buffer_extend(buffer, size) : NULL;
    if (!kept) {
        return;
    }
    kept->time = time;
    kept->stack = *stack;
    kept->stack.frames = kept->frames;
    char *text = (char *)(kept->frames + stack->depth);
    for (size_t i = 0; i < stack->depth; i++) {
        lf_stack_frame *frame = &kept->frames[i];
        *frame = stack->frames[i];
        text = frame->code_id ? text : keep_text(&frame->file, keep_text(&frame->name, text));
    }
}

lf_record_activity lf_settlement_last_sample(lf_threads *self, lf_sampled_thread *thread,
                                             lf_time now) {
    lf_record_activity activity = {.time = now, .stack = LF_NO_STACK, .state = LF_STATE_RUNNING};
    const lf_buffer *buffer = &thread->settlement.last_sample;
    const kept_sample *kept = buffer->size ? (const kept_sample *)buffer->data : NULL;
    if (!kept) {
        return activity;
    }
    /* A call that is over has been reported already, and can be given no more. */
    const lf_labels *labels = &kept->stack.labels;
    lf_labels present = lf_py_thread_labels(thread->view.python);
    if (lf_labels_are_empty(labels) || !memcmp(labels, &present, sizeof present) ||
        (!lf_labels_depth(labels) && now - kept->time < LABELS_LAST)) {
        activity.stack = lf_batch_stack(self->view.batch, &kept->stack);
        activity.labels = lf_batch_labels(self->view.batch, labels);
        activity.holds_gil = kept->stack.holds_gil;
    }
    return activity;
}

void lf_settlement_book_tail(lf_threads *self, lf_sampled_thread *thread) {
    int64_t tail_ns = lf_cpu_timer_deficit_ns(&thread->timer);
    /* One young thread's samples make up for another's lack of them. So each gets only what all of
     * them together are still short of. */
    if (thread->timer.is_young) {
        int64_t *together_ns = &self->settlement.young_deficit_ns;
        *together_ns += tail_ns;
        bool has_sample = thread->settlement.last_sample.size;
        tail_ns = has_sample ? lf_time_max(lf_time_min(tail_ns, *together_ns), 0) : 0;
        *together_ns -= tail_ns;
    }
    if (tail_ns > 0) {
        lf_positions_introduce(self, thread, (lf_bytes){0});
        lf_ledger_sample(&self->ledger, &thread->account,
                         lf_settlement_last_sample(self, thread, lf_clock_now()),
                         thread->account.cpu_ns, tail_ns, 0);
        thread->settlement.has_changed = true;
    }
    lf_buffer_release(&thread->settlement.last_sample);
}

static void settle(lf_threads *self, lf_sampled_thread *thread, lf_time now, bool is_last) {
    lf_account *account = &thread->account;
    lf_kernel_schedule before = thread->settlement.schedule;
    if (account->pool - account->queued >= SMALL_POOL) {
        thread->settlement.schedule = lf_kernel_read_schedule(thread->view.tid);
    }
    lf_kernel_schedule after = thread->settlement.schedule;
    if (account->claims[LF_CLAIM_ASLEEP]) {
        /* On a crowded core many turns follow no sleep, and none has to wake the core. */
        int64_t wake_ups = thread->history.is_held_up ? 0 : after.turns - before.turns;
        account->waking = lf_cpu_timer_take_switching(&thread->timer, wake_ups) / 1000;
    }
    lf_time queued = after.queued - before.queued;
    lf_poll_policy_on_times(&thread->history, now - thread->settlement.time,
                            (account->cpu_ns - thread->settlement.cpu_ns) / 1000, queued);
    thread->settlement.time = now;
    thread->settlement.cpu_ns = account->cpu_ns;
    lf_ledger_settle(&self->ledger, account, now, queued, is_last);
    thread->settlement.has_changed = account->spilt_wall;
}

int64_t lf_settlement_process_ns(const lf_threads *self) {
    bool may_wait = lf_idle_stamp(self) && lf_clock_now() < self->settlement.balance_due;
    return may_wait ? -1 : lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

bool lf_settlement_is_still(const lf_threads *self) {
    int64_t process_ns = lf_settlement_process_ns(self);
    int64_t used_ns = process_ns - lf_settlement_own_ns(self) - self->settlement.host_ns;
    return process_ns < 0 || used_ns < self->timer_settings.tick * 1000;
}

void lf_settlement_close(lf_threads *self, int64_t process_ns, bool is_last) {
    int64_t own_ns = lf_settlement_own_ns(self);
    lf_pools_poll(self, true);
    int64_t owed_ns = is_last ? 0 : self->pools.owed_ns;
    lf_time now = lf_clock_now();
    size_t count = self->view.thread_count;
    for (size_t i = 0; i < count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        if (thread->settlement.has_changed || is_last) {
            settle(self, thread, now, is_last);
        }
        owed_ns += is_last || process_ns < 0 ? 0 : lf_cpu_timer_owed_ns(&thread->timer);
    }
    lf_ledger_pay(&self->ledger, now);
    if (process_ns < 0) {
        return;
    }
    /* The process's clock counts other running threads only as of their last tick. */
    int64_t slack_ns = is_last ? 0 : 2 * self->timer_settings.tick * 1000;
    bool was_square = lf_ledger_balance(&self->ledger, now, process_ns, own_ns, owed_ns, slack_ns);
    self->settlement.host_ns = process_ns - own_ns;
    self->settlement.balance_due =
        was_square && count > MANY_THREADS ? now + (lf_time)count * PAUSE_PER_THREAD : 0;
}
