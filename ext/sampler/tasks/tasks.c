/* When tasks are read. */
#include "sampler/tasks/state.h"

#include "os/object_set.h"
#include "python/context.h"
#include "sampler/calls/calls.h"

/* Work that takes no more than this is done on every tick. Beyond that it is spaced out to take
 * 0.2% of a core at the default rate, and in proportion at another. */
enum { ALLOWANCE_NS = 50000, PAUSE_PER_COST = 500 };
#define DEFAULT_PERIOD (10 * LF_MILLISECOND)

enum { WATCHED_PAUSE_PER_COST = 50 };
#define WATCHED_PAUSE (2 * LF_SECOND)
#define URGENT_PAUSE (2 * LF_SECOND)

/* A pause must not follow the cost of the one look before it: what was dear to read would then
 * weigh more. */
enum { SMOOTHING = 16, CROWD_SMOOTHING = 4 };

/* Rounds of a crowd that stands still come up to three times as rarely. That too is slow to follow
 * what they find. */
enum { MAX_STILLNESS = 8 };
#define MOST_EXTRA_PAUSE (4 * LF_SECOND)

/* A crowd that is still growing is read again soon. */
#define GROWTH_PAUSE LF_SECOND

enum { HEAT_PER_CHANGE = 2, MAX_HEAT = 6, RARE = 4 };

static const char NOTE_MEMORY[] =
    "Some tasks are not followed, because there is no room for them. Raise --profiler-memory: a "
    "thousand tasks need about 0.6 MiB of it.";

lf_tasks *lf_tasks_new(lf_budget *budget) {
    lf_tasks *tasks = lf_alloc(budget, sizeof *tasks);
    if (!tasks) {
        return NULL;
    }
    tasks->budget = budget;
    tasks->tasks = lf_table_of(budget, sizeof(lf_task), sizeof(lf_address));
    tasks->census_due = true;
    if (!lf_places_init(tasks)) {
        lf_tasks_free(tasks);
        return NULL;
    }
    return tasks;
}

void lf_tasks_free(lf_tasks *tasks) {
    if (tasks) {
        lf_table_release(&tasks->tasks);
        lf_table_release(&tasks->places);
        lf_stacks_release(&tasks->chains);
        lf_free(tasks->budget, tasks->reader);
        lf_free(tasks->budget, tasks);
    }
}

