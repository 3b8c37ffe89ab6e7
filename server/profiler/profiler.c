#include "profiler/profiler.h"

#include "analysis/findings/attach.h"
#include "cluster/silent_children.h"

#include <stdio.h>
#include <unistd.h>

#define SAMPLING_TICK (250 * LF_MILLISECOND)
#define STOPPED_TICK LF_SECOND

/* Enough for a full table of connections. */
enum { MAX_CLIENT_MEMORY = 3 << 20 };

enum { MAX_OPERATIONS_MEMORY = 4 << 20 };

static void divide_memory(lf_profiler *profiler) {
    const lf_server_settings *settings = &profiler->config.settings;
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
    lf_store_set_clock(profiler->store, lf_clock_now);
    lf_store_set_blocked_after(profiler->store, config->settings.blocked_after);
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

lf_time lf_tick_interval(bool sampling, bool is_watched) {
    return sampling ? SAMPLING_TICK : is_watched ? STOPPED_TICK : LF_NEVER;
}

lf_wanted lf_tick_wanted(bool sampling, bool is_watched) {
    lf_wanted wanted = is_watched ? LF_WANTED_BY_STREAMS : LF_WANTED_NOTHING;
    wanted.threads = is_watched && !sampling;
    return wanted;
}

static lf_wanted usually_wanted(const lf_profiler *profiler) {
    return lf_tick_wanted(profiler->sampling, profiler->watchers);
}

/* Lets the streams know of a collection. */
static void publish(lf_profiler *profiler) {
    profiler->ticked_at = lf_clock_now();
    profiler->edition++;
    profiler->is_quiet = false;
}

static void tick_for(lf_profiler *profiler, lf_wanted wanted) {
    lf_profiler_collect(profiler, wanted);
    publish(profiler);
}

/* The batch before a change closes the old state of things, and the one after opens the new. */
static bool sample_at(lf_profiler *profiler, unsigned hz, bool native, lf_wanted after,
                      lf_problem *problem) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    lf_server_settings *settings = &profiler->config.settings;
    if (!profiler->sampling || hz != settings->hz || native != settings->native) {
        lf_profiler_collect(profiler, LF_WANTED_NOTHING);
        const char *refusal = sampler->start(sampler->context, hz, native);
        if (refusal) {
            return lf_problem_set(problem, 503, "cannot_sample", "%s", refusal);
        }
        settings->hz = hz;
        settings->native = native;
        profiler->sampling = true;
        profiler->is_stop_noted = false;
    }
    tick_for(profiler, after);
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
        lf_profiler_collect(profiler, LF_WANTED_NOTHING);
        sampler->stop(sampler->context);
        profiler->sampling = false;
        profiler->started = false;
        tick_for(profiler, usually_wanted(profiler));
        lf_store_note_stop(profiler->store);
        profiler->is_stop_noted = true;
    }
}

void lf_profiler_configure(lf_profiler *profiler, lf_server_settings settings) {
    lf_problem ignored = {0};
    if (profiler->sampling &&
        !sample_at(profiler, settings.hz, settings.native, LF_WANTED_NOTHING, &ignored)) {
        settings.hz = profiler->config.settings.hz;
        settings.native = profiler->config.settings.native;
    }
    profiler->config.settings = settings;
    divide_memory(profiler);
    lf_store_set_blocked_after(profiler->store, settings.blocked_after);
    lf_store_ingest(profiler->store, lf_bytes_of(""));
}

