/* Where the tasks of the followed calls wait. A look holds for half of the time to the looks on
 * either side, as in a round. A task that runs has no wait: its thread's samples have that time. */
#include "sampler/calls/followed.h"

enum { BLOCK = LF_PY_TASK_BLOCK };

/* An old call is looked at more rarely: this many times while its age doubles. */
enum { LOOKS_PER_AGE = 24 };

/* Whom a task has handed its work to, so that its own wait would say nothing new. */
enum { NOBODY, A_THREAD, A_TASK };

static const struct {
    const char *file, *function;
    uint8_t relies_on;
} handovers[] = {
    {"/asyncio/threads.py", "to_thread", A_THREAD},
    {"/anyio/to_thread.py", "run_sync", A_THREAD},
    {"/asgiref/sync.py", "__call__", A_THREAD},
    {"/asyncio/tasks.py", "_wait", A_TASK},
    {"/asyncio/taskgroups.py", "__aexit__", A_TASK},
    {"/starlette/middleware/base.py", "call_next", A_TASK},
    {"/django/core/handlers/asgi.py", "listen_for_disconnect", A_TASK},
};

static bool ends_with(const char *text, const char *end) {
    size_t size = strlen(text);
    return size >= strlen(end) && !strcmp(text + size - strlen(end), end);
}

/* A handover to a thread outranks the way it waits: anyio's goes through asyncio.wait. */
static uint8_t reliance_of(const lf_tasks *tasks, uint32_t chain) {
    enum { INNERMOST = 6 };
    uint8_t found = NOBODY;
    for (int depth = 0; chain != LF_NONE && depth < INNERMOST && found != A_THREAD; depth++) {
        const lf_node *node = lf_stacks_node(&tasks->chains, chain);
        lf_frame frame = lf_stacks_frame(&tasks->chains, node->frame);
        for (size_t i = 0; i < sizeof handovers / sizeof *handovers; i++) {
            if (ends_with(frame.function, handovers[i].function) &&
                ends_with(frame.file, handovers[i].file)) {
                found = handovers[i].relies_on;
            }
        }
        chain = node->parent;
    }
    return found;
}

/* As the last round found, if the task has not moved since. */
static bool awaits_tasks(const lf_tasks *tasks, const lf_call_task *task) {
    uint32_t index = lf_table_find(&tasks->tasks, &task->address);
    return index != LF_NO_ROW && lf_task_at(tasks, index)->is_replaced &&
           lf_task_at(tasks, index)->mark == (uint32_t)task->mark;
}

static void book(lf_sampler_state *watch, lf_followed *call, const lf_call_task *task,
                 lf_time elapsed) {
    size_t at = 0;
    while (at < call->wait_count && call->waits[at].place != task->place) {
        at++;
    }
    if (at == LF_CALL_WAITS) {
        lf_report_followed(watch, call, LF_CALL_FOLLOWED, call->looked);
        at = 0;
    }
    if (at == call->wait_count) {
        call->waits[call->wait_count++] = (lf_call_wait){.place = task->place};
    }
    call->waits[at].elapsed += elapsed;
    call->waits[at].undelegated += task->is_delegated ? 0 : elapsed;
}

void lf_waits_extend(lf_sampler_state *watch, lf_followed *call, lf_time until) {
    for (size_t i = 0; i < call->task_count && until > call->looked; i++) {
        if (call->tasks[i].place != LF_NONE) {
            book(watch, call, &call->tasks[i], until - call->looked);
        }
    }
    call->looked = lf_time_max(until, call->looked);
}

