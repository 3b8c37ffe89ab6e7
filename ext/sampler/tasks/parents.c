/* Who awaits whom. A link stands for as long as neither of its ends changes. */
#include "sampler/tasks/state.h"

#include "base/hash.h"
#include "os/greenlet_set.h"

enum { CACHED = 64, MAX_GENERATIONS = 512, PAIRS = LF_PY_TASK_BLOCK / 2 };

/* In a task's scratch, while nesting. Otherwise it holds the task's nested chain. */
#define NOT_NESTED (LF_NONE - 1)

/* Caches for one scan. Thousands of children may share a target and a chain. */
typedef struct {
    lf_tasks *tasks;
    struct {
        lf_address target;
        lf_py_waiter waiter;
        size_t count;
    } targets[CACHED];
    struct {
        uint32_t outer, inner, joined;
    } joins[CACHED];
    lf_task *unchecked[PAIRS];
    size_t unchecked_count;
} linker;

static void drop_ended(lf_tasks *tasks) {
    uint32_t count = tasks->table.rows.count;
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        task->row.mark = task->location != LF_NONE;
        task->is_rediscovered = task->awaits_others = task->awaits_operation = false;
        task->is_link_stale = false;
    }
    if (lf_table_renumber(&tasks->table) == count) {
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        /* To LF_NONE, if the parent has ended. */
        lf_table_move(&tasks->table, &lf_task_at(tasks, i)->parent);
    }
    lf_table_sweep(&tasks->table);
}

/* The waiter's index, or LF_NONE if the last reading of it found it doing something else. */
static uint32_t confirm(const lf_tasks *tasks, const lf_task *child, lf_py_waiter waiter) {
    uint32_t index = lf_table_find(&tasks->table, &waiter.task);
    if (index == LF_NO_ROW || waiter.task == child->address) {
        return LF_NONE;
    }
    uint32_t future = (uint32_t)(waiter.via ? waiter.via : child->address);
    return !waiter.waits || lf_task_at(tasks, index)->awaited == future ? index : LF_NONE;
}

static void follow(linker *self, lf_task *task, lf_address target) {
    size_t slot = lf_hash_word(0, target) % CACHED;
    if (self->targets[slot].target != target) {
        lf_py_waiter waiters[2] = {0};
        self->targets[slot].target = target;
        self->targets[slot].count = lf_py_waiters_behind(self->tasks->reader, target, waiters, 2);
        self->targets[slot].waiter = waiters[0];
    }
    lf_py_waiter waiter = self->targets[slot].waiter;
    uint32_t parent = self->targets[slot].count ? confirm(self->tasks, task, waiter) : LF_NONE;
    task->has_more_waiters = task->has_more_waiters || self->targets[slot].count > 1;
    if (parent != LF_NONE && (waiter.waits || task->parent == LF_NONE)) {
        task->parent = parent;
        task->parent_waits = waiter.waits;
    }
}

static void relink(linker *self, lf_task *task) {
    lf_address targets[LF_MAX_WAITERS];
    size_t count = task->target != 0;
    targets[0] = task->target;
    if (task->has_changed || task->has_new_callbacks || task->has_more_waiters) {
        count = task->callbacks_hash ? lf_py_callback_targets(self->tasks->reader, task->address,
                                                              targets, LF_MAX_WAITERS)
                                     : 0;
    }
    task->target = count ? targets[0] : 0;
    task->parent = LF_NONE;
    task->parent_waits = false;
    task->has_more_waiters = count > 1;
    for (size_t i = 0; i < count && !task->parent_waits; i++) {
        follow(self, task, targets[i]);
    }
}

/* Links are read later than chains, and by then the addresses may be those of other tasks. */
static void check_links(linker *self) {
    lf_py_task reads[2 * PAIRS];
    size_t count = self->unchecked_count;
    for (size_t i = 0; i < count; i++) {
        const lf_task *child = self->unchecked[i];
        reads[2 * i] = (lf_py_task){.address = child->address, .kind = child->kind};
        reads[2 * i + 1] = (lf_py_task){.address = lf_task_at(self->tasks, child->parent)->address,
                                        .kind = child->kind};
    }
    lf_py_tasks_read(self->tasks->reader, reads, 2 * count);
    for (size_t i = 0; i < count; i++) {
        lf_task *child = self->unchecked[i];
        if ((uint32_t)reads[2 * i].callbacks_hash != child->callbacks_hash ||
            (uint32_t)reads[2 * i + 1].fingerprint !=
                lf_task_at(self->tasks, child->parent)->fingerprint) {
            child->parent = LF_NONE;
            child->parent_waits = false;
            child->is_link_stale = true;
        }
    }
    self->unchecked_count = 0;
}

static void update_link(linker *self, lf_task *task) {
    lf_task *parent = lf_table_get(&self->tasks->table, task->parent);
    bool stands = parent && !parent->has_changed && (task->parent_waits || !task->has_more_waiters);
    /* A task whose parent has ended has no parent now, but still has its target. */
    if (!task->has_changed && !task->has_new_callbacks && (stands || !task->target)) {
        return;
    }
    relink(self, task);
    if (task->parent_waits) {
        self->unchecked[self->unchecked_count++] = task;
    }
    if (self->unchecked_count == PAIRS) {
        check_links(self);
    }
}

