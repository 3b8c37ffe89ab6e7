#include "sampler/threads/state.h"

#include "python/context_labels.h"
#include "sampler/accounting/stack_copy.h"

/* Less off-CPU time than this is not worth reading the scheduler's statistics for. */
#define NEGLIGIBLE_OFF_CPU (LF_MILLISECOND / 5)

/* Labels stand for their text only so long after their scope has ended. */
#define LABELS_LAST LF_SECOND

/* The process's clock takes the kernel about 0.2 us for each thread. Beyond this many, while the
 * accounts balance, it is read less often in proportion. */
enum { MANY_THREADS = 256 };
#define PAUSE_PER_THREAD LF_MILLISECOND

/* What a thread's `last_sample` holds. */
typedef struct {
    lf_time time;
    lf_stack stack;
    lf_stack_frame frames[];
} kept_sample;

int64_t lf_settlement_own_ns(const lf_threads *self) {
    return lf_thread_cpu_ns(self->shared.own->sampler) + lf_thread_cpu_ns(self->shared.own->server);
}

void lf_settlement_open(lf_sampled_thread *thread, lf_time now, int64_t cpu_ns) {
    lf_account_open(&thread->account, now, cpu_ns);
    lf_cpu_timer_restart(&thread->timer);
    lf_buffer_release(&thread->settlement.last_sample);
    thread->settlement.time = now;
    thread->settlement.cpu_ns = cpu_ns;
    thread->history.is_busy = false;
}

void lf_settlement_keep_sample(lf_threads *self, lf_sampled_thread *thread, const lf_stack *stack,
                               lf_time time) {
    size_t size = sizeof(kept_sample) + lf_stack_copy_size(stack, true);
    lf_buffer *buffer = &thread->settlement.last_sample;
    lf_buffer_rewind(buffer, 0);
    bool has_room = size <= buffer->capacity || lf_has_spare_memory(&self->shared, size);
    kept_sample *kept = has_room ? lf_buffer_extend(buffer, size) : NULL;
    if (kept) {
        kept->time = time;
        kept->stack = lf_stack_copy(stack, true, kept->frames);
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
    lf_labels present = lf_py_thread_labels(thread->shared.python);
    if (lf_labels_are_empty(labels) || !memcmp(labels, &present, sizeof present) ||
        (!lf_labels_depth(labels) && now - kept->time < LABELS_LAST)) {
        activity.stack = lf_batch_stack(self->shared.batch, &kept->stack);
        activity.labels = lf_batch_labels(self->shared.batch, labels);
        activity.holds_gil = kept->stack.holds_gil;
    }
    return activity;
}

void lf_settlement_book_tail(lf_threads *self, lf_sampled_thread *thread) {
    int64_t tail_ns = lf_cpu_timer_deficit_ns(&thread->timer);
    /* One young thread's samples make up for another's lack of them. So each gets only what all
     * young threads together are still short of. */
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
    if (account->unpaid - account->queued >= NEGLIGIBLE_OFF_CPU) {
        thread->settlement.schedule = lf_kernel_read_schedule(thread->shared.tid);
    }
    lf_kernel_schedule after = thread->settlement.schedule;
    if (account->claims[LF_CLAIM_ASLEEP]) {
        /* On a crowded core many turns follow no sleep, and none has to wake the core. */
        int64_t wake_ups = thread->history.is_often_queued ? 0 : after.turns - before.turns;
        account->waking = lf_cpu_timer_take_switching(&thread->timer, wake_ups) / 1000;
    }
    lf_time queued = after.queued - before.queued;
    lf_poll_policy_on_times(&thread->history, now - thread->settlement.time,
                            (account->cpu_ns - thread->settlement.cpu_ns) / 1000, queued);
    thread->settlement.time = now;
    thread->settlement.cpu_ns = account->cpu_ns;
    lf_ledger_settle(&self->ledger, account, now, queued, is_last);
    thread->settlement.has_changed = account->overflow_wall;
}

int64_t lf_settlement_process_ns(const lf_threads *self) {
    bool may_wait = lf_idle_version(self) && lf_clock_now() < self->settlement.balance_due;
    return may_wait ? -1 : lf_process_cpu_ns();
}

bool lf_settlement_is_still(const lf_threads *self) {
    int64_t process_ns = lf_settlement_process_ns(self);
    int64_t used_ns = process_ns - lf_settlement_own_ns(self) - self->settlement.host_ns;
    return process_ns < 0 || used_ns < self->timer_settings.tick * 1000;
}

/* The CPU time that the thread's next samples will take, and that must not be booked as unsampled
 * too. A young thread may never have another, so it counts only while it is at work. */
static int64_t owed_to(const lf_sampled_thread *thread) {
    int64_t owed_ns = lf_cpu_timer_owed_ns(&thread->timer);
    if (!thread->timer.is_young) {
        return owed_ns;
    }
    int64_t used_ns = thread->account.cpu_ns - thread->settlement.cpu_ns;
    return lf_thread_was_asleep(&thread->shared) ? 0 : lf_time_clamp(used_ns, 0, owed_ns);
}

void lf_settlement_close(lf_threads *self, int64_t process_ns, bool is_last) {
    int64_t own_ns = lf_settlement_own_ns(self);
    lf_pools_poll(self, true);
    int64_t owed_ns = is_last ? 0 : self->pools.owed_ns;
    lf_time now = lf_clock_now();
    size_t count = self->shared.thread_count;
    for (size_t i = 0; i < count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        owed_ns += is_last || process_ns < 0 ? 0 : owed_to(thread);
        if (thread->settlement.has_changed || is_last) {
            settle(self, thread, now, is_last);
        }
    }
    lf_ledger_pay(&self->ledger, now);
    if (process_ns < 0) {
        return;
    }
    /* The process's clock counts other running threads only as of their last tick. */
    int64_t slack_ns = is_last ? 0 : 2 * self->timer_settings.tick * 1000;
    bool was_balanced =
        lf_ledger_balance(&self->ledger, now, process_ns, own_ns, owed_ns, slack_ns);
    self->settlement.host_ns = process_ns - own_ns;
    self->settlement.balance_due =
        was_balanced && count > MANY_THREADS ? now + (lf_time)count * PAUSE_PER_THREAD : 0;
}
