/* Scans of a crowd (hundreds of tasks or more) are rare. The few tasks that change the most are
 * polled between them. */
#include "sampler/tasks/state.h"

enum { HEAT_PER_CHANGE = 2, MAX_HEAT = 6, FEW_TASKS = 4 };

/* A new task stands for all that came and went unseen, so it must weigh as they would, and is not
 * made hot. But while no task ends, a new one at a location with few others is probably the one
 * that does the work. */
static void heat_rare_new_tasks(lf_tasks *tasks) {
    lf_table_mark_all(&tasks->locations.table, 0);
    for (uint32_t i = 0; i < tasks->table.rows.count; i++) {
        lf_location_of(tasks, lf_task_at(tasks, i))->row.mark++;
    }
    for (uint32_t i = 0; i < tasks->table.rows.count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        if (task->is_new && lf_location_of(tasks, task)->row.mark <= FEW_TASKS) {
            task->is_new = false;
            task->hot_slot = 1; /* as if it had been hot, so that it is polled at once */
            task->heat = MAX_HEAT;
        }
    }
}

/* Updates each task's heat, and returns the least that a hot one has. */
static int update_heat(lf_tasks *tasks) {
    size_t with_heat[MAX_HEAT + 1] = {0};
    for (uint32_t i = 0; i < tasks->table.rows.count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        int change = task->has_changed ? HEAT_PER_CHANGE : -1;
        task->heat = (uint8_t)lf_time_clamp(task->heat + change, 0, MAX_HEAT);
        with_heat[task->heat] += !task->is_new;
    }
    int least = MAX_HEAT;
    for (size_t hot = with_heat[least]; least > 1 && hot + with_heat[least - 1] <= LF_HOT_TASKS;) {
        hot += with_heat[--least];
    }
    return least;
}

void lf_hot_choose(lf_tasks *tasks, bool has_only_grown, lf_time now) {
    if (has_only_grown) {
        heat_rare_new_tasks(tasks);
    }
    int least = update_heat(tasks);
    for (uint32_t i = 0; i < tasks->locations.table.rows.count; i++) {
        lf_location_at(&tasks->locations, i)->listed = 0;
    }
    tasks->hot_count = tasks->inherited = 0;
    for (uint32_t i = 0; i < tasks->table.rows.count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        bool is_hot = task->heat >= least && !task->is_new && !task->is_inherited &&
                      tasks->hot_count < LF_HOT_TASKS;
        if (is_hot) {
            tasks->hot[tasks->hot_count++] = (lf_hot_task){i, now, !task->hot_slot};
        }
        task->hot_slot = is_hot ? (uint8_t)tasks->hot_count : 0;
        task->is_new = task->has_changed = task->has_new_callbacks = false;
        lf_location_of(tasks, task)->listed += !is_hot && !task->is_inherited;
        tasks->inherited += task->is_inherited;
    }
}

static void extend(lf_tasks *tasks, lf_hot_task *hot, lf_time now) {
    const lf_task *task = lf_task_at(tasks, hot->index);
    if (lf_task_is_shown(task)) {
        lf_location_of(tasks, task)->flat += lf_tasks_elapsed(tasks, hot->read_at, now);
    }
    hot->read_at = now;
}

void lf_hot_extend(lf_tasks *tasks, lf_time now) {
    for (size_t i = 0; i < tasks->hot_count; i++) {
        extend(tasks, &tasks->hot[i], now);
    }
}

bool lf_hot_poll(lf_tasks *tasks, lf_time now) {
    /* What a scan saw of a newly hot task stands until halfway to the next, as it does for the
     * others. Were it cut short for those that had changed, a brief state would weigh too little.
     */
    bool is_early = now < (tasks->scanned + tasks->scans.next_run) / 2;
    bool must_read = tasks->polled_runs != tasks->shared->runs;
    uint32_t indexes[LF_HOT_TASKS];
    size_t count = 0;
    for (lf_hot_task *hot = tasks->hot; hot < tasks->hot + tasks->hot_count; hot++) {
        if (hot->is_new && is_early) {
            continue;
        }
        if (hot->is_new || tasks->polled_runs == tasks->shared->runs) {
            extend(tasks, hot, now);
        }
        must_read = must_read || hot->is_new;
        hot->is_new = false;
        indexes[count++] = hot->index;
    }
    if (!count || !must_read) {
        return false;
    }
    tasks->polled_runs = tasks->shared->runs;
    lf_scan_some(tasks, indexes, count, now);
    return true;
}
