#include "profiler/profiler.h"

#include "analysis/findings/install_rules.h"
#include "base/fork_gate.h"
#include "profiler/silent_children.h"

#include <stdio.h>
#include <unistd.h>

#define BATCH_INTERVAL (250 * LF_MILLISECOND)

/* Enough for a full table of connections. */
enum { MAX_CLIENT_MEMORY = 3 << 20 };

enum { MAX_OPERATIONS_MEMORY = 4 << 20 };

static void divide_memory(lf_profiler *profiler) {
    const lf_options *settings = &profiler->config.settings;
    size_t taken = settings->sampler_memory + profiler->written_off;
    size_t ours = settings->profiler_memory > taken ? settings->profiler_memory - taken : 0;
    size_t serving = ours / 3;
    size_t clients = serving / 5 * 2 < MAX_CLIENT_MEMORY ? serving / 5 * 2 : MAX_CLIENT_MEMORY;
    size_t kept = ours - serving;
    size_t operations = kept / 8 < MAX_OPERATIONS_MEMORY ? kept / 8 : MAX_OPERATIONS_MEMORY;
    profiler->store_budget.limit = kept - operations;
    profiler->operations_budget.limit = operations;
    profiler->answer_budget.limit = serving - clients;
    profiler->client_budget.limit = clients;
}

void lf_profiler_write_off(lf_profiler *profiler, size_t size) {
    lf_budget_give(&profiler->client_budget, size);
    profiler->written_off += size;
    divide_memory(profiler);
}

static void list_self(lf_profiler *profiler) {
    lf_process_table_put(&profiler->processes, &profiler->self);
}

lf_status lf_profiler_init(lf_profiler *profiler, const lf_server_config *config) {
    *profiler = (lf_profiler){
        .config = *config,
        .store_budget.is_private = true,
        .self = {(uint32_t)getpid(), (uint32_t)getppid(), .alive = true, .owner = true,
                 .started = lf_clock_now()},
    };
    (void)snprintf(profiler->self.command, sizeof profiler->self.command, "%s", config->command);
    lf_own_identity_set(&profiler->own_identity, &(lf_identity_options){0}, config->command,
                        profiler->self.started + lf_clock_skew());
    divide_memory(profiler);
    lf_process_table_init(&profiler->processes, &profiler->answer_budget);
    list_self(profiler);
    profiler->store = lf_store_new(&profiler->store_budget);
    profiler->operations = lf_operations_new(&profiler->operations_budget);
    if (!profiler->store || !profiler->operations) {
        lf_profiler_destroy(profiler);
        return LF_NO_MEMORY;
    }
    lf_rules_attach(profiler->store, config->roots);
    lf_rules_attach_operations(profiler->store, profiler->operations);
    lf_store_set_clock(profiler->store, lf_clock_now);
    lf_operations_set_clock(profiler->operations, lf_clock_now);
    lf_store_set_blocked_after(profiler->store, config->settings.blocked_after);
    lf_rules_set_slow_after_given(profiler->store, config->settings.slow_after_is_given);
    lf_store_pause(profiler->store);
    return LF_OK;
}

void lf_profiler_destroy(lf_profiler *profiler) {
    lf_profiler_stop(profiler);
    lf_process_table_release(&profiler->processes);
    lf_operations_free(profiler->operations);
    lf_store_free(profiler->store);
}

lf_wanted lf_wanted_for(lf_mode mode) {
    bool has_tasks = mode == LF_MODE_ALL || lf_mode_table[mode].source == LF_SOURCE_TASKS;
    return (lf_wanted){.tasks = has_tasks ? LF_TASKS_NOW : LF_TASKS_AS_THEY_ARE};
}

lf_time lf_next_batch_at(lf_time last, bool sampling, bool is_watched, bool is_quiet) {
    if (!sampling) {
        return is_watched ? last + LF_SECOND : LF_NEVER;
    }
    /* Every reply collects first, so rarer batches lose nothing. Each second needs its gauges, and
     * on the whole second the owner wakes once for all of its workers. */
    lf_time next_second = (last / LF_SECOND + 1) * LF_SECOND;
    return lf_time_max(last + BATCH_INTERVAL, is_quiet && !is_watched ? next_second : 0);
}

