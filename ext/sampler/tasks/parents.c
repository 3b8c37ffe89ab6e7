/* Who awaits whom. A link stands for as long as neither of its ends changes. */
#include "sampler/tasks/state.h"

#include "base/hash.h"
#include "os/object_set.h"

enum { KNOWN = 64, MAX_GENERATIONS = 512, PAIRS = LF_PY_TASK_BLOCK / 2 };

/* In a task's scratch, while nesting. Otherwise it holds the task's nested chain. */
#define NOT_NESTED (LF_NONE - 1)

/* What holds for the length of one round. Thousands of children may share a lead and a chain. */
typedef struct {
    lf_tasks *tasks;
    struct {
        lf_address lead;
        lf_py_waiter waiter;
        size_t count;
    } leads[KNOWN];
    struct {
        uint32_t outer, inner, joined;
    } joins[KNOWN];
    lf_task *unchecked[PAIRS];
    size_t unchecked_count;
} family;

static void drop_ended(lf_tasks *tasks) {
    uint32_t count = tasks->tasks.rows.count;
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        task->row.mark = task->place != LF_NONE;
        task->is_called = task->is_replaced = task->is_in_doubt = false;
    }
    if (lf_table_renumber(&tasks->tasks) == count) {
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        if (task->parent != LF_NONE) {
            lf_table_move(&tasks->tasks, &task->parent); /* to LF_NONE, if it has ended */
        }
    }
    lf_table_sweep(&tasks->tasks);
}

/* The waiter's index, or LF_NONE if the last look at it found it doing something else. */
static uint32_t confirm(const lf_tasks *tasks, const lf_task *child, lf_py_waiter waiter) {
    uint32_t index = lf_table_find(&tasks->tasks, &waiter.task);
    if (index == LF_NO_ROW || waiter.task == child->address) {
        return LF_NONE;
    }
    uint32_t future = (uint32_t)(waiter.via ? waiter.via : child->address);
    return !waiter.waits || lf_task_at(tasks, index)->waiter == future ? index : LF_NONE;
}

static void follow(family *self, lf_task *task, lf_address lead) {
    size_t slot = lf_hash_word(0, lead) % KNOWN;
    if (self->leads[slot].lead != lead) {
        lf_py_waiter waiters[2] = {0};
        self->leads[slot].lead = lead;
        self->leads[slot].count = lf_py_follow_lead(self->tasks->reader, lead, waiters, 2);
        self->leads[slot].waiter = waiters[0];
    }
    lf_py_waiter waiter = self->leads[slot].waiter;
    uint32_t parent = self->leads[slot].count ? confirm(self->tasks, task, waiter) : LF_NONE;
    task->has_more_waiters = task->has_more_waiters || self->leads[slot].count > 1;
    if (parent != LF_NONE && (waiter.waits || task->parent == LF_NONE)) {
        task->parent = parent;
        task->parent_waits = waiter.waits;
    }
}

static void relink(family *self, lf_task *task) {
    lf_address leads[LF_MAX_WAITERS];
    size_t count = task->lead != 0;
    leads[0] = task->lead;
    if (task->has_changed || task->has_new_callbacks || task->has_more_waiters) {
        count = task->callbacks
                    ? lf_py_task_leads(self->tasks->reader, task->address, leads, LF_MAX_WAITERS)
                    : 0;
    }
    task->lead = count ? leads[0] : 0;
    task->parent = LF_NONE;
    task->parent_waits = false;
    task->has_more_waiters = count > 1;
    for (size_t i = 0; i < count && !task->parent_waits; i++) {
        follow(self, task, leads[i]);
    }
}

/* Links are read later than chains, and by then the addresses may be those of other tasks. */
static void check_links(family *self) {
    lf_py_task reads[2 * PAIRS];
    size_t count = self->unchecked_count;
    for (size_t i = 0; i < count; i++) {
        const lf_task *child = self->unchecked[i];
        reads[2 * i] = (lf_py_task){.address = child->address};
        reads[2 * i + 1] = (lf_py_task){.address = lf_task_at(self->tasks, child->parent)->address};
    }
    lf_py_tasks_read(self->tasks->reader, reads, 2 * count);
    for (size_t i = 0; i < count; i++) {
        lf_task *child = self->unchecked[i];
        if ((uint32_t)reads[2 * i].callbacks != child->callbacks ||
            (uint32_t)reads[2 * i + 1].mark != lf_task_at(self->tasks, child->parent)->mark) {
            child->parent = LF_NONE;
            child->parent_waits = false;
            child->is_in_doubt = true;
        }
    }
    self->unchecked_count = 0;
}

