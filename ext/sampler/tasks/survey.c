/* Reads tasks, and books the time since the last look at each. */
#include "sampler/tasks/state.h"

#include "os/object_set.h"
#include "python/context.h"
#include "python/tasks/loop.h"
#include "sampler/calls/calls.h"

#include <unistd.h>

enum { BLOCK = LF_PY_TASK_BLOCK, READS = 4, KNOWN_CHAINS = 128, KNOWN_HOMES = 16 };

/* Freed code can be replaced by other code at the very same addresses, and nothing then seems to
 * have changed. So the names of a few unchanged tasks are read again in each round. */
enum { REFRESHED = 3 };

/* What holds for the length of one look. */
typedef struct {
    lf_sampler_state *watch;
    lf_time now;
    bool is_round;
    struct {
        uint64_t hash;
        uint32_t chain;
    } chains[KNOWN_CHAINS];
    struct {
        lf_address home;
        lf_sampled_thread *thread;
    } homes[KNOWN_HOMES];
    lf_place_key last_key;
    uint32_t last_place;
    const lf_sampled_thread *asked; /* since the last read */
    bool has_slept;
} survey;

static bool knows(void *context, lf_address address) {
    const survey *self = context;
    return lf_table_find(&self->watch->tasks->tasks, &address) != LF_NO_ROW;
}

static lf_task *add(survey *self, lf_address address, lf_task_kind kind) {
    lf_tasks *tasks = self->watch->tasks;
    /* The rest of the budget is for the chains. */
    bool has_room = tasks->budget->used < tasks->budget->limit / 16 * 15;
    uint32_t index = has_room ? lf_table_add(&tasks->tasks, &address) : LF_NO_ROW;
    if (index == LF_NO_ROW) {
        tasks->omitted++;
        return NULL;
    }
    lf_task *task = lf_task_at(tasks, index);
    task->place = task->nested = task->parent = LF_NONE;
    task->seen = tasks->last_round;
    task->kind = (uint8_t)kind;
    task->is_new = true;
    return task;
}

static void meet(void *context, lf_address address) {
    add(context, address, LF_TASK_ASYNCIO);
}

static void meet_greenlet(void *context, lf_address address) {
    const lf_tasks *tasks = ((survey *)context)->watch->tasks;
    uint32_t index = lf_table_find(&tasks->tasks, &address);
    lf_task *task =
        index == LF_NO_ROW ? add(context, address, LF_TASK_GREENLET) : lf_task_at(tasks, index);
    if (task) {
        task->kind = LF_TASK_GREENLET;
        task->is_called = true;
    }
}

/* A thread's descriptor lies just above its C stack; the first thread's stack is above them all. */
static lf_sampled_thread *thread_with_stack(const lf_thread_table *thread_table,
                                            lf_address in_stack) {
    lf_sampled_thread *nearest = NULL;
    for (size_t i = 0; i < thread_table->count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        lf_address descriptor = thread->python.pthread;
        if (descriptor > in_stack && (!nearest || descriptor < nearest->python.pthread)) {
            nearest = thread;
        }
    }
    return nearest ? nearest : lf_thread_table_find(thread_table, getpid());
}

static lf_sampled_thread *thread_with_loop(const lf_thread_table *thread_table, lf_address loop) {
    for (size_t i = 0; i < thread_table->count; i++) {
        if (lf_thread_table_at(thread_table, i)->tasks.loop == loop) {
            return lf_thread_table_at(thread_table, i);
        }
    }
    return NULL;
}

static lf_sampled_thread *thread_of(survey *self, const lf_py_task *read) {
    const lf_address page = 4096;
    bool is_greenlet = read->kind == LF_TASK_GREENLET;
    lf_address home = is_greenlet ? read->home / page * page : read->home;
    size_t slot = (home / page + home / 16) % KNOWN_HOMES;
    if (home && self->homes[slot].home != home) {
        const lf_thread_table *thread_table = &self->watch->thread_table;
        self->homes[slot].home = home;
        self->homes[slot].thread = is_greenlet ? thread_with_stack(thread_table, read->home)
                                               : thread_with_loop(thread_table, home);
    }
    return home ? self->homes[slot].thread : NULL;
}

