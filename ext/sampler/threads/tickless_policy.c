#include "sampler/threads/tickless_policy.h"

#include "base/hash.h"
#include "os/object_set.h"
#include "python/context.h"
#include "sampler/capture/cpu_timer.h"
#include "sampler/detectors/deadlocks/deadlocks.h"
#include "sampler/detectors/stalls/stalls.h"
#include "sampler/tasks/tasks.h"

/* A doze can miss a sleep that is shorter than a runner's patience. So a runner must have been
 * awake for a hundred times as long as such sleeps, within these bounds. */
enum { AWAKE_PER_SLEEP = 100 };
#define LEAST_AWAKE (100 * LF_MILLISECOND)
#define MOST_AWAKE LF_SECOND
#define MOST_CREDIT (200 * LF_MILLISECOND)

/* A wait for a CPU adds to the patience, up to this, and fades over about so many samples. */
#define MOST_PATIENCE (100 * LF_MILLISECOND)
enum { FADING = 32 };

/* How long the full rate lasts after a sleeper is found in a new place, and after brief work. */
#define AFTER_NEWS (2 * LF_SECOND)
#define AFTER_WORK (250 * LF_MILLISECOND)

/* Intervals between calm looks. An event loop needs more, to time a step that blocks it. */
enum { CALM_STRETCH = 5, LOOP_STRETCH = 2 };

/* A little longer than batches are ever apart: each wakes the thread anyway. */
#define LONGEST_DOZE (1400 * LF_MILLISECOND)

/* A batch may take a ninth of the budget, and the next may be four times as long. */
enum { BUDGET_PER_SMALL_BATCH = 128 };

static void stir(lf_sampler_state *watch, lf_time until) {
    watch->calm.from = lf_time_max(watch->calm.from, until);
}

void lf_tickless_policy_start(lf_sampler_state *watch) {
    stir(watch, lf_clock_now() + AFTER_NEWS);
}

static bool is_runner(const lf_sampled_thread *thread, lf_time now) {
    return thread->timer != LF_NO_TIMER && thread->row.state == LF_STATE_RUNNING &&
           now >= thread->run.steady_from &&
           now - thread->run.sampled < LEAST_AWAKE + thread->period;
}

/* How long a runner's samples may be apart before a look asks why. On a crowded machine it is often
 * just waiting for a CPU, which the kernel counts for us. */
static lf_time patience_with(const lf_sampler_state *watch, const lf_sampled_thread *thread) {
    lf_time usual = lf_cpu_timer_patience(watch, thread);
    lf_time earned = (thread->run.sampled - thread->run.awake_from) / AWAKE_PER_SLEEP;
    lf_time wanted = lf_time_min(usual + 2 * thread->run.held_up, MOST_PATIENCE);
    return lf_time_max(usual, lf_time_min(wanted, earned));
}

/* No look has seen these waits for a CPU, so they would go to the looks of some other stretch. */
static void book_hold_ups(lf_sampler_state *watch, lf_sampled_thread *thread,
                          const lf_event *sample, lf_record_activity activity) {
    lf_account *account = &thread->account;
    lf_time unseen = sample->time - account->pooled_until;
    lf_time held_up = unseen - (sample->cpu_ns - account->cpu_ns) / 1000;
    if (account->rest == LF_AWAKE && thread->run.awake_from <= account->pooled_until &&
        unseen > watch->ledger.look_interval * 3 / 2 && held_up > watch->tick) {
        lf_ledger_advance(&watch->ledger, account, sample->time, sample->cpu_ns);
        account->queued -= lf_ledger_credit(&watch->ledger, account, activity, held_up);
    }
}

void lf_tickless_policy_on_sample(lf_sampler_state *watch, lf_sampled_thread *thread,
                                  const lf_event *sample, lf_record_activity activity) {
    lf_time now = sample->time;
    lf_time away = now - thread->run.sampled - (sample->cpu_ns - thread->run.cpu_ns) / 1000;
    uint32_t sleeps = sample->sleeps - thread->run.sleeps;
    lf_time steady_from = thread->run.steady_from;
    bool was_long = sleeps == 1 && away > 2 * patience_with(watch, thread);
    uint64_t step = sample->result == LF_STACK_READ ? sample->stack.step : thread->run.step;
    if (!thread->run.sampled || was_long || step != thread->run.step) {
        steady_from = lf_time_max(steady_from, now + LEAST_AWAKE);
    }
    if (sleeps && !was_long && thread->run.sampled) {
        steady_from = lf_time_max(steady_from, now - MOST_CREDIT) +
                      lf_time_clamp(away, 0, MOST_AWAKE) * AWAKE_PER_SLEEP;
    }
    thread->run.steady_from = lf_time_min(steady_from, now + MOST_AWAKE);
    if (sleeps || !thread->run.sampled) {
        thread->run.awake_from = now;
        thread->run.held_up = 0;
    } else {
        thread->run.held_up = lf_time_max(thread->run.held_up - thread->run.held_up / FADING,
                                          lf_time_min(away, MOST_PATIENCE));
        book_hold_ups(watch, thread, sample, activity);
    }
    thread->run.sampled = now;
    thread->run.cpu_ns = sample->cpu_ns;
    thread->run.sleeps = sample->sleeps;
    thread->run.step = step;
    if (!is_runner(thread, now)) {
        stir(watch, now + AFTER_WORK);
    }
}

