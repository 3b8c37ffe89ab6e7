/* Discovers tasks and reads them.
 *
 * When the table is full, the tasks that have no row are still read in each scan, so their time is
 * in the profile, and only the list lacks them. Some rows are kept free for those that turn out to
 * be where few others are: the one busy task matters more than another of a parked crowd. */
#include "sampler/tasks/state.h"

#include "os/greenlet_set.h"
#include "python/context_labels.h"
#include "python/tasks/loop_step.h"
#include "sampler/tasks/delegates.h"
#include "scoreboard/label_text.h"

enum { BLOCK = LF_PY_TASK_BLOCK, SPARE_ROWS = 256, FEW_TASKS = 16 };

/* Freed code can be replaced by other code at the very same addresses, and nothing then seems to
 * have changed. So the names of a few unchanged tasks are read again in each scan. */
enum { RESOLVED_PER_SCAN = 3 };

typedef struct {
    lf_tasks *tasks;
    lf_task_prober prober;
    lf_helpers helpers;
    lf_time now;
    bool is_full_scan;
    uint32_t row_limit;  /* without the spare rows */
    size_t thread_count; /* the first so many threads may have run a loop */

    bool has_omitted;
    lf_task_probe *omitted; /* up to a block of tasks with no row, which are to be read */
    size_t omitted_count;
} task_scan;

/* A forked child has copies of its parent's tasks, which count only if their loop runs here. */
static bool is_of_inherited_loop(lf_tasks *tasks, const lf_task_probe *probe) {
    lf_table *loops = &tasks->inherited_loops;
    const lf_address *loop = &probe->task.owner;
    bool may_be_new = !tasks->has_scanned && lf_py_is_forked_child();
    if (!may_be_new && !loops->rows.count) {
        return false;
    }
    bool runs = lf_location_at(&tasks->locations, probe->location)->key.thread != LF_NO_THREAD;
    lf_row *row = lf_table_get(loops, lf_table_intern_if(loops, loop, may_be_new && !runs));
    if (row && runs) {
        row->mark = true;
    }
    return row && !row->mark;
}

/* An inherited greenlet counts once it runs here; under gevent, they all do once the hub has. */
static bool stays_inherited(lf_tasks *tasks, const lf_task *task, const lf_task_probe *probe) {
    if (task->kind != LF_TASK_GREENLET) {
        return is_of_inherited_loop(tasks, probe);
    }
    bool has_run = probe->task.state == LF_TASK_RUNNING ||
                   (task->location != LF_NONE && task->fingerprint != probe->fingerprint);
    tasks->has_hub_run =
        tasks->has_hub_run || (task->is_inherited && has_run && probe->task.is_hub);
    return task->is_inherited && !has_run && !tasks->has_hub_run;
}

static lf_task *add_row(lf_tasks *tasks, lf_address address, lf_task_kind kind) {
    lf_task *task = lf_table_get(&tasks->table, lf_table_add(&tasks->table, &address));
    if (task) {
        task->location = task->parent = LF_NONE;
        task->kind = kind;
        task->is_new = task->is_rediscovered = true;
    }
    return task;
}

static void read_loops(task_scan *self) {
    for (size_t i = 0; i < self->thread_count; i++) {
        const lf_shared_thread *thread = self->tasks->shared->threads[i];
        struct lf_thread_tasks *own = thread->tasks;
        if (own->runs != thread->runs && (self->tasks->table.rows.count || own->loop)) {
            own->loop = lf_py_running_loop(thread->python);
        }
    }
}

static void read_omitted(task_scan *self) {
    lf_tasks *tasks = self->tasks;
    lf_task_prober_run(&self->prober, self->omitted, self->omitted_count);
    for (size_t i = 0; i < self->omitted_count; i++) {
        const lf_task_probe *probe = &self->omitted[i];
        if (probe->location == LF_NONE ||
            (probe->task.kind != LF_TASK_GREENLET && is_of_inherited_loop(tasks, probe))) {
            continue;
        }
        lf_location *location = lf_location_at(&tasks->locations, probe->location);
        bool is_rare = location->listed < FEW_TASKS && probe->is_consistent;
        if (is_rare && tasks->table.rows.count < self->row_limit + SPARE_ROWS &&
            add_row(tasks, probe->task.address, probe->task.kind)) {
            location->listed++;
        } else {
            location->omitted++;
            tasks->omitted++;
        }
    }
    self->omitted_count = 0;
}

/* NULL if it gets no row, or not yet. */
static lf_task *admit(task_scan *self, lf_address address, lf_task_kind kind, bool is_inherited) {
    lf_tasks *tasks = self->tasks;
    lf_task *task =
        tasks->table.rows.count < self->row_limit ? add_row(tasks, address, kind) : NULL;
    if (task) {
        return task;
    }
    if (!self->has_omitted) {
        self->has_omitted = true;
        read_loops(self);
    }
    if (!is_inherited || tasks->has_hub_run) {
        self->omitted[self->omitted_count++] =
            (lf_task_probe){.task = {.address = address, .kind = kind}, .location = LF_NONE};
    }
    if (self->omitted_count == BLOCK) {
        read_omitted(self);
    }
    return NULL;
}