static void update_link(family *self, lf_task *task) {
    lf_task *parent = task->parent == LF_NONE ? NULL : lf_task_at(self->tasks, task->parent);
    bool stands = parent && !parent->has_changed && (task->parent_waits || !task->has_more_waiters);
    /* One whose parent has ended has none now, and still has its lead. */
    if (!task->has_changed && !task->has_new_callbacks && (stands || !task->lead)) {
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

static uint32_t join(family *self, uint32_t outer, uint32_t inner) {
    inner = inner == LF_NONE ? LF_MARKER_UNSAMPLED : inner;
    size_t slot = lf_hash_word(outer, inner) % KNOWN;
    if (self->joins[slot].outer != outer || self->joins[slot].inner != inner) {
        self->joins[slot].outer = outer;
        self->joins[slot].inner = inner;
        self->joins[slot].joined = lf_chain_join(&self->tasks->chains, outer, inner);
    }
    return self->joins[slot].joined;
}

/* Leaves the nested chain in the scratch of the task, and of those above it. */
static void nest(family *self, lf_task *task) {
    lf_task *line[MAX_GENERATIONS];
    size_t count = 0;
    uint32_t outer = LF_NONE;
    for (lf_task *at = task; at;
         at = at->parent_waits ? lf_task_at(self->tasks, at->parent) : NULL) {
        if (at->row.mark != NOT_NESTED || count == MAX_GENERATIONS) {
            outer = at->row.mark != NOT_NESTED ? at->row.mark : LF_MARKER_TRUNCATED;
            break;
        }
        at->row.mark = LF_NONE;
        line[count++] = at;
        /* Tasks that await each other stay where they are, or their time would go nowhere. */
        lf_task *parent = at->parent_waits ? lf_task_at(self->tasks, at->parent) : NULL;
        if (parent && parent->row.mark == LF_NONE) {
            parent->is_replaced = false;
        }
    }
    while (count-- > 0) {
        outer = join(self, outer, lf_place_at(self->tasks, line[count]->place)->key.chain);
        line[count]->row.mark = outer;
    }
}

static void book_nested(lf_tasks *tasks, lf_time weight) {
    for (uint32_t i = 0; weight && i < tasks->tasks.rows.count; i++) {
        uint32_t nested = lf_task_at(tasks, i)->nested;
        if (nested != LF_NONE) {
            lf_place_at(tasks, nested)->nested += weight;
        }
    }
}

/* A thread has a loop to block if it has gevent's hub, and another greenlet that waits for that. */
static void find_hubs(lf_sampler_state *watch) {
    const lf_tasks *tasks = watch->tasks;
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        thread->tasks.has_hub = thread->tasks.has_waiting_greenlet = false;
    }
    for (uint32_t i = 0; i < tasks->tasks.rows.count; i++) {
        const lf_task *task = lf_task_at(tasks, i);
        int tid =
            task->kind == LF_TASK_GREENLET ? (int)lf_place_at(tasks, task->place)->key.thread : 0;
        lf_sampled_thread *thread = tid ? lf_thread_table_find(&watch->thread_table, tid) : NULL;
        if (thread && task->is_hub) {
            thread->tasks.has_hub = true;
        } else if (thread && task->state == LF_TASK_SUSPENDED) {
            thread->tasks.has_waiting_greenlet = true;
        }
    }
}

void lf_parents_update(lf_sampler_state *watch, lf_time elapsed) {
    lf_tasks *tasks = watch->tasks;
    family self = {.tasks = tasks};
    memset(self.joins, 0xff, sizeof self.joins);
    book_nested(tasks, elapsed / 2);
    drop_ended(tasks);
    uint32_t count = tasks->tasks.rows.count;
    for (uint32_t i = 0; i < count; i++) {
        update_link(&self, lf_task_at(tasks, i));
    }
    check_links(&self);
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        task->row.mark = NOT_NESTED;
        if (task->parent_waits) {
            lf_task_at(tasks, task->parent)->is_replaced = true;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        if (lf_task_at(tasks, i)->parent_waits) {
            nest(&self, lf_task_at(tasks, i));
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        lf_place_key key = lf_place_at(tasks, task->place)->key;
        key.chain = task->row.mark;
        /* The time of a task in doubt stays with the waiter that it would have replaced. */
        task->nested = task->is_replaced || task->is_in_doubt ? LF_NONE
                       : task->parent_waits                   ? lf_place_of(tasks, key)
                                                              : task->place;
    }
    book_nested(tasks, elapsed - elapsed / 2);
    if (lf_object_set_count()) {
        find_hubs(watch);
    }
}

size_t lf_parents_waiters(lf_tasks *tasks, const lf_task *task, uint32_t waiters[LF_MAX_WAITERS]) {
    waiters[0] = task->parent;
    size_t count = task->parent != LF_NONE;
    lf_address leads[LF_MAX_WAITERS];
    size_t lead_count = task->has_more_waiters
                            ? lf_py_task_leads(tasks->reader, task->address, leads, LF_MAX_WAITERS)
                            : 0;
    for (size_t i = 0; i < lead_count; i++) {
        lf_py_waiter found[LF_MAX_WAITERS];
        size_t found_count = lf_py_follow_lead(tasks->reader, leads[i], found, LF_MAX_WAITERS);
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