static int64_t own_clock(void) {
    return lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static bool is_crowd(const lf_tasks *tasks) {
    return tasks->tasks.rows.count > 4 * LF_HOT_TASKS;
}

static void set_pause(const lf_sampler_state *watch, lf_cadence *cadence, lf_time now) {
    lf_time pause = lf_time_max(cadence->cost_ns - ALLOWANCE_NS, 0) / 1000 * PAUSE_PER_COST;
    cadence->pause = watch->sampling ? pause * watch->period / DEFAULT_PERIOD : pause;
    cadence->not_before = now + cadence->pause;
}

/* `began_ns` is 0 if there was nothing to do. With a few tasks that lowers the cost, so that a
 * program that mostly sleeps is read on every tick. A crowd's next look would be just as dear. */
static void space_out(const lf_sampler_state *watch, lf_cadence *cadence, lf_time now,
                      int64_t began_ns) {
    int64_t change_ns = (began_ns ? own_clock() - began_ns : 0) - cadence->cost_ns;
    if (!is_crowd(watch->tasks)) {
        cadence->cost_ns += change_ns / SMOOTHING;
    } else if (began_ns) {
        cadence->cost_ns += change_ns / CROWD_SMOOTHING;
    }
    set_pause(watch, cadence, now);
}

/* A new task stands for all that came and went unseen, so it must weigh as they would, and is not
 * made hot. But where none goes, one in a rare place is likely to be the one that does the work. */
static void favour_rare_newcomers(lf_tasks *tasks) {
    lf_table_mark_all(&tasks->places, 0);
    for (uint32_t i = 0; i < tasks->tasks.rows.count; i++) {
        lf_place_at(tasks, lf_task_at(tasks, i)->place)->row.mark++;
    }
    for (uint32_t i = 0; i < tasks->tasks.rows.count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        if (task->is_new && lf_place_at(tasks, task->place)->row.mark <= RARE) {
            task->is_new = false;
            task->is_hot = true; /* at once */
            task->heat = MAX_HEAT;
        }
    }
}

static void note_stillness(lf_tasks *tasks) {
    bool is_still = !tasks->ended;
    for (uint32_t i = 0; is_still && i < tasks->tasks.rows.count; i++) {
        is_still = lf_task_at(tasks, i)->is_hot || !lf_task_at(tasks, i)->has_changed;
    }
    int change = is_still ? 1 : -1;
    tasks->stillness = (uint8_t)lf_time_clamp(tasks->stillness + change, 0, MAX_STILLNESS);
}

/* Chooses the tasks that have changed the most, and starts on the next round's changes. */
static void choose_hot(lf_tasks *tasks) {
    uint32_t count = tasks->tasks.rows.count;
    size_t as_hot[MAX_HEAT + 2] = {0};
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        int change = task->has_changed ? HEAT_PER_CHANGE : -1;
        task->heat = (uint8_t)lf_time_clamp(task->heat + change, 0, MAX_HEAT);
        as_hot[task->heat] += !task->is_new;
    }
    int least = MAX_HEAT;
    while (least > 1 && (as_hot[least] += as_hot[least + 1]) + as_hot[least - 1] <= LF_HOT_TASKS) {
        least--;
    }
    tasks->hot_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        bool is_hot = task->heat >= least && !task->is_new && tasks->hot_count < LF_HOT_TASKS;
        task->is_promoted = is_hot && !task->is_hot;
        task->is_hot = is_hot;
        task->is_new = task->has_changed = task->has_new_callbacks = false;
        if (is_hot) {
            tasks->hot[tasks->hot_count++] = i;
        }
    }
}

bool lf_tasks_have_reader(lf_tasks *tasks) {
    if (!tasks->reader && (tasks->sources.has_asyncio || lf_object_set_count())) {
        tasks->reader = lf_py_task_reader_new(tasks->budget);
    }
    return tasks->reader;
}

static void pass_quiet_round(lf_sampler_state *watch, lf_time now, lf_time elapsed) {
    lf_tasks *tasks = watch->tasks;
    for (uint32_t i = 0; i < tasks->tasks.rows.count; i++) {
        lf_task *task = lf_task_at(tasks, i);
        lf_survey_still(watch, task, now);
        if (task->nested != LF_NONE) {
            lf_place_at(tasks, task->nested)->nested += elapsed;
        }
    }
}

static void read_all(lf_sampler_state *watch, lf_time now, lf_time elapsed) {
    lf_tasks *tasks = watch->tasks;
    uint32_t before = tasks->tasks.rows.count;
    lf_survey_all(watch, now);
    lf_parents_update(watch, elapsed);
    note_stillness(tasks);
    if (!tasks->ended && tasks->tasks.rows.count > before) {
        favour_rare_newcomers(tasks);
    }
    tasks->ended = 0;
    choose_hot(tasks);
    if (tasks->tasks.rows.count < before / 2 && before > 16 * LF_HOT_TASKS) {
        tasks->rounds.cost_ns = tasks->rounds.cost_ns * tasks->tasks.rows.count / before;
    }
}

static void plan_round(lf_sampler_state *watch, lf_time now, int64_t began_ns, uint32_t before) {
    lf_tasks *tasks = watch->tasks;
    lf_cadence *rounds = &tasks->rounds;
    space_out(watch, rounds, now, began_ns);
    if (!is_crowd(tasks)) {
        return;
    }
    if (tasks->tasks.rows.count > before + before / 4) {
        rounds->pause = lf_time_min(rounds->pause, lf_time_max(GROWTH_PAUSE, watch->period));
    } else {
        lf_time extra = lf_time_min(2 * rounds->pause, MOST_EXTRA_PAUSE);
        rounds->pause += extra * tasks->stillness / MAX_STILLNESS;
    }
    rounds->not_before = now + rounds->pause;
}