lf_wanted lf_wanted_unasked(bool sampling, bool is_watched) {
    lf_wanted wanted = is_watched ? LF_WANTED_BY_STREAMS : LF_WANTED_NOTHING;
    wanted.threads = is_watched && !sampling;
    return wanted;
}

static lf_wanted usually_wanted(const lf_profiler *profiler) {
    return lf_wanted_unasked(profiler->sampling, profiler->watchers);
}

void lf_profiler_take(lf_profiler *profiler, lf_bytes batch) {
    if (!batch.size) {
        return;
    }
    bool were_allowed = lf_allow_forks(true);
    /* The store counts what it cannot take, and there is nobody else to tell. */
    lf_store_ingest(profiler->store, batch);
    lf_operations_ingest(profiler->operations, batch);
    lf_process_table_ingest(&profiler->processes, batch);
    if (profiler->is_stopped_in_store) {
        lf_store_pause(profiler->store);
    }
    lf_allow_forks(were_allowed);
}

void lf_profiler_end_process(lf_profiler *profiler, uint32_t pid) {
    lf_store_end_process(profiler->store, pid);
    lf_operations_end_process(profiler->operations, pid);
}

lf_bytes lf_profiler_own_batch(lf_profiler *profiler, lf_wanted wanted) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    wanted.afresh = profiler->afresh;
    profiler->afresh = false;
    return sampler->collect(sampler->context, wanted);
}

void lf_profiler_collect_own(lf_profiler *profiler, lf_wanted wanted) {
    lf_profiler_take(profiler, lf_profiler_own_batch(profiler, wanted));
}

lf_status lf_profiler_replay(lf_profiler *profiler, lf_batch_taker *take, void *context) {
    lf_budget *budget = &profiler->answer_budget;
    size_t size = budget->limit / 8; /* large, since each batch defines its stacks anew */
    lf_profiler_make_room(profiler);
    lf_profiler_end_process(profiler, profiler->self.pid); /* so that its findings go too */
    profiler->afresh = true;
    lf_status status = lf_operations_replay(profiler->operations, size, budget, take, context);
    return status ? status : lf_store_replay(profiler->store, size, budget, take, context);
}

/* Collects, and lets the streams know. The workers send their batches unasked. */
static void publish(lf_profiler *profiler, lf_wanted wanted) {
    lf_profiler_collect_own(profiler, wanted);
    profiler->published_at = lf_clock_now();
    const lf_array *rows = &profiler->processes.rows;
    lf_rules_examine_processes(profiler->store, rows->items, profiler->sampling ? rows->count : 0,
                               profiler->published_at);
    profiler->generation++;
    profiler->is_quiet = false;
}

/* A batch is collected first, so that none mixes two rates. The caller collects the next. */
static bool sample_at(lf_profiler *profiler, lf_sampling sampling, lf_problem *problem) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    lf_options *settings = &profiler->config.settings;
    if (!profiler->sampling || !lf_sampling_equals(sampling, lf_options_sampling(settings))) {
        lf_profiler_collect_own(profiler, LF_WANTED_NOTHING);
        const char *refusal = sampler->start(sampler->context, sampling);
        if (refusal) {
            return lf_problem_set(problem, 503, "cannot_sample", "%s", refusal);
        }
        lf_options_set_sampling(settings, sampling);
        profiler->resumed_at = profiler->sampling ? profiler->resumed_at : lf_clock_now();
        profiler->sampling = true;
        profiler->is_stopped_in_store = false;
        lf_store_resume(profiler->store, lf_clock_now());
    }
    return true;
}

/* When the last reason to sample runs out: LF_NEVER, or 0 if there is none. */
static lf_time wanted_until(const lf_profiler *profiler) {
    lf_time until = profiler->started ? profiler->started_until : 0;
    for (const lf_wait *wait = profiler->waits; wait < profiler->waits + LF_MAX_WAITS; wait++) {
        if (wait->keeps_sampling && wait->until > until) {
            until = wait->until;
        }
    }
    return until;
}

static void stop_if_unwanted(lf_profiler *profiler) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    if (profiler->sampling && wanted_until(profiler) <= lf_clock_now()) {
        lf_profiler_collect_own(profiler, LF_WANTED_NOTHING);
        sampler->stop(sampler->context);
        profiler->sampling = false;
        profiler->started = false;
        profiler->is_stopped_in_store = true;
        profiler->stopped_at = lf_clock_now();
        publish(profiler, usually_wanted(profiler));
    }
}