static uint32_t join(linker *self, uint32_t outer, uint32_t inner) {
    inner = lf_chain_or_unsampled(inner);
    size_t slot = lf_hash_word(outer, inner) % CACHED;
    if (self->joins[slot].outer != outer || self->joins[slot].inner != inner) {
        self->joins[slot].outer = outer;
        self->joins[slot].inner = inner;
        self->joins[slot].joined = lf_chain_join(&self->tasks->locations.chains, outer, inner);
    }
    return self->joins[slot].joined;
}

/* Leaves the nested chain in the scratch of the task, and of those above it. */
static void nest(linker *self, lf_task *task) {
    lf_task *ancestors[MAX_GENERATIONS];
    size_t count = 0;
    uint32_t outer = LF_NONE;
    for (lf_task *at = task; at;
         at = at->parent_waits ? lf_task_at(self->tasks, at->parent) : NULL) {
        if (at->row.mark != NOT_NESTED || count == MAX_GENERATIONS) {
            outer = at->row.mark != NOT_NESTED ? at->row.mark : LF_MARKER_TRUNCATED;
            break;
        }
        at->row.mark = LF_NONE;
        ancestors[count++] = at;
        /* Tasks that await each other stay where they are, or their time would go nowhere. */
        lf_task *parent = at->parent_waits ? lf_task_at(self->tasks, at->parent) : NULL;
        if (parent && parent->row.mark == LF_NONE) {
            parent->awaits_others = false;
        }
    }
    while (count-- > 0) {
        outer = join(self, outer, lf_location_of(self->tasks, ancestors[count])->key.chain);
        ancestors[count]->row.mark = outer;
    }
}

static void find_hubs(const lf_tasks *tasks) {
    const lf_shared_state *shared = tasks->shared;
    for (size_t i = 0; i < shared->thread_count; i++) {
        shared->threads[i]->tasks->has_hub = shared->threads[i]->tasks->has_waiting_greenlet =
            false;
    }
    const lf_shared_thread *thread = NULL;
    for (uint32_t i = 0; i < tasks->table.rows.count; i++) {
        const lf_task *task = lf_task_at(tasks, i);
        if (task->kind != LF_TASK_GREENLET || task->is_inherited) {
            continue;
        }
        int tid = (int)lf_location_of(tasks, task)->key.thread;
        thread = thread && thread->tid == tid ? thread : shared->find_thread(shared, tid);
        if (thread && task->is_hub) {
            thread->tasks->has_hub = true;
        } else if (thread && task->state == LF_TASK_SUSPENDED) {
            thread->tasks->has_waiting_greenlet = true;
        }
    }
}

static void count_nested(lf_tasks *tasks, const lf_task *task) {
    /* The time of a task with a stale link stays with the waiter that it would have replaced. */
    if (task->is_link_stale || task->is_inherited) {
        return;
    }
    /* A task outside every operation, such as a cache's, cannot stand in for a call's wait. */
    lf_location_of(tasks, task)->awaiting +=
        task->waits_for_call && !(task->awaits_others && task->awaits_operation);
    if (task->awaits_others) {
        return;
    }
    uint32_t location = task->location;
    if (task->parent_waits) {
        lf_location_key key = lf_location_of(tasks, task)->key;
        key.chain = task->row.mark;
        location = lf_location_intern(&tasks->locations, key);
    }
    lf_location_at(&tasks->locations, location)->nested_tasks++;
}

void lf_parents_update(lf_tasks *tasks) {
    linker self = {.tasks = tasks};
    memset(self.joins, 0xff, sizeof self.joins);
    drop_ended(tasks);
    uint32_t count = tasks->table.rows.count;
    for (uint32_t i = 0; i < count; i++) {
        update_link(&self, lf_task_at(tasks, i));
    }
    check_links(&self);
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        task->row.mark = NOT_NESTED;
        if (task->parent_waits) {
            lf_task_at(tasks, task->parent)->awaits_others = true;
            lf_task_at(tasks, task->parent)->awaits_operation |= task->works_for_operation;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        if (lf_task_at(tasks, i)->parent_waits) {
            nest(&self, lf_task_at(tasks, i));
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        count_nested(tasks, lf_task_at(tasks, i));
    }
    if (lf_greenlet_set_count()) {
        find_hubs(tasks);
    }
}

size_t lf_parents_waiters(lf_tasks *tasks, const lf_task *task, uint32_t waiters[LF_MAX_WAITERS]) {
    waiters[0] = task->parent;
    size_t count = task->parent != LF_NONE;
    lf_address targets[LF_MAX_WAITERS];
    size_t target_count =
        task->has_more_waiters
            ? lf_py_callback_targets(tasks->reader, task->address, targets, LF_MAX_WAITERS)
            : 0;
    for (size_t i = 0; i < target_count; i++) {
        lf_py_waiter found[LF_MAX_WAITERS];
        size_t found_count = lf_py_waiters_behind(tasks->reader, targets[i], found, LF_MAX_WAITERS);
        for (size_t j = 0; j < found_count && count < LF_MAX_WAITERS; j++) {
            waiters[count] = confirm(tasks, task, found[j]);
            size_t first = 0;
            while (waiters[first] != waiters[count]) {
                first++;
            }
            count += first == count && waiters[count] != LF_NONE;
        }
    }
    return count;
}