static void pay_for_batch(lf_sampler_state *watch, lf_time now) {
    lf_places_pay(watch, lf_time_max(lf_batch_began(watch->batch), watch->tasks->began), now);
}

/* If no thread has run since the last, no task is read, unless the round is `asked` for. */
static void make_round(lf_sampler_state *watch, bool asked) {
    lf_tasks *tasks = watch->tasks;
    lf_time now = lf_clock_now();
    lf_time elapsed = watch->sampling ? now - lf_time_max(tasks->last_round, tasks->began) : 0;
    /* What a rare round books is of all the seconds since the last, or a window would get all of it
     * or none. */
    bool is_rare = elapsed > LF_SECOND && is_crowd(tasks);
    if (is_rare) {
        pay_for_batch(watch, now);
    }
    uint32_t before = tasks->tasks.rows.count;
    int64_t began_ns = 0;
    if (!asked && !tasks->is_sought && tasks->round_stirs == watch->stirs) {
        pass_quiet_round(watch, now, elapsed);
    } else {
        tasks->round_stirs = tasks->hot_stirs = watch->stirs;
        tasks->is_sought = tasks->is_urgent = false;
        lf_py_tasks_search(&tasks->sources, asked);
        if (lf_tasks_have_reader(tasks)) {
            began_ns = own_clock();
            read_all(watch, now, elapsed);
        } else {
            tasks->omitted =
                lf_object_set_count() + lf_object_set_refused(); /* they left no room */
        }
    }
    lf_places_add_omitted(tasks, elapsed);
    tasks->last_round = now;
    plan_round(watch, now, began_ns, before);
    if (is_rare) {
        lf_places_pay(watch, now - elapsed, now);
    }
}

static void look_at_hot(lf_sampler_state *watch, lf_time now) {
    lf_tasks *tasks = watch->tasks;
    /* What a round saw of a task holds until halfway to the next, as it does for the others. Were
     * it cut short for those that had changed, a brief state would weigh too little. */
    bool is_early = now < tasks->last_round + tasks->rounds.pause / 2;
    uint32_t indexes[LF_HOT_TASKS];
    size_t count = 0;
    bool any_promoted = false;
    for (size_t i = 0; i < tasks->hot_count; i++) {
        lf_task *task = lf_task_at(tasks, tasks->hot[i]);
        if (task->is_promoted && is_early) {
            continue;
        }
        if (task->is_promoted) {
            lf_survey_still(watch, task, now);
            task->is_promoted = false;
            any_promoted = true;
        }
        indexes[count++] = tasks->hot[i];
    }
    int64_t began_ns = 0;
    if (count && (any_promoted || tasks->hot_stirs != watch->stirs)) {
        began_ns = own_clock();
        tasks->hot_stirs = watch->stirs;
        lf_survey(watch, indexes, count, now);
    } else {
        for (size_t i = 0; i < count; i++) {
            lf_survey_still(watch, lf_task_at(tasks, indexes[i]), now);
        }
    }
    space_out(watch, &tasks->hot_looks, now, began_ns);
    tasks->hot_looks.not_before += watch->period * 3 / 2; /* about every other tick */
}

/* The calls are few however many the tasks are. */
static void look_at_calls(lf_sampler_state *watch, lf_time now) {
    lf_cadence *cadence = &watch->tasks->call_looks;
    int64_t began_ns = own_clock();
    lf_calls_poll(watch, now);
    cadence->cost_ns += (own_clock() - began_ns - cadence->cost_ns) / SMOOTHING;
    set_pause(watch, cadence, now);
}

void lf_tasks_prepare(lf_sampler_state *watch) {
    lf_batch_use_board(watch->batch, lf_py_board);
    lf_py_tasks_search(&watch->tasks->sources, true);
}

void lf_tasks_start(lf_sampler_state *watch) {
    watch->tasks->began = lf_clock_now();
    lf_calls_start(watch);
    lf_calls_poll(watch, watch->tasks->began);
    make_round(watch, true);
}