/* `index` is the task's in the reader's last block. False if its frames are junk by now. */
static bool name_chain(survey *self, size_t index, const lf_py_task *read, uint32_t *chain) {
    lf_sampler_state *watch = self->watch;
    size_t slot = read->chain / 2 % KNOWN_CHAINS;
    if (self->chains[slot].hash != read->chain) {
        lf_stack stack;
        if (!lf_py_task_stack(watch->tasks->reader, index, watch->reader, &stack)) {
            return false;
        }
        self->chains[slot].hash = read->chain;
        self->chains[slot].chain = lf_chain_of(&watch->tasks->chains, &stack);
        if (watch->sampling) {
            lf_batch_count_loss(watch->batch, LF_LOSS_TRUNCATED, stack.truncated);
        }
    }
    *chain = self->chains[slot].chain;
    return true;
}

uint32_t lf_survey_running(lf_tasks *tasks, const lf_sampled_thread *thread, uint32_t root,
                           lf_labels *labels) {
    if (labels && thread) {
        *labels = lf_py_thread_labels(thread->python);
    }
    uint64_t step = 0;
    bool is_current = thread && thread->tasks.chain != LF_NONE &&
                      lf_py_step_now(thread->python, &step) && step == thread->tasks.step;
    return is_current ? lf_chain_continue(&tasks->chains, root, thread->tasks.chain) : LF_NONE;
}

static uint32_t place_for(survey *self, const lf_py_task *read, uint32_t chain,
                          const lf_labels *labels) {
    lf_tasks *tasks = self->watch->tasks;
    const lf_sampled_thread *thread = thread_of(self, read);
    lf_place_key key = {.chain = chain, .thread = thread ? (uint32_t)thread->tid : LF_NO_THREAD};
    lf_labels present;
    if (read->state == LF_TASK_RUNNING) {
        /* Only the stack of a thread that sleeps is surely the present one. */
        bool sleeps = thread && thread->still_ns >= 0;
        uint32_t whole = sleeps ? lf_survey_running(tasks, thread, chain, &present) : LF_NONE;
        labels = whole == LF_NONE ? labels : &present;
        key.chain = whole == LF_NONE ? chain : whole;
        key.use = whole == LF_NONE ? LF_PLACE_RUNNING : LF_PLACE_PLAIN;
    } else if (read->state == LF_TASK_READY && read->kind == LF_TASK_GREENLET) {
        key.use = LF_PLACE_UNSTARTED;
    }
    if (labels->pairs[0]) {
        key.labels = lf_place_labels(labels);
    }
    if (self->last_place == LF_NONE || memcmp(&key, &self->last_key, sizeof key) != 0) {
        self->last_key = key;
        self->last_place = lf_place_of(tasks, key);
    }
    return self->last_place;
}

static void move(lf_sampler_state *watch, lf_task *task, uint32_t place, lf_time now) {
    lf_tasks *tasks = watch->tasks;
    lf_time elapsed = watch->sampling ? now - lf_time_max(task->seen, tasks->began) : 0;
    if (task->place != LF_NONE) {
        lf_place_at(tasks, task->place)->flat += elapsed / 2;
    }
    if (place != LF_NONE) {
        lf_place_at(tasks, place)->flat += elapsed - elapsed / 2;
    }
    tasks->census_due = tasks->census_due || place != task->place;
    task->place = place;
    task->seen = now;
}

void lf_survey_still(lf_sampler_state *watch, lf_task *task, lf_time now) {
    move(watch, task, task->place, now);
}

static void take(survey *self, lf_task *task, const lf_py_task *read, uint32_t chain,
                 const lf_labels *labels) {
    if (task->place == LF_NONE || task->mark != (uint32_t)read->mark) {
        task->since = self->now;
        task->has_changed = self->watch->tasks->census_due = true;
    }
    uint32_t callbacks = (uint32_t)read->callbacks;
    task->has_new_callbacks = task->has_new_callbacks || task->callbacks != callbacks;
    task->callbacks = callbacks;
    task->mark = (uint32_t)read->mark;
    task->waiter = (uint32_t)read->waiter;
    task->state = (uint8_t)read->state;
    task->is_hub = read->is_hub;
    move(self->watch, task, place_for(self, read, chain, labels), self->now);
    lf_calls_meet(self->watch->tasks, task->address, task->kind, labels);
}