void lf_tickless_policy_on_sleeper(lf_sampler_state *watch, lf_sampled_thread *thread,
                                   const lf_thread_sample *seen) {
    const lf_stack *stack = &seen->stack;
    uint64_t place = seen->state;
    for (size_t i = 0; i < stack->depth; i++) {
        place = lf_hash_word(place, (uint64_t)stack->frames[i].line);
    }
    if (place != thread->place) {
        thread->place = place;
        /* A loop's calm looks are frequent anyway. */
        stir(watch, seen->time + (thread->tasks.loop ? AFTER_WORK : AFTER_NEWS));
    }
}

static bool has_tasks(const lf_sampler_state *watch) {
    return lf_tasks_exist(watch->tasks);
}

static bool is_asleep(const lf_sampled_thread *thread) {
    return thread->still_ns >= 0 && thread->row.state != LF_STATE_GIL_WAIT;
}

bool lf_tickless_policy_plan(const lf_sampler_state *watch, lf_time looked, lf_time next_look,
                             lf_tickless_plan *plan) {
    if (!watch->timers || lf_stalls_need_polls(watch->stalls) || lf_py_thread_owed_a_signal()) {
        return false;
    }
    const lf_thread_table *thread_table = &watch->thread_table;
    lf_time now = lf_clock_now();
    bool are_resting = true;
    bool holder_runs = false;
    bool has_loop = has_tasks(watch);
    plan->runner_count = 0;
    for (size_t i = 0; i < thread_table->active; i++) {
        const lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        if (is_asleep(thread)) {
            are_resting = are_resting && thread->account.rest != LF_AWAKE && thread->python.state;
            has_loop = has_loop || thread->tasks.loop;
        } else if (is_runner(thread, now) && plan->runner_count < LF_MAX_RUNNERS) {
            lf_time patience = patience_with(watch, thread);
            lf_time due = thread->run.sampled + patience;
            plan->runners[plan->runner_count++] =
                (lf_runner){thread->tid, thread->run.step, patience,
                            due > looked ? due : lf_time_max(next_look, now)};
            holder_runs = holder_runs || thread->python.state == watch->idle.turns.last_holder;
        } else {
            return false;
        }
    }
    bool is_vouched = holder_runs && are_resting && watch->idle.is_vouched;
    bool only_runners = plan->runner_count && plan->runner_count == thread_table->count;
    plan->turns = is_vouched ? watch->idle.turns.stamp : 0;
    if ((is_vouched || only_runners) && !has_tasks(watch)) {
        plan->limit = now + lf_time_max(LONGEST_DOZE, watch->period);
        plan->is_calm = false;
        return true;
    }
    plan->turns = 0;
    plan->limit = looked + (next_look - looked) * (has_loop ? LOOP_STRETCH : CALM_STRETCH);
    plan->limit = lf_time_max(plan->limit, now);
    plan->is_calm = true;
    return looked >= watch->calm.from;
}

bool lf_tickless_policy_spares_batches(const lf_sampler_state *watch, lf_bytes batch) {
    /* Only a batch empties the operations' board, and finds new threads that have no Python. */
    return batch.size < watch->budget->limit / BUDGET_PER_SMALL_BATCH && !lf_py_has_labels() &&
           !watch->takes_native && !lf_stalls_need_polls(watch->stalls) &&
           !lf_deadlocks_have_backlog(watch->deadlocks);
}

void lf_tickless_policy_wake(lf_sampler_state *watch, const lf_tickless_plan *plan,
                             lf_tickless_outcome outcome) {
    watch->calm.is_stretched = plan->is_calm;
    if (outcome.expects_work) {
        stir(watch, lf_clock_now() + AFTER_NEWS);
    }
    if (plan->is_calm || !outcome.confirmed) {
        return;
    }
    watch->idle.quiet_until = lf_time_max(watch->idle.quiet_until, outcome.confirmed);
    lf_tasks_skip_to(watch->tasks, outcome.confirmed);
    for (size_t i = 0; i < watch->thread_table.active; i++) {
        lf_account *account = &lf_thread_table_at(&watch->thread_table, i)->account;
        if (account->rest != LF_AWAKE && account->confirmed < outcome.confirmed) {
            lf_ledger_unmoved(&watch->ledger, account, outcome.confirmed);
        }
    }
}