void lf_profiler_configure(lf_profiler *profiler, lf_options settings) {
    lf_problem ignored = {0};
    if (profiler->sampling && !sample_at(profiler, lf_options_sampling(&settings), &ignored)) {
        lf_options_set_sampling(&settings, lf_options_sampling(&profiler->config.settings));
    }
    profiler->config.settings = settings;
    profiler->published_at = 0;
    divide_memory(profiler);
    lf_store_set_blocked_after(profiler->store, settings.blocked_after);
    lf_rules_set_slow_after_given(profiler->store, settings.slow_after_is_given);
    lf_store_ingest(profiler->store, lf_bytes_of("")); /* has the store obey its new limit */
}

bool lf_profiler_start(lf_profiler *profiler, lf_sampling sampling, lf_time duration,
                       lf_problem *problem) {
    if (!sample_at(profiler, sampling, problem)) {
        return false;
    }
    publish(profiler, LF_WANTED_NOTHING);
    profiler->started = true;
    profiler->started_until = duration == LF_NEVER ? LF_NEVER : lf_clock_now() + duration;
    return true;
}

void lf_profiler_stop(lf_profiler *profiler) {
    profiler->started = false;
    for (size_t i = 0; i < LF_MAX_WAITS; i++) {
        profiler->waits[i].keeps_sampling = false;
    }
    stop_if_unwanted(profiler);
}

void lf_profiler_detach(lf_profiler *profiler, lf_time delay) {
    if (!profiler->is_detaching && profiler->config.detach) {
        profiler->is_detaching = true;
        profiler->detach_at = lf_clock_now() + delay;
    }
}

void lf_profiler_reset(lf_profiler *profiler) {
    publish(profiler, usually_wanted(profiler));
    lf_store_reset(profiler->store);
    profiler->pushes = profiler->pushes_lost = 0;
    lf_operations_reset(profiler->operations);
    lf_process_table_forget_ended(&profiler->processes);
}

lf_desired_state lf_profiler_desired_state(const lf_profiler *profiler) {
    return (lf_desired_state){
        .until = profiler->started ? profiler->started_until : 0,
        .hz = profiler->config.settings.hz,
        .sampling = profiler->sampling,
        .native = profiler->config.settings.native,
        .heap = profiler->config.settings.heap,
        .is_watched = profiler->watchers > 0,
    };
}

void lf_profiler_take_over(lf_profiler *profiler, lf_desired_state desired) {
    if (desired.hz) {
        lf_options_set_sampling(&profiler->config.settings, lf_desired_sampling(&desired));
    }
    profiler->sampling = profiler->started = desired.sampling;
    profiler->started_until = desired.until;
    profiler->is_stopped_in_store = !desired.sampling;
    if (desired.sampling) {
        lf_store_resume(profiler->store, 0);
    }
    profiler->afresh = true;
    list_self(profiler);
}

const lf_process_row *lf_profiler_processes(lf_profiler *profiler, size_t *count) {
    if (profiler->hub) {
        lf_process_table_search(&profiler->processes);
    }
    lf_process_table_read_clocks(&profiler->processes);
    lf_process_table_read_memory(&profiler->processes);
    *count = profiler->processes.rows.count;
    return profiler->processes.rows.items;
}

static unsigned kernel_hz(void) {
    struct timespec tick;
    bool is_known = !clock_getres(CLOCK_MONOTONIC_COARSE, &tick) && tick.tv_nsec > 0;
    return is_known ? (unsigned)((1000000000 + tick.tv_nsec / 2) / tick.tv_nsec) : 0;
}

