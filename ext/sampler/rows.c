#include "sampler/rows.h"

#include "base/hash.h"
#include "os/task.h"
#include "sampler/capture.h"
#include "sampler/tasks/stopwatch.h"
#include "sampler/tasks/tasks.h"

#include <unistd.h>

/* A thread that has run may have renamed itself. The others can only be renamed by someone else,
 * which is rare, so a few of them are checked with each batch. */
enum { STILL_NAMES_PER_BATCH = 8 };

static void write_name(lf_watch *watch, lf_watched *thread, lf_bytes name) {
    uint64_t hash = lf_hash_bytes(0, name.data, name.size);
    lf_record_thread record = {.thread = (uint32_t)thread->tid};
    if ((thread->account.thread == LF_NO_THREAD || hash != thread->name_hash) &&
        lf_batch_write(watch->batch, LF_RECORD_THREAD, &record, sizeof record, name)) {
        thread->account.thread = record.thread;
        thread->name_hash = hash;
    }
}

static void refresh_name(lf_watch *watch, lf_watched *thread) {
    char text[LF_THREAD_NAME_SIZE];
    lf_bytes name = {text, lf_py_thread_name(thread->python.pthread, text)};
    thread->has_run = false;
    thread->has_stand_in_name = thread->has_stand_in_name && !name.size;
    /* `threading` forgets a thread just before it ends: the name that it had stands. */
    if (!name.size && thread->account.thread == LF_NO_THREAD) {
        thread->has_stand_in_name = true;
        name = thread->tid == getpid()
                   ? lf_bytes_of("MainThread")
                   : (lf_bytes){text, lf_task_name(thread->tid, text, sizeof text)};
        name = name.size ? name : lf_bytes_of("Thread");
    }
    if (name.size) {
        write_name(watch, thread, name);
    }
}

void lf_rows_introduce(lf_watch *watch, lf_watched *thread, lf_bytes name) {
    if (name.size) {
        thread->has_stand_in_name = false;
        write_name(watch, thread, name);
    } else if (thread->account.thread == LF_NO_THREAD ||
               (thread->has_stand_in_name && thread->account.cpu_ns < LF_NEW_THREAD_NS)) {
        refresh_name(watch, thread);
    }
}

lf_record_activity lf_rows_note(lf_watch *watch, lf_watched *thread, const lf_sighting *seen) {
    lf_time time = seen->time;
    lf_state state = seen->state;
    lf_stack_result result = seen->result;
    const lf_stack *stack = &seen->stack;
    lf_rows_introduce(watch, thread, seen->name);
    lf_record_activity activity = {
        .time = time,
        .thread = thread->account.thread,
        .stack = lf_batch_stack(watch->batch, stack),
        .state = (uint8_t)state,
        .holds_gil = stack->holds_gil,
    };
    if (watch->sampling) {
        lf_batch_count_loss(watch->batch, LF_LOSS_UNREADABLE, result == LF_STACK_UNREADABLE);
        lf_batch_count_loss(watch->batch, LF_LOSS_TRUNCATED, stack->truncated);
    }
    thread->has_run = true;
    if (result != LF_STACK_UNREADABLE && time >= thread->row_seen) {
        bool goes_on = thread->row_seen && state == LF_STATE_RUNNING && thread->row.state == state;
        lf_time since = goes_on ? thread->row.time : time;
        thread->row = activity;
        thread->row.time = since;
        thread->row_seen = time;
        thread->row_due = true;
        lf_tasks_see(watch, thread, stack, seen->is_sample);
    }
    lf_stopwatch_see(watch, thread, activity, stack, seen->in_epoll);
    return activity;
}

void lf_rows_write(lf_watch *watch) {
    const lf_roster *roster = &watch->roster;
    for (size_t i = 0; i < roster->count; i++) {
        lf_watched *thread = lf_roster_at(roster, i);
        bool has_turn = (i + roster->count - watch->next_name % roster->count) % roster->count <
                        STILL_NAMES_PER_BATCH;
        if (thread->has_run || has_turn) {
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
            lf_watch_wake(watch, thread);
        }
    }
    watch->next_name += STILL_NAMES_PER_BATCH;
}
