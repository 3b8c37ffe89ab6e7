/* Decides when the tasks are scanned and polled, and when their time goes into the batch. */
#include "sampler/tasks/state.h"

#include "os/greenlet_set.h"
#include "python/context_labels.h"

enum { CROWD = 4 * LF_HOT_TASKS };

/* A live stream should not wait the better part of a minute for a crowd to change. */
enum { STREAM_PAUSE_PER_COST = 50 };
#define STREAM_PAUSE (2 * LF_SECOND)

#define URGENT_PAUSE (2 * LF_SECOND)
#define GROWTH_PAUSE LF_SECOND /* a crowd that is still growing is scanned again soon */
#define SEARCH_PAUSE (2 * LF_SECOND)

static const char NOTE_MEMORY[] =
    "Some tasks are not listed, because there is no room for them. Raise --profiler-memory: a "
    "thousand tasks need about 0.3 MiB of it.";

lf_tasks *lf_tasks_new(const lf_shared_state *shared, lf_budget *budget) {
    lf_tasks *tasks = lf_alloc(budget, sizeof *tasks);
    if (!tasks) {
        return NULL;
    }
    tasks->shared = shared;
    tasks->budget = budget;
    tasks->table = lf_table_of(budget, sizeof(lf_task), sizeof(lf_address));
    tasks->inherited_loops =
        lf_table_of(budget, sizeof(lf_row) + sizeof(lf_address), sizeof(lf_address));
    tasks->is_summary_due = true;
    if (!lf_locations_init(&tasks->locations, shared, budget)) {
        lf_tasks_free(tasks);
        return NULL;
    }
    return tasks;
}

void lf_tasks_free(lf_tasks *tasks) {
    if (tasks) {
        lf_table_release(&tasks->table);
        lf_table_release(&tasks->inherited_loops);
        lf_locations_release(&tasks->locations);
        lf_free(tasks->budget, tasks->reader);
        lf_free(tasks->budget, tasks);
    }
}

static size_t count_all(const lf_tasks *tasks) {
    return tasks->table.rows.count + tasks->omitted;
}

static bool is_crowd(const lf_tasks *tasks) {
    return count_all(tasks) > CROWD;
}

/* False if there is nothing to read, or no memory. */
static bool have_reader(lf_tasks *tasks) {
    if (!tasks->reader &&
        (tasks->sources.has_asyncio || tasks->has_trio || lf_greenlet_set_count())) {
        tasks->reader = lf_py_task_reader_new(tasks->budget);
    }
    return tasks->reader;
}

/* `began_ns` is 0 if there was nothing to do. */
static void pace(lf_tasks *tasks, lf_pacer *pacer, lf_time now, int64_t began_ns, bool is_heavy) {
    lf_pacer_on_run(pacer, (lf_paced_run){
                               .now = now,
                               .period = tasks->shared->is_sampling ? tasks->shared->period : 0,
                               .cost_ns = began_ns ? lf_this_thread_cpu_ns() - began_ns : 0,
                               .is_heavy = is_heavy,
                           });
}

/* The flat time of tasks that have a row is added as they are read, unless none is. */
static void add_time_by_count(lf_tasks *tasks, lf_time elapsed, bool with_listed) {
    for (uint32_t i = 0; elapsed && i < tasks->locations.table.rows.count; i++) {
        lf_location *location = lf_location_at(&tasks->locations, i);
        location->flat += elapsed * (location->omitted + (with_listed ? location->listed : 0));
        location->nested += elapsed * (location->omitted + location->nested_tasks);
        location->awaits += elapsed * location->awaiting;
    }
}

static void scan(lf_tasks *tasks, lf_time now, lf_time elapsed) {
    add_time_by_count(tasks, elapsed / 2, false);
    for (uint32_t i = 0; i < tasks->locations.table.rows.count; i++) {
        lf_location *location = lf_location_at(&tasks->locations, i);
        location->omitted = location->nested_tasks = location->awaiting = 0;
    }
    /* Greenlets that found no room in their set, or left none for a reader, cannot be read. */
    size_t omitted_before = tasks->omitted;
    tasks->omitted = lf_greenlet_set_refused() + (tasks->reader ? 0 : lf_greenlet_set_count());
    lf_location_at(&tasks->locations, LF_OVERFLOW_LOCATION)->omitted = (uint32_t)tasks->omitted;
    if (tasks->reader) {
        uint32_t before = tasks->table.rows.count;
        lf_scan_all(tasks, now);
        lf_parents_update(tasks);
        lf_hot_choose(tasks, !tasks->ended && tasks->table.rows.count > before, now);
    }
    add_time_by_count(tasks, elapsed - elapsed / 2, false);
    tasks->is_summary_due = tasks->is_summary_due || tasks->omitted != omitted_before;
    tasks->has_scanned = true;
    tasks->ended = 0;
}