lf_server_status lf_profiler_status(lf_profiler *profiler) {
    const lf_server_config *config = &profiler->config;
    lf_time until = wanted_until(profiler);
    lf_server_status status = {
        .sampling = profiler->sampling,
        .hz = config->settings.hz,
        .native = config->settings.native,
        .heap = config->settings.heap,
        .integrations = config->settings.integrations,
        .stops_at = profiler->sampling && until != LF_NEVER ? until : 0,
        .stopped_at = profiler->sampling ? 0 : profiler->stopped_at,
        .blocked_after = lf_store_blocked_after(profiler->store),
        .slow_after = config->settings.slow_after,
        .tick_hz = kernel_hz(),
        .origins = {.roots = config->roots},
        .pid = (uint32_t)getpid(),
        .python = config->python,
        .command = config->command,
        .identity = profiler->own_identity.identity,
        .counters = lf_store_counters(profiler->store),
        .memory_limit_bytes = config->settings.profiler_memory,
    };
    config->sampler.report(config->sampler.context, &status.sampler);
    status.sampler.cpu_share += profiler->hub ? profiler->workers->cpu_share(profiler->hub) : 0;
    if (!status.sampling) {
        status.sampler.achieved_hz = 0;
    }
    status.counters.lost[LF_LOSS_MEMORY_LIMIT] += lf_operations_lost(profiler->operations);
    status.counters.is_pushing = profiler->is_pushing;
    status.counters.pushes = profiler->pushes;
    status.counters.pushes_lost = profiler->pushes_lost;
    status.push_note = *profiler->push_note ? profiler->push_note : NULL;
    status.memory_bytes = status.sampler.memory_bytes + profiler->store_budget.used +
                          profiler->operations_budget.used + profiler->answer_budget.used +
                          profiler->client_budget.used + profiler->written_off;
    return status;
}

bool lf_profiler_is_short_of_memory(const lf_profiler *profiler) {
    size_t limit = profiler->answer_budget.limit;
    size_t used = profiler->answer_budget.used;
    /* An answer gets half of what is free, and can be about as large as the store. */
    return used > limit / 4 ||
           (used > limit / 32 && used + 3 * profiler->store_budget.used > limit);
}

lf_time lf_profiler_make_room(lf_profiler *profiler) {
    return profiler->evict_stalled && lf_profiler_is_short_of_memory(profiler)
               ? profiler->evict_stalled(profiler->clients)
               : 0;
}

lf_wait *lf_profiler_begin_wait(lf_profiler *profiler, lf_problem *problem) {
    lf_wait *wait = profiler->waits;
    while (wait->is_used) {
        if (++wait == profiler->waits + LF_MAX_WAITS) {
            lf_problem_set(problem, 429, "too_many_requests",
                           "%d requests with seconds are already waiting: try again later",
                           LF_MAX_WAITS);
            return NULL;
        }
    }
    const lf_options *settings = &profiler->config.settings;
    if (!sample_at(profiler, lf_options_sampling(settings), problem)) {
        return NULL;
    }
    *wait = (lf_wait){.is_used = true, .keeps_sampling = true, .until = LF_NEVER};
    return wait;
}

bool lf_profiler_begin_recording(lf_profiler *profiler, lf_wait *wait, const lf_query *query,
                                 lf_time duration) {
    wait->recording = lf_recording_new(profiler->store, query, duration, &profiler->answer_budget);
    wait->until = lf_time_min(wait->until, lf_clock_now() + duration);
    return wait->recording;
}

void lf_profiler_end_wait(lf_profiler *profiler, lf_wait *wait) {
    lf_recording_free(wait->recording);
    *wait = (lf_wait){0};
    stop_if_unwanted(profiler);
}

void lf_profiler_cut_waits(lf_profiler *profiler) {
    for (size_t i = 0; i < LF_MAX_WAITS; i++) {
        profiler->waits[i].until = 0;
    }
}

static lf_time next_publication(const lf_profiler *profiler) {
    return lf_next_batch_at(profiler->published_at, profiler->sampling, profiler->watchers,
                            profiler->is_quiet);
}

void lf_profiler_watch(const lf_profiler *profiler, lf_poll_set *poll_set) {
    lf_poll_set_until(poll_set, next_publication(profiler));
    if (profiler->detach_at) {
        lf_poll_set_until(poll_set, profiler->detach_at);
    }
    if (profiler->sampling) {
        lf_poll_set_until(poll_set, wanted_until(profiler));
    }
}

void lf_profiler_turn(lf_profiler *profiler) {
    if (profiler->detach_at && lf_clock_now() >= profiler->detach_at) {
        profiler->detach_at = profiler->config.detach() ? 0 : lf_clock_now() + BATCH_INTERVAL;
    }
    stop_if_unwanted(profiler);
    if (lf_clock_now() >= next_publication(profiler)) {
        publish(profiler, usually_wanted(profiler));
        const lf_sampler_ops *sampler = &profiler->config.sampler;
        profiler->is_quiet = sampler->is_quiet && sampler->is_quiet(sampler->context);
    }
}