static bool is_known(void *context, lf_address address) {
    return lf_table_find(&((task_scan *)context)->tasks->table, &address) != LF_NO_ROW;
}

static void on_new_task(void *context, lf_address address) {
    admit(context, address, LF_TASK_ASYNCIO, false);
}

static void on_new_trio_task(void *context, lf_address address) {
    admit(context, address, LF_TASK_TRIO, false);
}

static void on_greenlet(void *context, lf_address address, bool is_inherited) {
    const lf_tasks *tasks = ((task_scan *)context)->tasks;
    uint32_t index = lf_table_find(&tasks->table, &address);
    lf_task *task = index == LF_NO_ROW ? admit(context, address, LF_TASK_GREENLET, is_inherited)
                                       : lf_task_at(tasks, index);
    if (task) {
        task->kind = LF_TASK_GREENLET;
        task->is_rediscovered = true;
        task->is_inherited = is_inherited && (index == LF_NO_ROW || task->is_inherited);
    }
}

static lf_py_task_visitor visitor_of(task_scan *self) {
    return (lf_py_task_visitor){is_known, on_new_task, self};
}

static void update_call_wait(task_scan *self, lf_task *task, const lf_task_probe *probe,
                             bool has_changed) {
    lf_locations *locations = &self->tasks->locations;
    task->works_for_operation = probe->task.works_for_operation;
    task->waits_for_call = task->works_for_operation && probe->task.state != LF_TASK_RUNNING;
    if (task->waits_for_call) {
        task->delegate = has_changed ? lf_delegate_of(locations, probe) : task->delegate;
        task->waits_for_call =
            task->delegate == LF_NO_DELEGATE ||
            (task->delegate != LF_TASK_DELEGATE &&
             !lf_helpers_serve(&self->helpers, locations->shared, &probe->labels));
    }
}

static void update_row(task_scan *self, lf_task *task, const lf_task_probe *probe) {
    lf_tasks *tasks = self->tasks;
    lf_time read_at = tasks->scanned;
    if (task->hot_slot) {
        read_at = tasks->hot[task->hot_slot - 1].read_at;
        tasks->hot[task->hot_slot - 1].read_at = self->now;
    }
    lf_time elapsed = lf_tasks_elapsed(tasks, read_at, self->now);
    bool was_shown = lf_task_is_shown(task);
    bool is_gone = self->is_full_scan && task->kind == LF_TASK_GREENLET && !task->is_rediscovered;
    uint32_t location = is_gone ? LF_NONE : probe->location;
    if (was_shown) {
        lf_location_of(tasks, task)->flat += elapsed / 2;
    }
    if (location == LF_NONE) {
        tasks->ended += was_shown;
        tasks->is_summary_due = tasks->is_summary_due || was_shown;
        task->location = LF_NONE;
        return;
    }
    task->is_inherited = stays_inherited(tasks, task, probe);
    bool has_changed = task->location == LF_NONE || task->fingerprint != probe->fingerprint;
    tasks->is_summary_due = tasks->is_summary_due || has_changed || location != task->location ||
                            was_shown == task->is_inherited;
    update_call_wait(self, task, probe, has_changed);
    task->since = has_changed ? self->now : task->since;
    task->has_changed |= has_changed;
    task->has_new_callbacks |= task->callbacks_hash != (uint32_t)probe->task.callbacks_hash;
    task->callbacks_hash = (uint32_t)probe->task.callbacks_hash;
    task->fingerprint = probe->fingerprint;
    task->awaited = (uint32_t)probe->task.awaited;
    task->state = probe->task.state;
    task->is_hub = probe->task.is_hub;
    task->location = location;
    if (!task->is_inherited) {
        lf_location_of(tasks, task)->flat += elapsed - elapsed / 2;
    }
    if (!probe->is_consistent) {
        lf_batch_count_loss(tasks->shared->batch, LF_LOSS_UNREADABLE, tasks->shared->is_sampling);
    }
    if (probe->labels.calls[0].serial && tasks->observer.context) {
        tasks->observer.on_task_in_call(tasks->observer.context, probe);
    }
}

static void read_rows(task_scan *self, const uint32_t *indexes, size_t count) {
    lf_tasks *tasks = self->tasks;
    lf_task_probe probes[BLOCK];
    for (size_t i = 0; i < count; i++) {
        const lf_task *task = lf_task_at(tasks, indexes[i]);
        bool resolves =
            self->is_full_scan && indexes[i] - tasks->next_to_resolve < RESOLVED_PER_SCAN;
        probes[i].task = (lf_py_task){.address = task->address, .kind = task->kind};
        probes[i].fingerprint = task->fingerprint;
        probes[i].location = resolves ? LF_NONE : task->location;
    }
    lf_task_prober_run(&self->prober, probes, count);
    for (size_t i = 0; i < count; i++) {
        update_row(self, lf_task_at(tasks, indexes[i]), &probes[i]);
    }
    /* From 3.14, new tasks may lie between known ones. The discovery of a new task has gone on to
     * those before it already. */
    for (size_t i = 0; self->is_full_scan && i < count; i++) {
        bool is_covered = self->has_omitted && lf_task_at(tasks, indexes[i])->is_new;
        if (probes[i].task.previous_node && !is_covered) {
            lf_py_tasks_discover_from(tasks->reader, probes[i].task.previous_node,
                                      visitor_of(self));
        }
    }
}