static void find_delegates(lf_sampler_state *watch, lf_followed *call) {
    bool relies[LF_CALL_TASKS];
    bool has_own_work = false;
    bool any_relies = false;
    for (size_t i = 0; i < call->task_count; i++) {
        const lf_call_task *task = &call->tasks[i];
        relies[i] = task->place != LF_NONE && (task->relies_on || awaits_tasks(watch->tasks, task));
        has_own_work = has_own_work || !relies[i] || task->relies_on == A_THREAD;
        any_relies = any_relies || relies[i];
    }
    bool has_thread = any_relies && lf_followed_thread(watch, call, false);
    for (size_t i = 0; i < call->task_count; i++) {
        lf_call_task *task = &call->tasks[i];
        /* What asyncio.wait is given can be a pool's future as well as a task. */
        task->is_delegated =
            relies[i] && (has_thread || (task->relies_on != A_THREAD && has_own_work));
    }
}

/* `peeks` are those of its tasks, in order. */
static void take(lf_sampler_state *watch, lf_followed *call, const lf_peek *peeks, lf_time now) {
    uint8_t count = 0;
    for (size_t i = 0; i < call->task_count; i++) {
        lf_call_task task = call->tasks[i];
        const lf_peek *peek = &peeks[i];
        /* A greenlet that runs has lent its context to its thread. */
        bool is_ours = !peek->is_sure || lf_labels_have_call(&peek->labels, call->ref.serial) ||
                       (peek->runs && task.kind == LF_TASK_GREENLET);
        if (peek->is_alive && is_ours) {
            if (peek->place != task.place && peek->place != LF_NONE) {
                task.relies_on =
                    reliance_of(watch->tasks, lf_place_at(watch->tasks, peek->place)->key.chain);
            }
            task.place = peek->place;
            task.mark = peek->mark;
            call->tasks[count++] = task;
        }
    }
    call->task_count = count;
    find_delegates(watch, call);
    lf_waits_extend(watch, call, now);
}

typedef struct {
    lf_followed *calls[BLOCK];
    lf_peek peeks[BLOCK];
    size_t call_count, count;
} block;

static void read_block(lf_sampler_state *watch, block *self, lf_time now) {
    lf_survey_peek(watch, self->peeks, self->count);
    const lf_peek *peeks = self->peeks;
    for (size_t i = 0; i < self->call_count; i++) {
        size_t count = self->calls[i]->task_count;
        take(watch, self->calls[i], peeks, now);
        peeks += count;
    }
    self->call_count = self->count = 0;
}

void lf_waits_poll(lf_sampler_state *watch, lf_time now) {
    lf_calls *calls = watch->tasks->calls;
    block next;
    next.call_count = next.count = 0;
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_followed *call = lf_followed_at(calls, i);
        if (now < call->due || !lf_slot_of(lf_py_board, call->ref)) {
            continue;
        }
        call->due = now + lf_time_min((now - call->start) / LOOKS_PER_AGE, LF_SECOND);
        /* If no thread has run, no task has moved. */
        if (!call->task_count || call->stirs == watch->stirs + 1) {
            lf_waits_extend(watch, call, now);
            continue;
        }
        if (next.count + call->task_count > BLOCK) {
            read_block(watch, &next, now);
        }
        lf_waits_extend(watch, call, call->is_new ? call->looked : (call->looked + now) / 2);
        call->is_new = false;
        call->stirs = watch->stirs + 1;
        next.calls[next.call_count++] = call;
        for (const lf_call_task *task = call->tasks; task < call->tasks + call->task_count;
             task++) {
            next.peeks[next.count++] =
                (lf_peek){task->address, task->kind, task->mark, .place = task->place};
        }
    }
    if (next.count) {
        read_block(watch, &next, now);
    }
}

uint32_t lf_waits_place(const lf_tasks *tasks, const lf_followed *call) {
    uint32_t best = LF_NONE;
    size_t best_score = 0;
    for (const lf_call_task *task = call->tasks; task < call->tasks + call->task_count; task++) {
        /* The task that began the call, unless it waits for another. */
        size_t score = task->place == LF_NONE ? 0 : task->is_delegated ? 1 : 2;
        if (score > best_score && lf_place_at(tasks, task->place)->key.chain != LF_NONE) {
            best = task->place;
            best_score = score;
        }
    }
    return best;
}
