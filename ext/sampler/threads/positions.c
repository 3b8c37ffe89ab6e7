#include "sampler/threads/state.h"

#include "base/hash.h"

/* A thread that has run may have renamed itself. The others can only be renamed by someone else,
 * which is rare, so a few of them are checked each second, and for each list of threads. */
enum { UNCHANGED_NAMES = 8 };

static void write_name(lf_threads *self, lf_sampled_thread *thread, lf_bytes name) {
    uint64_t hash = lf_hash_bytes(0, name.data, name.size);
    lf_record_thread record = {.thread = (uint32_t)thread->shared.tid};
    if ((thread->account.thread == LF_NO_THREAD || hash != thread->positions.name_hash) &&
        lf_batch_write(self->shared.batch, LF_RECORD_THREAD, &record, sizeof record, name)) {
        thread->account.thread = thread->shared.id = record.thread;
        thread->positions.name_hash = hash;
    }
}

static void refresh_name(lf_threads *self, lf_sampled_thread *thread) {
    char text[LF_THREAD_NAME_SIZE];
    lf_bytes name = {text, lf_py_thread_name(thread->shared.python.pthread, text)};
    thread->positions.may_be_renamed = false;
    thread->positions.has_fallback_name = thread->positions.has_fallback_name && !name.size;
    /* `threading` forgets a thread just before it ends: the name that it had stands. */
    if (!name.size && (thread->account.thread == LF_NO_THREAD || !thread->shared.python.pthread)) {
        thread->positions.has_fallback_name = true;
        name = thread->shared.tid == self->events.pid
                   ? lf_bytes_of("MainThread")
                   : (lf_bytes){text, lf_kernel_thread_name(thread->shared.tid, text, sizeof text)};
        bool is_known = thread->account.thread != LF_NO_THREAD;
        name = name.size || is_known ? name : lf_bytes_of("Thread");
    }
    if (name.size) {
        write_name(self, thread, name);
    }
}

void lf_positions_introduce(lf_threads *self, lf_sampled_thread *thread, lf_bytes name) {
    if (name.size) {
        thread->positions.has_fallback_name = false;
        write_name(self, thread, name);
    } else if (thread->account.thread == LF_NO_THREAD ||
               (thread->positions.has_fallback_name && thread->account.cpu_ns < LF_NEW_THREAD_NS)) {
        refresh_name(self, thread);
    }
}

/* The kernel shows only a futex, also for a worker that has nothing to do. */
static lf_state state_of(const lf_sampled_thread *thread, const lf_thread_sample *sample) {
    lf_futex_use use = lf_thread_futex_use(&thread->shared);
    bool is_no_lock = use == LF_FUTEX_OF_QUEUE || use == LF_FUTEX_OF_LIBRARY;
    return sample->state == LF_STATE_LOCK_WAIT && is_no_lock ? LF_STATE_WAITING : sample->state;
}

static lf_record_activity activity_of(lf_threads *self, const lf_sampled_thread *thread,
                                      const lf_thread_sample *sample, bool mixed) {
    return (lf_record_activity){
        .time = sample->time,
        .thread = thread->account.thread,
        .stack = lf_batch_stack(self->shared.batch, mixed ? &sample->mixed : &sample->stack),
        .labels = lf_batch_labels(self->shared.batch, &sample->stack.labels),
        .state = (uint8_t)state_of(thread, sample),
        .holds_gil = sample->stack.holds_gil,
    };
}

void lf_positions_dump(lf_threads *self, lf_sampled_thread *thread,
                       const lf_thread_sample *sample) {
    const lf_shared_thread *shared = &thread->shared;
    lf_positions_introduce(self, thread, (lf_bytes){0});
    lf_record_activity row = activity_of(self, thread, sample, sample->is_mixed);
    row.time = shared->position_seen && shared->position.state == row.state ? shared->position.time
                                                                            : row.time;
    thread->positions.is_dump_due = false;
    if (row.thread != LF_NO_THREAD) {
        lf_batch_write(self->shared.batch, LF_RECORD_DUMP, &row, sizeof row, (lf_bytes){0});
    }
}

lf_record_activity lf_positions_update(lf_threads *self, lf_sampled_thread *thread,
                                       const lf_thread_sample *sample) {
    lf_shared_thread *shared = &thread->shared;
    const lf_observers *observers = self->observers;
    lf_positions_introduce(self, thread, sample->name);
    lf_record_activity activity = activity_of(self, thread, sample, false);
    bool weighs_mixed = lf_weighs_mixed(self, sample);
    if (self->shared.is_sampling) {
        lf_batch_count_loss(self->shared.batch, LF_LOSS_UNREADABLE,
                            sample->result == LF_STACK_UNREADABLE);
        lf_batch_count_loss(self->shared.batch, LF_LOSS_TRUNCATED, sample->stack.truncated);
        lf_batch_count_loss(self->shared.batch, LF_LOSS_UNWIND,
                            weighs_mixed && sample->lacks_native);
    }
    thread->positions.may_be_renamed = true;
    if (sample->result != LF_STACK_UNREADABLE && sample->time >= shared->position_seen) {
        bool goes_on = shared->position_seen && sample->state == shared->position.state &&
                       (sample->state == LF_STATE_RUNNING || sample->state == LF_STATE_GIL_WAIT);
        lf_time since = goes_on ? shared->position.time : sample->time;
        shared->position = activity;
        shared->position.time = since;
        shared->position_seen = sample->time;
        thread->positions.is_due =
            thread->shared.python.pthread || lf_native_is_on(self->observers->native);
        lf_tasks_on_stack(observers->tasks, shared, &sample->stack, sample->is_sample);
        lf_calls_on_labels(observers->calls, shared, &sample->stack.labels);
    }
    if (thread->positions.is_dump_due && sample->is_mixed) {
        lf_positions_dump(self, thread, sample);
    }
    activity = weighs_mixed ? activity_of(self, thread, sample, true) : activity;
    lf_contention_on_activity(observers->contention, shared, activity);
    lf_stalls_on_thread_sample(observers->stalls, shared, activity, sample);
    return activity;
}

static void write_position(lf_threads *self, lf_sampled_thread *thread) {
    lf_record_activity *position = &thread->shared.position;
    thread->positions.is_due = false;
    position->thread = thread->account.thread;
    /* Its stack means nothing in the next batch: if it does not fit, the thread is read again. */
    if (position->thread == LF_NO_THREAD || position->stack == LF_MARKER_ID(LF_MARKER_OVERFLOW) ||
        !lf_batch_write(self->shared.batch, LF_RECORD_POSITION, position, sizeof *position,
                        (lf_bytes){0})) {
        thread->shared.asleep_cpu_ns = -1;
        lf_idle_activate(self, thread);
    }
}

void lf_positions_write(lf_threads *self, bool is_asked) {
    size_t count = self->shared.thread_count;
    lf_time now = lf_clock_now();
    bool reads_names = is_asked || now >= self->positions.names_due;
    if (reads_names) {
        for (size_t i = 0; i < UNCHANGED_NAMES && i < count; i++) {
            refresh_name(self, lf_thread_at(self, self->positions.next_name++ % count));
        }
        self->positions.names_due = now + LF_SECOND;
    }
    for (size_t i = 0; i < count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        /* An idle thread has at most woken briefly. */
        if (reads_names && thread->positions.may_be_renamed &&
            (is_asked || lf_thread_table_is_active(&self->table, thread))) {
            refresh_name(self, thread);
        }
        if (thread->positions.is_due) {
            write_position(self, thread);
        }
    }
}
