#include "sampler/threads/thread_rows.h"

#include "base/hash.h"
#include "os/thread_info.h"
#include "sampler/capture/capture.h"
#include "sampler/detectors/stalls/stalls.h"
#include "sampler/tasks/tasks.h"

#include <unistd.h>

/* A thread that has run may have renamed itself. The others can only be renamed by someone else,
 * which is rare, so a few of them are checked each second, and for each list of threads. */
enum { STILL_NAMES = 8 };

static void write_name(lf_sampler_state *watch, lf_sampled_thread *thread, lf_bytes name) {
    uint64_t hash = lf_hash_bytes(0, name.data, name.size);
    lf_record_thread record = {.thread = (uint32_t)thread->tid};
    if ((thread->account.thread == LF_NO_THREAD || hash != thread->name_hash) &&
        lf_batch_write(watch->batch, LF_RECORD_THREAD, &record, sizeof record, name)) {
        thread->account.thread = thread->id = record.thread;
        thread->name_hash = hash;
    }
}

static void refresh_name(lf_sampler_state *watch, lf_sampled_thread *thread) {
    char text[LF_THREAD_NAME_SIZE];
    lf_bytes name = {text, lf_py_thread_name(thread->python.pthread, text)};
    thread->has_run = false;
    thread->has_stand_in_name = thread->has_stand_in_name && !name.size;
    /* `threading` forgets a thread just before it ends: the name that it had stands. */
    if (!name.size && (thread->account.thread == LF_NO_THREAD || !thread->python.pthread)) {
        thread->has_stand_in_name = true;
        name = thread->tid == getpid()
                   ? lf_bytes_of("MainThread")
                   : (lf_bytes){text, lf_task_name(thread->tid, text, sizeof text)};
        bool is_known = thread->account.thread != LF_NO_THREAD;
        name = name.size || is_known ? name : lf_bytes_of("Thread");
    }
    if (name.size) {
        write_name(watch, thread, name);
    }
}

void lf_rows_introduce(lf_sampler_state *watch, lf_sampled_thread *thread, lf_bytes name) {
    if (name.size) {
        thread->has_stand_in_name = false;
        write_name(watch, thread, name);
    } else if (thread->account.thread == LF_NO_THREAD ||
               (thread->has_stand_in_name && thread->account.cpu_ns < LF_NEW_THREAD_NS)) {
        refresh_name(watch, thread);
    }
}

static lf_record_activity activity_of(lf_sampler_state *watch, const lf_sampled_thread *thread,
                                      const lf_thread_sample *seen, bool mixed) {
    return (lf_record_activity){
        .time = seen->time,
        .thread = thread->account.thread,
        .stack = lf_batch_stack(watch->batch, mixed ? &seen->mixed : &seen->stack),
        .labels = lf_batch_labels(watch->batch, &seen->stack.labels),
        .state = (uint8_t)seen->state,
        .holds_gil = seen->stack.holds_gil,
    };
}

void lf_rows_dump(lf_sampler_state *watch, lf_sampled_thread *thread,
                  const lf_thread_sample *seen) {
    lf_rows_introduce(watch, thread, (lf_bytes){0});
    lf_record_activity row = activity_of(watch, thread, seen, seen->is_mixed);
    row.time = thread->row_seen && thread->row.state == row.state ? thread->row.time : row.time;
    thread->dump_due = false;
    if (row.thread != LF_NO_THREAD) {
        lf_batch_write(watch->batch, LF_RECORD_DUMP, &row, sizeof row, (lf_bytes){0});
    }
}

lf_record_activity lf_rows_note(lf_sampler_state *watch, lf_sampled_thread *thread,
                                const lf_thread_sample *seen) {
    lf_rows_introduce(watch, thread, seen->name);
    lf_record_activity activity = activity_of(watch, thread, seen, false);
    bool weighs_mixed = seen->is_mixed && watch->takes_native;
    if (watch->sampling) {
        lf_batch_count_loss(watch->batch, LF_LOSS_UNREADABLE, seen->result == LF_STACK_UNREADABLE);
        lf_batch_count_loss(watch->batch, LF_LOSS_TRUNCATED, seen->stack.truncated);
        lf_batch_count_loss(watch->batch, LF_LOSS_UNWIND, weighs_mixed && seen->lacks_native);
    }
    thread->has_run = true;
    if (seen->result != LF_STACK_UNREADABLE && seen->time >= thread->row_seen) {
        bool goes_on = thread->row_seen && seen->state == thread->row.state &&
                       (seen->state == LF_STATE_RUNNING || seen->state == LF_STATE_GIL_WAIT);
        lf_time since = goes_on ? thread->row.time : seen->time;
        thread->row = activity;
        thread->row.time = since;
        thread->row_seen = seen->time;
        thread->row_due = thread->python.pthread || watch->takes_native;
        lf_tasks_see(watch->tasks, &thread->view, &seen->stack, seen->is_sample);
        lf_calls_see(watch->calls, &thread->view, &seen->stack.labels);
    }
    if (thread->dump_due && seen->is_mixed) {
        lf_rows_dump(watch, thread, seen);
    }
    activity = weighs_mixed ? activity_of(watch, thread, seen, true) : activity;
    lf_stalls_on_thread_sample(watch->stalls, &thread->view, activity, seen);
    return activity;
}

void lf_rows_write(lf_sampler_state *watch, bool is_asked) {
    const lf_thread_table *thread_table = &watch->thread_table;
    lf_time now = lf_clock_now();
    if (is_asked || now >= watch->names_due) {
        for (size_t i = 0; i < STILL_NAMES && i < thread_table->count; i++) {
            refresh_name(
                watch, lf_thread_table_at(thread_table, watch->next_name++ % thread_table->count));
        }
        watch->names_due = now + LF_SECOND;
    }
    for (size_t i = 0; i < thread_table->active; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        if (thread->has_run) {
            refresh_name(watch, thread);
        }
        if (!thread->row_due) {
            continue;
        }
        /* A row's stack means nothing in the next batch: if it does not fit, look again. */
        thread->row_due = false;
        thread->row.thread = thread->account.thread;
        if (thread->row.thread == LF_NO_THREAD ||
            thread->row.stack == LF_MARKER_ID(LF_MARKER_OVERFLOW) ||
            !lf_batch_write(watch->batch, LF_RECORD_POSITION, &thread->row, sizeof thread->row,
                            (lf_bytes){0})) {
            thread->still_ns = -1;
        }
    }
}
