#include "profiler.h"

#include <stdio.h>
#include <unistd.h>

#define SAMPLING_TICK (250 * LF_MILLISECOND)
#define STOPPED_TICK LF_SECOND

/* Enough for a full table of connections. */
enum { MAX_CLIENT_MEMORY = 3 << 20 };

static void divide_memory(lf_profiler *profiler) {
    const lf_server_settings *settings = &profiler->config.settings;
    size_t taken = settings->sampler_memory + profiler->written_off;
    size_t ours = settings->memory_limit > taken ? settings->memory_limit - taken : 0;
    size_t serving = ours / 3;
    size_t clients = serving / 5 * 2 < MAX_CLIENT_MEMORY ? serving / 5 * 2 : MAX_CLIENT_MEMORY;
    profiler->store_budget.limit = ours - serving;
    profiler->answer_budget.limit = serving - clients;
    profiler->client_budget.limit = clients;
}

void lf_profiler_write_off(lf_profiler *profiler, size_t size) {
    lf_budget_give(&profiler->client_budget, size);
    profiler->written_off += size;
    divide_memory(profiler);
}

lf_status lf_profiler_init(lf_profiler *profiler, const lf_server_config *config) {
    *profiler = (lf_profiler){.config = *config};
    divide_memory(profiler);
    profiler->store = lf_store_new(&profiler->store_budget);
    if (!profiler->store) {
        return LF_NO_MEMORY;
    }
    lf_store_set_blocked_after(profiler->store, config->settings.blocked_after);
    return LF_OK;
}

void lf_profiler_destroy(lf_profiler *profiler) {
    lf_profiler_stop(profiler);
    lf_store_free(profiler->store);
}

lf_wanted lf_wanted_for(lf_mode mode) {
    bool has_tasks = mode == LF_MODE_TASKS || mode == LF_MODE_NESTED_TASKS || mode == LF_MODE_ALL;
    return (lf_wanted){.tasks = has_tasks ? LF_TASKS_NOW : LF_TASKS_AS_THEY_ARE};
}

void lf_profiler_collect(lf_profiler *profiler, lf_wanted wanted) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    /* The store counts what it cannot take, and there is nobody else to tell. */
    lf_store_ingest(profiler->store, sampler->collect(sampler->context, wanted));
}

lf_profile *lf_profiler_list_tasks(lf_profiler *profiler, const lf_task_query *query) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    lf_bytes batch = sampler->collect(
        sampler->context, (lf_wanted){.listing = query, .threads = true, .tasks = LF_TASKS_NOW});
    lf_profile *tasks = NULL;
    /* A batch lacks the listing only if the sampler had no room for it. */
    lf_status outcome =
        lf_store_ingest_listing(profiler->store, batch, (lf_page){query->offset, query->limit},
                                &profiler->answer_budget, &tasks);
    return outcome == LF_OK ? tasks : NULL;
}

lf_profile *lf_profiler_list_threads(lf_profiler *profiler, bool native) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    lf_bytes batch =
        sampler->collect(sampler->context, (lf_wanted){.threads = true, .dump = native});
    lf_profile *threads = NULL;
    lf_status outcome =
        lf_store_ingest_dump(profiler->store, batch, &profiler->answer_budget, &threads);
    return outcome == LF_OK ? threads : NULL;
}

/* Collects, and lets the streams know. */
static void tick_for(lf_profiler *profiler, lf_wanted wanted) {
    profiler->ticked_at = lf_clock_now();
    lf_profiler_collect(profiler, wanted);
    profiler->edition++;
}

static bool is_only_watched(const lf_profiler *profiler) {
    return profiler->watchers && !profiler->sampling;
}

static void tick(lf_profiler *profiler) {
    lf_wanted wanted = profiler->watchers ? LF_WANTED_BY_STREAMS : LF_WANTED_NOTHING;
    wanted.threads = is_only_watched(profiler);
    tick_for(profiler, wanted);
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
        tick(profiler);
        lf_store_note_stop(profiler->store);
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
    tick_for(profiler, (lf_wanted){.threads = is_only_watched(profiler), .tasks = LF_TASKS_NOW});
    lf_store_reset(profiler->store);
}

const lf_process_row *lf_profiler_processes(lf_profiler *profiler, size_t *count) {
    lf_process_row *self = &profiler->self;
    *self = (lf_process_row){
        .pid = (uint32_t)getpid(),
        .parent = (uint32_t)getppid(),
        .alive = true,
        .owner = true,
        .started = self->started ? self->started : lf_clock_now(),
        .cpu = lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID) / 1000,
    };
    (void)snprintf(self->command, sizeof self->command, "%s", profiler->config.command);
    *count = 1;
    return self;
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
        .pid = (uint32_t)getpid(),
        .python = config->python,
        .command = config->command,
        .counters = lf_store_counters(profiler->store),
        .memory_limit_bytes = config->settings.memory_limit,
    };
    config->sampler.report(config->sampler.context, &status.sampler);
    if (!status.sampling) {
        status.sampler.achieved_hz = 0;
    }
    status.memory_bytes = status.sampler.memory_bytes + profiler->store_budget.used +
                          profiler->answer_budget.used + profiler->client_budget.used +
                          profiler->written_off;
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
    if (profiler->sampling) {
        return profiler->ticked_at + SAMPLING_TICK;
    }
    return profiler->watchers ? profiler->ticked_at + STOPPED_TICK : LF_NEVER;
}

void lf_profiler_watch(const lf_profiler *profiler, lf_watch *watch) {
    lf_watch_until(watch, next_tick(profiler));
    if (profiler->sampling) {
        lf_watch_until(watch, wanted_until(profiler));
    }
}

void lf_profiler_turn(lf_profiler *profiler) {
    stop_if_unwanted(profiler);
    if (lf_clock_now() >= next_tick(profiler)) {
        tick(profiler);
    }
}
