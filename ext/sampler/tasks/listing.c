/* Writes the tasks into a batch: as groups, and on request one by one. The store keeps no row for a
 * task, so that no name is read and no row is sent until somebody asks. */
#include "sampler/tasks/state.h"

#include "base/hash.h"

enum { BLOCK = LF_PY_TASK_BLOCK };

/* A task's scratch: whether it is listed, and how many it awaits. */
enum { IS_LISTED = 1, ONE_CHILD = 2 };

/* A location's scratch, until it holds a running task's whole chain. */
#define NOT_RESOLVED (LF_NONE - 1)

typedef struct {
    lf_row row;
    uint32_t chain, kind; /* the key */
    lf_record_group record;
} group_row;

typedef struct {
    lf_tasks *tasks;
    const lf_task_query *query;
    lf_table groups;
    uint32_t last_key[2], last_group;
    uint32_t total;
    bool is_partial; /* some group, or its stack, found no room in the batch */

    /* The tasks whose names are read next. */
    lf_task *block[BLOCK];
    size_t block_size;
    lf_py_task_name names[BLOCK];
} task_listing;

static uint32_t chain_of(const task_listing *self, const lf_task *task) {
    lf_location_key location = lf_location_of(self->tasks, task)->key;
    if (location.kind != LF_LOCATION_RUNNING) {
        return location.chain;
    }
    /* The thread moves on meanwhile, and the task must keep to one group. */
    uint32_t *kept = lf_table_mark(&self->tasks->locations.table, task->location);
    if (*kept == NOT_RESOLVED) {
        const lf_shared_state *shared = self->tasks->shared;
        const lf_shared_thread *thread = shared->find_thread(shared, (int)location.thread);
        uint32_t whole =
            lf_locations_running_chain(&self->tasks->locations, thread, location.chain, NULL);
        *kept = whole == LF_NONE ? location.chain : whole;
    }
    return *kept;
}

/* NULL without room. */
static group_row *group_of(task_listing *self, const lf_task *task) {
    const uint64_t exact_in_json = ((uint64_t)1 << 53) - 1;
    uint32_t key[] = {chain_of(self, task), task->kind};
    /* Most tasks are like the one before. */
    bool is_like = self->groups.rows.count && !memcmp(key, self->last_key, sizeof key);
    uint32_t index = is_like ? self->last_group : lf_table_intern(&self->groups, key);
    memcpy(self->last_key, key, sizeof key);
    self->last_group = index;
    group_row *found = lf_table_get(&self->groups, index);
    if (found && !found->record.id) {
        uint64_t hash =
            lf_hash_word(lf_chain_hash(&self->tasks->locations.chains, key[0]), task->kind);
        found->record = (lf_record_group){.id = (hash & exact_in_json) | 1, .kind = task->kind};
    }
    return found;
}

static void include(task_listing *self, lf_task *task) {
    task->row.mark |= IS_LISTED;
    self->total++;
    group_row *found = group_of(self, task);
    if (found) {
        lf_record_group *record = &found->record;
        record->since = record->since ? lf_time_min(record->since, task->since) : task->since;
        record->counts[task->state]++;
    }
}

/* False ends the listing. */
typedef bool named_task_action(task_listing *self, lf_task *task, const lf_py_task_name *name);

/* Reads the names of the block's tasks, passes each task to `action`, and empties the block. */
static bool flush_block(task_listing *self, named_task_action *action) {
    lf_py_task reads[BLOCK];
    for (size_t i = 0; i < self->block_size; i++) {
        reads[i] = (lf_py_task){.address = self->block[i]->address, .kind = self->block[i]->kind};
    }
    if (self->block_size) {
        lf_py_tasks_read_names(self->tasks->reader, reads, self->block_size, self->names);
    }
    bool goes_on = true;
    for (size_t i = 0; i < self->block_size && goes_on; i++) {
        goes_on = action(self, self->block[i], &self->names[i]);
    }
    self->block_size = 0;
    return goes_on;
}

static bool add_to_block(task_listing *self, lf_task *task, named_task_action *action) {
    self->block[self->block_size++] = task;
    return self->block_size < BLOCK || flush_block(self, action);
}

static char lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* strcasestr would follow the host's locale. */
static bool contains(const lf_py_task_name *name, const char *part) {
    size_t size = strlen(part);
    for (size_t start = 0; start + size <= name->size; start++) {
        size_t same = 0;
        while (same < size && lower(name->text[start + same]) == lower(part[same])) {
            same++;
        }
        if (same == size) {
            return true;
        }
    }
    return false;
}

static bool include_by_name(task_listing *self, lf_task *task, const lf_py_task_name *name) {
    if (contains(name, self->query->name)) {
        include(self, task);
    }
    return true;
}