/* Whether the thread slept through the last read. Its tasks then need no second one. */
static bool has_slept(survey *self, const lf_sampled_thread *thread) {
    if (thread && thread != self->asked) {
        self->asked = thread;
        self->has_slept = thread->still_ns >= 0 &&
                          lf_thread_read_clock(lf_thread_clock(thread->tid)) == thread->still_ns;
    }
    return thread && self->has_slept;
}

/* False if the task has to be read again; `agreed` is the mark that a read before has seen. */
static bool settle(survey *self, uint32_t index, size_t in_block, const lf_py_task *read,
                   uint32_t agreed) {
    lf_tasks *tasks = self->watch->tasks;
    lf_task *task = lf_task_at(tasks, index);
    bool has_left = self->is_round && task->kind == LF_TASK_GREENLET && !task->is_called;
    if (!read->is_alive || has_left) {
        tasks->ended += task->place != LF_NONE;
        move(self->watch, task, LF_NONE, self->now);
        return true;
    }
    if ((uint32_t)read->mark != agreed && !has_slept(self, thread_of(self, read))) {
        return false;
    }
    bool is_same = task->place != LF_NONE && task->mark == (uint32_t)read->mark &&
                   read->state != LF_TASK_RUNNING;
    uint32_t chain = is_same ? lf_place_at(tasks, task->place)->key.chain : LF_OVERFLOW;
    bool has_turn = self->is_round && index - tasks->next_refresh < REFRESHED;
    if ((chain == LF_OVERFLOW || has_turn) && !name_chain(self, in_block, read, &chain)) {
        return false;
    }
    take(self, task, read, chain, lf_py_task_labels(tasks->reader, in_block));
    return true;
}

/* Its time is real, though no two reads agreed on where it went. */
static void give_up(survey *self, lf_task *task, lf_py_task *read) {
    read->state = read->state == LF_TASK_RUNNING ? LF_TASK_READY : read->state;
    read->mark++;
    take(self, task, read, LF_MARKER_UNSAMPLED, &(lf_labels){0});
    if (self->watch->sampling) {
        lf_batch_count_loss(self->watch->batch, LF_LOSS_UNREADABLE, 1);
    }
}

static void survey_block(survey *self, const uint32_t *block, size_t count) {
    lf_tasks *tasks = self->watch->tasks;
    lf_py_task reads[BLOCK];
    uint32_t indexes[BLOCK];
    uint32_t agreed[BLOCK];
    lf_address earlier[BLOCK];
    size_t earlier_count = 0;
    for (size_t i = 0; i < count; i++) {
        const lf_task *task = lf_task_at(tasks, block[i]);
        reads[i] = (lf_py_task){.address = task->address, .kind = task->kind};
        indexes[i] = block[i];
        agreed[i] = task->mark;
    }
    for (int attempt = 1; count; attempt++) {
        lf_py_tasks_read(tasks->reader, reads, count);
        self->asked = NULL;
        size_t unsettled = 0;
        for (size_t i = 0; i < count; i++) {
            /* A walk that ran out of room has counted the tasks before a new one already. */
            if (attempt == 1 && self->is_round && reads[i].earlier &&
                !(tasks->omitted && lf_task_at(tasks, indexes[i])->is_new)) {
                earlier[earlier_count++] = reads[i].earlier;
            }
            if (settle(self, indexes[i], i, &reads[i], agreed[i])) {
                continue;
            }
            if (attempt == READS) {
                give_up(self, lf_task_at(tasks, indexes[i]), &reads[i]);
                continue;
            }
            reads[unsettled] = reads[i];
            indexes[unsettled] = indexes[i];
            agreed[unsettled++] = (uint32_t)reads[i].mark;
        }
        count = unsettled;
    }
    for (size_t i = 0; i < earlier_count; i++) {
        lf_py_tasks_call_earlier(tasks->reader, earlier[i], (lf_py_roll){knows, meet, self});
    }
}