static void flush(lf_tasks *tasks, lf_time now) {
    lf_time from = lf_time_max(lf_batch_began(tasks->shared->batch), tasks->started);
    lf_locations_flush(&tasks->locations, from, now);
}

static bool may_have_changed(const lf_tasks *tasks) {
    return tasks->is_scan_requested || tasks->scanned_runs != tasks->shared->runs;
}

/* Scans, unless no thread has run since the last scan and this one is not `forced`. */
static void update(lf_tasks *tasks, lf_time now, bool forced) {
    lf_time elapsed = lf_tasks_elapsed(tasks, tasks->scanned, now);
    /* The time of a rare scan is spread over all the seconds since the last, or a window would get
     * all of it or none. */
    bool is_rare = elapsed > LF_SECOND && count_all(tasks);
    if (is_rare) {
        flush(tasks, now);
    }
    size_t before = count_all(tasks);
    int64_t began_ns = 0;
    if (forced || may_have_changed(tasks)) {
        tasks->scanned_runs = tasks->polled_runs = tasks->shared->runs;
        tasks->is_scan_requested = tasks->is_scan_urgent = false;
        lf_py_tasks_search(&tasks->sources, forced);
        began_ns = have_reader(tasks) ? lf_this_thread_cpu_ns() : 0;
        scan(tasks, now, elapsed);
    } else {
        add_time_by_count(tasks, elapsed, true);
        lf_hot_extend(tasks, now);
    }
    tasks->scanned = now;
    size_t after = count_all(tasks);
    if (after < before / 2 && before > 4 * (size_t)CROWD) {
        tasks->scans.cost_ns = tasks->scans.cost_ns * (int64_t)after / (int64_t)before;
    }
    pace(tasks, &tasks->scans, now, began_ns, is_crowd(tasks));
    if (after > before + before / 4 && is_crowd(tasks)) {
        tasks->scans.next_run = lf_time_min(tasks->scans.next_run, now + GROWTH_PAUSE);
    }
    if (is_rare) {
        lf_locations_flush(&tasks->locations, now - elapsed, now);
    }
}

void lf_tasks_prepare(lf_tasks *tasks) {
    lf_batch_use_scoreboard(tasks->shared->batch, lf_py_scoreboard);
    lf_py_tasks_search(&tasks->sources, true);
}

void lf_tasks_start(lf_tasks *tasks) {
    tasks->started = lf_clock_now();
    update(tasks, tasks->started, true);
}

void lf_tasks_on_poll(lf_tasks *tasks) {
    lf_time now = lf_clock_now();
    if (now >= tasks->scans.next_run) {
        update(tasks, now, false);
    } else if (is_crowd(tasks) && now >= tasks->hot_polls.next_run) {
        int64_t began_ns = lf_this_thread_cpu_ns();
        pace(tasks, &tasks->hot_polls, now, lf_hot_poll(tasks, now) ? began_ns : 0, false);
        tasks->hot_polls.next_run += tasks->shared->period * 3 / 2; /* at most every other poll */
    }
}

void lf_tasks_stop(lf_tasks *tasks) {
    update(tasks, lf_clock_now(), true);
}

void lf_tasks_skip_to(lf_tasks *tasks, lf_time time) {
    if (!count_all(tasks)) {
        tasks->scanned = lf_time_max(tasks->scanned, time);
    }
}

static bool needs_scan_now(const lf_tasks *tasks, lf_wanted wanted, lf_time now) {
    lf_time age = now - tasks->scanned;
    lf_time stream_pause = tasks->scans.cost_ns / 1000 * STREAM_PAUSE_PER_COST;
    if (tasks->shared->is_sampling) {
        /* Only a stream that is opening asks for the threads too. */
        stream_pause = wanted.threads ? 0 : lf_time_max(stream_pause, STREAM_PAUSE);
    }
    return wanted.tasks == LF_TASKS_NOW || wanted.listing ||
           (tasks->is_scan_urgent && age > URGENT_PAUSE) ||
           (wanted.tasks == LF_TASKS_IF_CHEAP && may_have_changed(tasks) && age >= stream_pause);
}

static void visit_locations(void *owner, const lf_table *table, lf_table_action *action) {
    lf_tasks *tasks = owner;
    for (uint32_t i = 0; i < tasks->table.rows.count; i++) {
        action(table, &lf_task_at(tasks, i)->location);
    }
    if (tasks->observer.context) {
        tasks->observer.references(tasks->observer.context, table, action);
    }
}