void lf_tasks_tick(lf_sampler_state *watch) {
    lf_tasks *tasks = watch->tasks;
    lf_time now = lf_clock_now();
    if (now >= tasks->call_looks.not_before && lf_calls_are_running(watch)) {
        look_at_calls(watch, now);
    }
    if (now >= tasks->rounds.not_before) {
        make_round(watch, false);
    } else if (is_crowd(tasks) && now >= tasks->hot_looks.not_before) {
        look_at_hot(watch, now);
    }
}

void lf_tasks_stop(lf_sampler_state *watch) {
    lf_calls_stop(watch);
    make_round(watch, true);
}

/* Somebody is looking, and should not wait the better part of a minute for a crowd to change. */
static bool is_due_for_stream(const lf_sampler_state *watch, lf_wanted wanted) {
    const lf_tasks *tasks = watch->tasks;
    lf_time pause = tasks->rounds.cost_ns / 1000 * WATCHED_PAUSE_PER_COST;
    if (watch->sampling) {
        /* Only a stream that is opening asks for the threads too. */
        pause = wanted.threads ? 0 : lf_time_max(pause, WATCHED_PAUSE);
    }
    return tasks->round_stirs != watch->stirs && lf_clock_now() - tasks->last_round >= pause;
}

void lf_tasks_collect(lf_sampler_state *watch, lf_wanted wanted) {
    lf_tasks *tasks = watch->tasks;
    bool at_once = wanted.tasks == LF_TASKS_NOW || wanted.listing;
    at_once = at_once || (tasks->is_urgent && lf_clock_now() - tasks->last_round > URGENT_PAUSE);
    tasks->census_due = tasks->census_due || wanted.afresh;
    if (watch->sampling && lf_calls_are_running(watch)) {
        lf_calls_poll(watch, lf_clock_now());
    }
    if (tasks->reader) {
        lf_py_tasks_forget_types(tasks->reader);
    }
    if (at_once || (wanted.tasks == LF_TASKS_IF_CHEAP && is_due_for_stream(watch, wanted))) {
        make_round(watch, true);
    } else if (watch->sampling && tasks->searched_stirs != watch->stirs) {
        tasks->searched_stirs = watch->stirs;
        lf_py_tasks_search(&tasks->sources, true);
    }
    lf_time now = lf_clock_now();
    pay_for_batch(watch, now);
    if (tasks->census_due && wanted.tasks == LF_TASKS_IF_CHEAP &&
        (wanted.threads || now >= tasks->censuses.not_before)) {
        int64_t began_ns = own_clock();
        lf_listing_write(watch, NULL);
        space_out(watch, &tasks->censuses, now, began_ns);
    }
    if (wanted.listing) {
        lf_listing_write(watch, wanted.listing);
    }
    lf_calls_report(watch, wanted.afresh);
    lf_places_tidy(watch);
}

void lf_tasks_see(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_stack *stack,
                  bool is_sample) {
    lf_tasks *tasks = watch->tasks;
    bool may_be_task = stack->in_coroutine || lf_object_set_count();
    thread->tasks.chain = may_be_task ? lf_chain_of(&tasks->chains, stack) : LF_NONE;
    thread->tasks.step = stack->step;
    if (is_sample && thread->tasks.chain != LF_NONE) {
        size_t slot = tasks->recent_count++ % LF_RECENT_SAMPLES;
        tasks->recent[slot].chain = thread->tasks.chain;
        tasks->recent[slot].thread = (uint32_t)thread->tid;
        tasks->recent[slot].labels = stack->labels;
    }
    lf_calls_see(watch, thread, &stack->labels);
}

bool lf_tasks_have_asyncio(const lf_tasks *tasks) {
    return tasks->sources.has_asyncio;
}

const char *lf_tasks_note(const lf_tasks *tasks) {
    const char *note = lf_py_tasks_note(tasks->reader);
    return !note && tasks->omitted ? NOTE_MEMORY : note;
}