void lf_survey(lf_sampler_state *watch, const uint32_t *indexes, size_t count, lf_time now) {
    survey self = {.watch = watch, .now = now, .last_place = LF_NONE};
    survey_block(&self, indexes, count);
}

/* As `settle`. */
static bool settle_peek(survey *self, lf_peek *peek, size_t in_block, const lf_py_task *read) {
    lf_tasks *tasks = self->watch->tasks;
    bool is_same = read->mark == peek->mark;
    peek->mark = read->mark;
    peek->place = is_same ? peek->place : LF_NONE;
    peek->is_alive = read->is_alive;
    peek->runs = read->state == LF_TASK_RUNNING;
    if (!read->is_alive) {
        return true;
    }
    if (!is_same && !has_slept(self, thread_of(self, read))) {
        return false;
    }
    peek->labels = *lf_py_task_labels(tasks->reader, in_block);
    uint32_t chain = LF_NONE;
    if (!peek->runs && peek->place == LF_NONE) {
        if (!name_chain(self, in_block, read, &chain)) {
            return false;
        }
        peek->place = place_for(self, read, chain, &peek->labels);
    }
    peek->is_sure = true;
    return true;
}

void lf_survey_peek(lf_sampler_state *watch, lf_peek *peeks, size_t count) {
    survey self = {.watch = watch, .last_place = LF_NONE};
    lf_py_task reads[BLOCK];
    lf_peek *unsettled[BLOCK];
    for (size_t i = 0; i < count; i++) {
        unsettled[i] = &peeks[i];
    }
    count = lf_tasks_have_reader(watch->tasks) ? count : 0;
    for (int attempt = 0; count && attempt < READS - 1; attempt++) {
        for (size_t i = 0; i < count; i++) {
            reads[i] = (lf_py_task){.address = unsettled[i]->address, .kind = unsettled[i]->kind};
        }
        lf_py_tasks_read(watch->tasks->reader, reads, count);
        self.asked = NULL;
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (!settle_peek(&self, unsettled[i], i, &reads[i])) {
                unsettled[left++] = unsettled[i];
            }
        }
        count = left;
    }
}

static void call_roll(survey *self) {
    lf_tasks *tasks = self->watch->tasks;
    const lf_thread_table *thread_table = &self->watch->thread_table;
    lf_py_roll roll = {knows, meet, self};
    tasks->omitted = lf_object_set_refused();
    lf_py_tasks_call_roll(tasks->reader, &tasks->sources, roll);
    size_t count = self->watch->idle.has_newcomer ? thread_table->count : thread_table->active;
    self->watch->idle.has_newcomer = false;
    for (size_t i = 0; i < count && tasks->sources.has_asyncio; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        if (thread->tasks.has_run) {
            lf_py_tasks_call_thread(tasks->reader, thread->python, roll);
        }
    }
    /* A thread has no task before its loop, so the loops are read after the tasks are known. */
    for (size_t i = 0; i < count && tasks->sources.has_asyncio; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        if (thread->tasks.has_run && (tasks->tasks.rows.count || thread->tasks.loop)) {
            thread->tasks.loop = lf_py_running_loop(thread->python);
        }
        thread->tasks.has_run = false;
    }
    bool is_whole = lf_object_set_visit(meet_greenlet, self);
    for (uint32_t i = 0; !is_whole && i < tasks->tasks.rows.count; i++) {
        lf_task_at(tasks, i)->is_called = true;
    }
}

void lf_survey_all(lf_sampler_state *watch, lf_time now) {
    lf_tasks *tasks = watch->tasks;
    survey self = {.watch = watch, .now = now, .is_round = true, .last_place = LF_NONE};
    size_t omitted = tasks->omitted;
    call_roll(&self);
    for (uint32_t next = 0; next < tasks->tasks.rows.count;) {
        uint32_t block[BLOCK];
        size_t count = 0;
        while (count < BLOCK && next < tasks->tasks.rows.count) {
            block[count++] = next++;
        }
        survey_block(&self, block, count);
    }
    tasks->census_due = tasks->census_due || omitted != tasks->omitted;
    tasks->next_refresh += REFRESHED;
    tasks->next_refresh = tasks->next_refresh < tasks->tasks.rows.count ? tasks->next_refresh : 0;
}