void lf_scan_some(lf_tasks *tasks, const uint32_t *indexes, size_t count, lf_time now) {
    task_scan self = {.tasks = tasks,
                      .prober = {.locations = &tasks->locations, .reader = tasks->reader},
                      .now = now};
    read_rows(&self, indexes, count);
}

static void discover(task_scan *self) {
    lf_tasks *tasks = self->tasks;
    if (tasks->sources.has_asyncio) {
        lf_py_tasks_discover(tasks->reader, &tasks->sources, visitor_of(self));
    }
    for (size_t i = 0; i < self->thread_count; i++) {
        const lf_shared_thread *thread = tasks->shared->threads[i];
        struct lf_thread_tasks *own = thread->tasks;
        if (own->runs != thread->runs) {
            lf_py_tasks_discover_in_thread(tasks->reader, thread->python, visitor_of(self));
        }
        if (own->runs_trio && (own->runs != thread->runs || !own->runner)) {
            own->runner =
                lf_py_trio_discover(tasks->reader, thread->python, own->runner,
                                    (lf_py_task_visitor){is_known, on_new_trio_task, self});
            own->runs_trio = own->runner;
        }
    }
    /* A thread has no task before its loop, so the loops are read after the tasks are known. */
    read_loops(self);
    for (size_t i = 0; i < self->thread_count; i++) {
        tasks->shared->threads[i]->tasks->runs = tasks->shared->threads[i]->runs;
    }
    if (!lf_greenlet_set_visit(on_greenlet, self)) {
        for (uint32_t i = 0; i < tasks->table.rows.count; i++) {
            lf_task_at(tasks, i)->is_rediscovered = true;
        }
    }
}

/* An eighth of the budget is left for the chains. A row also takes its part of the hash index, and
 * of the room that the table keeps for growing. */
static uint32_t row_limit(const lf_tasks *tasks) {
    const lf_table *table = &tasks->table;
    size_t of_table =
        table->rows.capacity * sizeof(lf_task) + table->chain_count * sizeof(uint32_t);
    lf_time room = (lf_time)(tasks->budget->limit / 8 * 7 - tasks->budget->used + of_table);
    return (uint32_t)lf_time_clamp(room / (lf_time)(sizeof(lf_task) + 12), 0, 1 << 30);
}

/* Frees the spare rows again, at the cost of tasks that are parked among many like them. */
static void evict(task_scan *self) {
    lf_tasks *tasks = self->tasks;
    uint32_t count = tasks->table.rows.count;
    if (count <= self->row_limit + SPARE_ROWS / 2) {
        return;
    }
    for (uint32_t i = count; i-- > 0 && count > self->row_limit;) {
        lf_task *task = lf_task_at(tasks, i);
        if (task->location == LF_NONE) {
            count--;
        } else if (task->is_inherited || (!task->has_changed && !task->awaits_others &&
                                          lf_location_of(tasks, task)->listed > FEW_TASKS)) {
            tasks->omitted += !task->is_inherited;
            task->location = LF_NONE;
            count--;
        }
    }
}

void lf_scan_all(lf_tasks *tasks, lf_time now) {
    const lf_shared_state *shared = tasks->shared;
    /* A thread that has run is among the active ones, unless it has left them since. */
    bool are_active = tasks->deactivations == shared->deactivations;
    lf_task_probe omitted[BLOCK];
    task_scan self = {
        .tasks = tasks,
        .prober = {.locations = &tasks->locations, .reader = tasks->reader},
        .now = now,
        .is_full_scan = true,
        .row_limit = row_limit(tasks),
        .omitted = omitted,
        .thread_count = !tasks->sources.has_asyncio && !tasks->has_trio ? 0
                        : are_active                                    ? shared->active_count
                                                                        : shared->thread_count,
    };
    tasks->deactivations = shared->deactivations;
    discover(&self);
    for (uint32_t next = 0; next < tasks->table.rows.count || self.omitted_count;) {
        uint32_t block[BLOCK];
        size_t count = 0;
        while (count < BLOCK && next < tasks->table.rows.count) {
            block[count++] = next++;
        }
        read_rows(&self, block, count);
        if (next == tasks->table.rows.count) {
            read_omitted(&self);
        }
    }
    evict(&self);
    tasks->next_to_resolve += RESOLVED_PER_SCAN;
    if (tasks->next_to_resolve >= tasks->table.rows.count) {
        tasks->next_to_resolve = 0;
    }
}
