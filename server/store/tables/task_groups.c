#include "store/tables/task_groups.h"

#include "base/sort.h"
#include "store/query/subscription.h"

typedef struct {
    lf_row row;
    uint32_t pid; /* the key */
    lf_task_totals totals;
} process_row;

void lf_groups_init(lf_groups *groups, lf_budget *budget) {
    groups->rows = lf_table_of(budget, sizeof(lf_group), offsetof(lf_group_row, kind));
    groups->processes = lf_table_of(budget, sizeof(process_row), sizeof(uint32_t));
}

void lf_groups_release(lf_groups *groups) {
    lf_table_release(&groups->rows);
    lf_table_release(&groups->processes);
}

static size_t most_groups(const lf_store *store) {
    return lf_store_sixteenths(store, 1) / sizeof(lf_group);
}

void lf_groups_reserve(lf_store *store, uint32_t pid, size_t count) {
    size_t most = most_groups(store);
    lf_table_intern(&store->groups.processes, &pid);
    lf_table_reserve(&store->groups.rows, count < most ? count : most);
}

/* Until `lf_groups_end`, a row is marked if it stays. */
size_t lf_groups_begin(lf_store *store, uint32_t pid, lf_task_totals totals) {
    lf_groups *groups = &store->groups;
    uint32_t process = lf_table_intern(&groups->processes, &pid);
    size_t room = process == LF_NO_ROW ? 0 : most_groups(store);
    if (process == LF_NO_ROW) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
    } else {
        ((process_row *)lf_table_at(&groups->processes, process))->totals = totals;
    }
    for (uint32_t i = 0; i < groups->rows.rows.count; i++) {
        lf_group *group = lf_groups_at(groups, i);
        group->row.mark = group->shown.pid != pid;
        room -= room && group->row.mark;
    }
    return room;
}

void lf_groups_put(lf_store *store, const lf_group_row *group) {
    uint32_t index = lf_table_intern(&store->groups.rows, group);
    if (index == LF_NO_ROW) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
        return;
    }
    lf_group *kept = lf_groups_at(&store->groups, index);
    kept->row.mark = 1;
    kept->listed = kept->listed ? kept->listed : store->batches;
    if (memcmp(&kept->shown, group, sizeof *group) != 0) {
        kept->shown = *group;
        kept->changed = store->batches;
    }
}

void lf_groups_end(lf_store *store) {
    lf_groups *groups = &store->groups;
    bool any_gone = false;
    for (uint32_t i = 0; i < groups->rows.rows.count; i++) {
        if (!lf_groups_at(groups, i)->row.mark) {
            lf_subscriptions_group_gone(store, lf_groups_at(groups, i));
            any_gone = true;
        }
    }
    if (any_gone) {
        lf_table_sweep(&groups->rows);
    }
    lf_array_trim(&groups->rows.rows);
}

void lf_groups_end_process(lf_store *store, uint32_t pid) {
    lf_table *processes = &store->groups.processes;
    uint32_t index = lf_table_find(processes, &pid);
    if (index != LF_NO_ROW) {
        lf_groups_begin(store, pid, (lf_task_totals){0});
        lf_groups_end(store);
        lf_table_remove(processes, index);
    }
}

lf_task_totals lf_groups_totals(const lf_groups *groups, uint32_t pid) {
    lf_task_totals sum = {0};
    for (uint32_t i = 0; i < groups->processes.rows.count; i++) {
        const process_row *process = lf_table_at(&groups->processes, i);
        if (lf_pid_passes(pid, process->pid)) {
            sum.total += process->totals.total;
            sum.omitted += process->totals.omitted;
        }
    }
    return sum;
}

static int largest_first(const void *left, const void *right) {
    const lf_group_row *a = left;
    const lf_group_row *b = right;
    int64_t lead = lf_group_size(a) - lf_group_size(b);
    return (lead ? lead > 0 : a->id != b->id ? a->id < b->id : a->pid < b->pid) ? -1 : 1;
}

void lf_groups_sort(lf_array *rows) {
    lf_sort(rows->items, rows->count, sizeof(lf_group_row), largest_first);
}

void lf_groups_each_stack(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->groups.rows.rows.count; i++) {
        act(&store->stacks.nodes, &lf_groups_at(&store->groups, i)->shown.stack);
    }
}

static bool has_stack(const lf_group_row *group) {
    return group->stack != LF_NONE && group->stack >= LF_MARKER_COUNT;
}

void lf_groups_thin(lf_store *store) {
    lf_groups *groups = &store->groups;
    lf_cull cull = {0};
    size_t count = 0;
    for (uint32_t i = 0; i < groups->rows.rows.count; i++) {
        const lf_group_row *group = &lf_groups_at(groups, i)->shown;
        if (has_stack(group)) {
            lf_cull_count(&cull, lf_group_size(group));
            count++;
        }
    }
    lf_cull_aim(&cull, (count + 1) / 2);
    for (uint32_t i = 0; i < groups->rows.rows.count; i++) {
        lf_group_row *group = &lf_groups_at(groups, i)->shown;
        if (has_stack(group) && lf_cull_drops(&cull, lf_group_size(group))) {
            group->stack = LF_OVERFLOW;
            store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
        }
    }
}

static lf_weight size_of(const void *group, const void *context) {
    (void)context;
    return lf_group_size(&((const lf_group *)group)->shown);
}

void lf_groups_fit(lf_store *store) {
    uint32_t count = store->groups.rows.rows.count;
    size_t most = most_groups(store);
    if (count > most) {
        lf_cull_rows(&store->groups.rows, count - most, size_of, NULL);
        store->counters.lost[LF_LOSS_MEMORY_LIMIT] += count - most;
        lf_groups_end(store);
    }
}
