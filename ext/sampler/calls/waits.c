/* Where the tasks of the followed calls wait. A poll stands for half of the time to the polls on
 * either side, as a scan does. A task that runs has no wait: its thread's samples have that time.
 */
#include "sampler/calls/state.h"

#include "sampler/tasks/delegates.h"

enum { BLOCK = LF_PY_TASK_BLOCK };

/* An old call is polled more rarely: this many times while its age doubles. */
enum { POLLS_PER_AGE = 24 };

static void add_wait(lf_calls *calls, lf_followed_call *call, const lf_call_task *task,
                     lf_time elapsed) {
    size_t at = 0;
    while (at < call->wait_count && call->waits[at].location != task->location) {
        at++;
    }
    if (at == LF_CALL_WAITS) {
        lf_report_followed(calls, call, LF_CALL_FOLLOWED, call->accounted);
        at = 0;
    }
    if (at == call->wait_count) {
        call->waits[call->wait_count++] = (lf_call_wait){.location = task->location};
    }
    call->waits[at].elapsed += elapsed;
    call->waits[at].undelegated += task->is_delegated ? 0 : elapsed;
}

void lf_waits_extend(lf_calls *calls, lf_followed_call *call, lf_time until) {
    for (size_t i = 0; i < call->task_count && until > call->accounted; i++) {
        if (call->tasks[i].location != LF_NONE) {
            add_wait(calls, call, &call->tasks[i], until - call->accounted);
        }
    }
    call->accounted = lf_time_max(until, call->accounted);
}

static void find_delegates(lf_calls *calls, lf_followed_call *call) {
    bool delegates[LF_CALL_TASKS];
    bool has_own_work = false;
    bool any_delegates = false;
    for (size_t i = 0; i < call->task_count; i++) {
        const lf_call_task *task = &call->tasks[i];
        delegates[i] = task->location != LF_NONE &&
                       (task->delegate ||
                        lf_tasks_awaits_others(calls->tasks, task->address, task->fingerprint));
        has_own_work = has_own_work || !delegates[i] || task->delegate == LF_THREAD_DELEGATE;
        any_delegates = any_delegates || delegates[i];
    }
    bool has_thread = any_delegates && lf_followed_thread(calls, call, false);
    for (size_t i = 0; i < call->task_count; i++) {
        lf_call_task *task = &call->tasks[i];
        task->is_delegated =
            delegates[i] && (has_thread || (task->delegate != LF_THREAD_DELEGATE && has_own_work));
    }
}

/* `probes` are those of its tasks, in order. */
static void update_tasks(lf_calls *calls, lf_followed_call *call, const lf_task_probe *probes,
                         lf_time now) {
    uint8_t count = 0;
    for (size_t i = 0; i < call->task_count; i++) {
        lf_call_task task = call->tasks[i];
        const lf_task_probe *probe = &probes[i];
        bool runs = probe->task.state == LF_TASK_RUNNING;
        /* A greenlet that runs has lent its context to its thread. */
        bool is_ours = !probe->is_consistent || (runs && task.kind == LF_TASK_GREENLET) ||
                       lf_labels_have_call(&probe->labels, call->ref.serial);
        if (probe->task.is_alive && is_ours) {
            uint32_t location = probe->is_consistent && !runs ? probe->location : LF_NONE;
            if (location != LF_NONE &&
                (location != task.location || probe->fingerprint != task.fingerprint)) {
                task.delegate = (uint8_t)lf_delegate_of(calls->locations, probe);
            }
            task.location = location;
            task.fingerprint = probe->fingerprint;
            call->tasks[count++] = task;
        }
    }
    call->task_count = count;
    find_delegates(calls, call);
    lf_waits_extend(calls, call, now);
}

typedef struct {
    lf_followed_call *calls[BLOCK];
    lf_task_probe probes[BLOCK];
    size_t call_count, count;
} call_block;

static void read_block(lf_calls *calls, call_block *block, lf_time now) {
    lf_tasks_probe(calls->tasks, block->probes, block->count);
    const lf_task_probe *probes = block->probes;
    for (size_t i = 0; i < block->call_count; i++) {
        size_t count = block->calls[i]->task_count;
        update_tasks(calls, block->calls[i], probes, now);
        probes += count;
    }
    block->call_count = block->count = 0;
}

void lf_waits_poll(lf_calls *calls, lf_time now) {
    call_block next;
    next.call_count = next.count = 0;
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_followed_call *call = lf_followed_at(calls, i);
        if (now < call->next_poll || !lf_slot_of(lf_py_scoreboard, call->ref)) {
            continue;
        }
        call->next_poll = now + lf_time_min((now - call->start) / POLLS_PER_AGE, LF_SECOND);
        /* If no thread has run, no task has moved. */
        if (!call->task_count || call->polled_runs == calls->shared->runs + 1) {
            lf_waits_extend(calls, call, now);
            continue;
        }
        if (next.count + call->task_count > BLOCK) {
            read_block(calls, &next, now);
        }
        lf_waits_extend(calls, call, call->is_new ? call->accounted : (call->accounted + now) / 2);
        call->is_new = false;
        call->polled_runs = calls->shared->runs + 1;
        next.calls[next.call_count++] = call;
        for (const lf_call_task *task = call->tasks; task < call->tasks + call->task_count;
             task++) {
            next.probes[next.count++] = (lf_task_probe){
                .task = {.address = task->address, .kind = task->kind},
                .fingerprint = task->fingerprint,
                .location = task->location,
            };
        }
    }
    if (next.count) {
        read_block(calls, &next, now);
    }
}

uint32_t lf_waits_location(const lf_calls *calls, const lf_followed_call *call) {
    uint32_t best = LF_NONE;
    size_t best_score = 0;
    for (const lf_call_task *task = call->tasks; task < call->tasks + call->task_count; task++) {
        /* The task that began the call, unless it waits for another. */
        size_t score = task->location == LF_NONE ? 0 : task->is_delegated ? 1 : 2;
        if (score > best_score && lf_calls_location(calls, task->location)->chain != LF_NONE) {
            best = task->location;
            best_score = score;
        }
    }
    return best;
}