bool lf_profiler_start(lf_profiler *profiler, unsigned hz, bool native, lf_time duration,
                       lf_problem *problem) {
    if (!sample_at(profiler, hz, native, LF_WANTED_NOTHING, problem)) {
        return false;
    }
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

void lf_profiler_reset(lf_profiler *profiler) {
    /* Task time that the sampler still held back would otherwise outlive the reset. */
    lf_wanted wanted = usually_wanted(profiler);
    wanted.tasks = LF_TASKS_NOW;
    tick_for(profiler, wanted);
    lf_store_reset(profiler->store);
    lf_operations_reset(profiler->operations);
    lf_process_table_forget_ended(&profiler->processes);
}

lf_orders lf_profiler_orders(const lf_profiler *profiler) {
    return (lf_orders){
        .until = profiler->started ? profiler->started_until : 0,
        .hz = profiler->config.settings.hz,
        .sampling = profiler->sampling,
        .native = profiler->config.settings.native,
        .is_watched = profiler->watchers > 0,
    };
}

void lf_profiler_take_over(lf_profiler *profiler, lf_orders orders) {
    if (orders.hz) {
        profiler->config.settings.hz = orders.hz;
        profiler->config.settings.native = orders.native;
    }
    profiler->sampling = profiler->started = orders.sampling;
    profiler->started_until = orders.until;
    profiler->is_stop_noted = !orders.sampling;
    profiler->afresh = true;
    list_self(profiler);
}

static void take_workers_batch(void *context, lf_bytes batch) {
    lf_profiler *profiler = context;
    lf_profiler_take(profiler, batch);
    if (profiler->is_stop_noted) {
        lf_store_note_stop(profiler->store);
    }
}

static void end_process(void *context, uint32_t pid) {
    lf_profiler *profiler = context;
    lf_store_end_process(profiler->store, pid);
    lf_operations_end_process(profiler->operations, pid);
}

bool lf_profiler_open_hub(lf_profiler *profiler, const lf_ticket *ticket,
                          struct lf_call_queue *calls, const atomic_bool *pausing) {
    profiler->hub =
        lf_hub_new(&(lf_hub_config){ticket, &profiler->answer_budget, &profiler->processes, pausing,
                                    calls, profiler, take_workers_batch, end_process});
    return profiler->hub;
}

void lf_profiler_close_hub(lf_profiler *profiler) {
    lf_hub_free(profiler->hub);
    profiler->hub = NULL;
}

const lf_process_row *lf_profiler_processes(lf_profiler *profiler, size_t *count) {
    if (profiler->hub) {
        lf_hub_count(profiler->hub);
        lf_process_table_search(&profiler->processes);
    }
    lf_process_table_read_clocks(&profiler->processes);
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
        .stops_at = profiler->sampling && until != LF_NEVER ? until : 0,
        .blocked_after = lf_store_blocked_after(profiler->store),
        .slow_after =
            config->settings.slow_after ? config->settings.slow_after : LF_DEFAULT_SLOW_AFTER,
        .tick_hz = kernel_hz(),
        .origins = {.roots = config->roots},
        .pid = (uint32_t)getpid(),
        .python = config->python,
        .command = config->command,
        .counters = lf_store_counters(profiler->store),
        .memory_limit_bytes = config->settings.profiler_memory,
    };
    config->sampler.report(config->sampler.context, &status.sampler);
    status.sampler.cpu_share += profiler->hub ? lf_hub_cpu_share(profiler->hub) : 0;
    if (!status.sampling) {
        status.sampler.achieved_hz = 0;
    }
    status.counters.lost[LF_LOSS_MEMORY_LIMIT] += lf_operations_lost(profiler->operations);
    status.memory_bytes = status.sampler.memory_bytes + profiler->store_budget.used +
                          profiler->operations_budget.used + profiler->answer_budget.used +
                          profiler->client_budget.used + profiler->written_off;
    return status;
}

bool lf_profiler_is_short_of_memory(const lf_profiler *profiler) {
    return profiler->answer_budget.used > profiler->answer_budget.limit / 2;
}

lf_wait *lf_profiler_begin_wait(lf_profiler *profiler, const lf_query *query, lf_time duration,
                                lf_problem *problem) {
    lf_wait *wait = profiler->waits;
    while (wait->recording) {
        if (++wait == profiler->waits + LF_MAX_WAITS) {
            lf_problem_set(problem, 429, "too_many_requests",
                           "%d requests with seconds are already waiting: try again later",
                           LF_MAX_WAITS);
            return NULL;
        }
    }
    lf_wanted wanted = lf_wanted_for(query->mode);
    const lf_server_settings *settings = &profiler->config.settings;
    if (!sample_at(profiler, settings->hz, settings->native, wanted, problem)) {
        return NULL;
    }
    wait->recording = lf_recording_new(profiler->store, query, duration, &profiler->answer_budget);
    if (!wait->recording) {
        stop_if_unwanted(profiler);
        lf_problem_no_memory(problem);
        return NULL;
    }
    wait->until = lf_clock_now() + duration;
    wait->wanted = wanted;
    wait->keeps_sampling = true;
    return wait;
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

static lf_time next_tick(const lf_profiler *profiler) {
    lf_time interval = lf_tick_interval(profiler->sampling, profiler->watchers);
    if (interval == LF_NEVER) {
        return LF_NEVER;
    }
    /* Every reply collects first, so a rarer tick loses nothing. Each second needs its gauges. */
    lf_time next_second = (profiler->ticked_at / LF_SECOND + 1) * LF_SECOND;
    bool may_wait = profiler->is_quiet && !profiler->watchers;
    return lf_time_max(profiler->ticked_at + interval, may_wait ? next_second : 0);
}

void lf_profiler_watch(const lf_profiler *profiler, lf_poll_set *watch) {
    lf_poll_set_until(watch, next_tick(profiler));
    if (profiler->sampling) {
        lf_poll_set_until(watch, wanted_until(profiler));
    }
}

void lf_profiler_turn(lf_profiler *profiler) {
    stop_if_unwanted(profiler);
    if (lf_clock_now() >= next_tick(profiler)) {
        /* The workers send theirs unasked. */
        lf_profiler_collect_own(profiler, usually_wanted(profiler));
        publish(profiler);
        const lf_sampler_ops *sampler = &profiler->config.sampler;
        profiler->is_quiet = sampler->is_quiet && sampler->is_quiet(sampler->context);
    }
}