/* Also counts the task for those who await it. */
static bool passes(task_listing *self, const lf_task *task) {
    const lf_task_query *query = self->query;
    uint32_t waiters[LF_MAX_WAITERS];
    bool is_awaited = !query->awaited_by;
    for (size_t i = lf_parents_waiters(self->tasks, task, waiters); i-- > 0;) {
        lf_task *waiter = lf_task_at(self->tasks, waiters[i]);
        waiter->row.mark += ONE_CHILD;
        is_awaited = is_awaited || waiter->address == query->awaited_by;
    }
    if (!is_awaited || (query->id && task->address != query->id)) {
        return false;
    }
    const group_row *found = query->group ? group_of(self, task) : NULL;
    return !query->group || (found && found->record.id == query->group);
}

static void select_tasks(task_listing *self) {
    lf_table_mark_all(&self->tasks->table, 0);
    lf_table_mark_all(&self->tasks->locations.table, NOT_RESOLVED);
    for (uint32_t i = 0; i < self->tasks->table.rows.count; i++) {
        lf_task *task = lf_task_at(self->tasks, i);
        if (!lf_task_is_shown(task) || (self->query && !passes(self, task))) {
            continue;
        }
        if (self->query && self->query->name) {
            add_to_block(self, task, include_by_name);
        } else {
            include(self, task);
        }
    }
    flush_block(self, include_by_name);
}

static bool write_groups(task_listing *self) {
    lf_batch *batch = self->tasks->shared->batch;
    lf_record_census summary = {self->query != NULL, self->total, (uint32_t)self->tasks->omitted,
                                0};
    if (!lf_batch_write(batch, LF_RECORD_CENSUS, &summary, sizeof summary, (lf_bytes){0})) {
        return false;
    }
    for (uint32_t i = 0; i < self->groups.rows.count; i++) {
        group_row *next = lf_table_at(&self->groups, i);
        if (next->record.since) {
            next->record.stack = lf_chain_write(&self->tasks->locations.chains, next->chain, batch);
            bool has_stack = next->record.stack != LF_MARKER_ID(LF_MARKER_OVERFLOW) ||
                             next->chain == LF_OVERFLOW;
            bool fits = lf_batch_write(batch, LF_RECORD_GROUP, &next->record, sizeof next->record,
                                       (lf_bytes){0});
            self->is_partial = self->is_partial || !has_stack || !fits;
        }
    }
    return true;
}

static bool write_row(task_listing *self, lf_task *task, const lf_py_task_name *name) {
    uint32_t waiters[LF_MAX_WAITERS];
    uint64_t tail[LF_MAX_WAITERS + sizeof name->text / sizeof(uint64_t)];
    size_t count = lf_parents_waiters(self->tasks, task, waiters);
    for (size_t i = 0; i < count; i++) {
        tail[i] = lf_task_at(self->tasks, waiters[i])->address;
    }
    memcpy(tail + count, name->text, name->size);
    const group_row *found = group_of(self, task);
    lf_record_task record = {
        .id = task->address,
        .group = found ? found->record.id : 0,
        .since = task->since,
        .stack = found ? found->record.stack : LF_MARKER_ID(LF_MARKER_OVERFLOW),
        .thread = lf_location_of(self->tasks, task)->key.thread,
        .awaits = task->row.mark / ONE_CHILD,
        .waiters = (uint16_t)count,
        .kind = task->kind,
        .state = task->state,
    };
    lf_bytes bytes = {(const char *)tail, count * sizeof *tail + name->size};
    return lf_batch_write_if_roomy(self->tasks->shared->batch, LF_RECORD_TASK, &record,
                                   sizeof record, bytes);
}

static void write_rows(task_listing *self) {
    uint64_t end = (uint64_t)self->query->offset + self->query->limit;
    uint64_t position = 0;
    for (uint32_t i = 0; i < self->tasks->table.rows.count && position < end; i++) {
        lf_task *task = lf_task_at(self->tasks, i);
        bool is_on_page = task->row.mark & IS_LISTED && position++ >= self->query->offset;
        if (is_on_page && !add_to_block(self, task, write_row)) {
            return;
        }
    }
    flush_block(self, write_row);
}

void lf_listing_write(lf_tasks *tasks, const lf_task_query *query) {
    task_listing self = {
        .tasks = tasks,
        .query = query,
        .groups = lf_table_of(tasks->shared->budget, sizeof(group_row), 2 * sizeof(uint32_t)),
    };
    select_tasks(&self);
    bool written = write_groups(&self);
    if (!query) {
        tasks->is_summary_due = !written || self.is_partial;
    } else if (written) {
        write_rows(&self);
    }
    lf_table_release(&self.groups);
}