void lf_tasks_collect(lf_tasks *tasks, lf_wanted wanted) {
    const lf_shared_state *shared = tasks->shared;
    lf_time now = lf_clock_now();
    if (wanted.tasks != LF_TASKS_AS_THEY_ARE) {
        lf_pacer_refill(&tasks->scans);
        lf_pacer_refill(&tasks->hot_polls);
    }
    if (tasks->reader) {
        lf_py_tasks_forget_types(tasks->reader);
    }
    if (needs_scan_now(tasks, wanted, now)) {
        update(tasks, now, true);
    } else if (shared->is_sampling && !may_have_changed(tasks) && now >= tasks->scans.next_run) {
        update(tasks, now, false); /* an idle program has hardly any polls */
    }
    /* A scan notices only imports that change the number of the main interpreter's modules. */
    if (shared->is_sampling && tasks->searched_runs != shared->runs &&
        now - tasks->searched >= (tasks->sources.set_count ? SEARCH_PAUSE : SEARCH_PAUSE / 4)) {
        tasks->searched_runs = shared->runs;
        tasks->searched = now;
        lf_py_tasks_search(&tasks->sources, true);
    }
    now = lf_clock_now();
    flush(tasks, now);
    tasks->is_summary_due = tasks->is_summary_due || wanted.afresh;
    /* The rule for leaks needs the groups too, whether or not a page is open. */
    bool wants_summary = wanted.tasks == LF_TASKS_IF_CHEAP ||
                         (shared->is_sampling && wanted.tasks == LF_TASKS_AS_THEY_ARE);
    if (tasks->is_summary_due && wants_summary &&
        (wanted.threads || now >= tasks->summaries.next_run)) {
        int64_t began_ns = lf_this_thread_cpu_ns();
        lf_listing_write(tasks, NULL);
        lf_pacer_refill(&tasks->summaries);
        pace(tasks, &tasks->summaries, now, began_ns, is_crowd(tasks));
    }
    if (wanted.listing) {
        lf_listing_write(tasks, wanted.listing);
    }
    lf_locations_compact(&tasks->locations, visit_locations, tasks);
}

void lf_tasks_on_stack(lf_tasks *tasks, const lf_shared_thread *thread, const lf_stack *stack,
                       bool is_sample) {
    thread->tasks->has_chain = false;
    memcpy(thread->tasks->calls, stack->labels.calls, sizeof stack->labels.calls);
    thread->tasks->runs_trio = thread->tasks->runner || lf_py_stack_runs_trio(stack);
    tasks->has_trio = tasks->has_trio || thread->tasks->runs_trio;
    if (stack->in_coroutine || lf_greenlet_set_count()) {
        lf_locations_on_stack(&tasks->locations, thread, stack, is_sample);
    }
}

size_t lf_tasks_count(const lf_tasks *tasks) {
    return count_all(tasks) - tasks->inherited;
}

bool lf_tasks_exist(const lf_tasks *tasks) {
    return lf_tasks_count(tasks) || lf_greenlet_set_count();
}

bool lf_tasks_have_asyncio(const lf_tasks *tasks) {
    return tasks->sources.has_asyncio;
}

bool lf_tasks_have_other_loops(const lf_tasks *tasks) {
    return tasks->sources.has_other_loops;
}

const char *lf_tasks_note(const lf_tasks *tasks) {
    const char *note = lf_py_tasks_note(tasks->reader);
    return !note && tasks->omitted ? NOTE_MEMORY : note;
}

void lf_tasks_observe(lf_tasks *tasks, lf_task_observer observer) {
    tasks->observer = observer;
}

lf_locations *lf_tasks_locations(lf_tasks *tasks) {
    return &tasks->locations;
}

void lf_tasks_probe(lf_tasks *tasks, lf_task_probe *probes, size_t count) {
    if (have_reader(tasks)) {
        lf_task_prober prober = {.locations = &tasks->locations, .reader = tasks->reader};
        lf_task_prober_run(&prober, probes, count);
    }
}

bool lf_tasks_awaits_others(const lf_tasks *tasks, lf_address task, uint32_t fingerprint) {
    const lf_task *found = lf_table_get(&tasks->table, lf_table_find(&tasks->table, &task));
    return found && found->awaits_others && found->fingerprint == fingerprint;
}

void lf_tasks_request_scan(lf_tasks *tasks, bool is_urgent) {
    tasks->is_scan_requested = true;
    tasks->is_scan_urgent = tasks->is_scan_urgent || is_urgent;
}
