#include "fake_sampler.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { WORKER = 7, SLEEPER = 8, FOREIGN = 9 };
enum { MAIN, WORK, NAP, FIRST_NEW_FUNCTION };
enum { WORKING, NAPPING, FIRST_NEW_STACK };

#define WRITE(fake, kind, body, tail)                                                              \
    lf_record_write(&(fake)->batch, kind, &(body), sizeof(body), lf_bytes_of(tail))

static void write_function(fake_sampler *fake, const char *name, int32_t first_line) {
    char tail[256];
    snprintf(tail, sizeof tail, "%sapp.py", name);
    lf_record_function function = {.first_line = first_line, .name_size = (uint32_t)strlen(name)};
    WRITE(fake, LF_RECORD_FUNCTION, function, tail);
}

static void write_stack(fake_sampler *fake, uint32_t function, int32_t line) {
    lf_record_frame frames[] = {{MAIN, 2}, {function, line}};
    WRITE(fake, LF_RECORD_STACK, frames, "");
}

static void write_new_functions(fake_sampler *fake, lf_record_activity working) {
    unsigned count = atomic_exchange(&fake->new_functions, 0);
    for (unsigned i = 0; i < count; i++) {
        char name[200];
        snprintf(name, sizeof name, "generated_%0150u", fake->functions_made++);
        write_function(fake, name, 30);
        write_stack(fake, FIRST_NEW_FUNCTION + i, 31);
        lf_record_sample sample = {.activity = working, .cpu = 1, .wall = 1};
        sample.activity.stack = FIRST_NEW_STACK + i;
        WRITE(fake, LF_RECORD_SAMPLE, sample, "");
    }
}

/* It filters nothing. A task's name spells out the query. */
static void write_census(fake_sampler *fake, const lf_task_query *listing, lf_time now) {
    uint32_t total = fake->tasks;
    lf_record_census census = {.is_listing = listing != NULL, .total = total};
    WRITE(fake, LF_RECORD_CENSUS, census, "");
    if (total) {
        lf_record_group group = {1, now, NAPPING, .counts[LF_TASK_SUSPENDED] = total};
        WRITE(fake, LF_RECORD_GROUP, group, "");
    }
    for (uint32_t i = 0; listing && i < listing->limit && listing->offset + i < total; i++) {
        char name[128];
        snprintf(name, sizeof name, "%.40s %" PRIu64 " %" PRIu64 " %" PRIu64,
                 listing->name ? listing->name : "any", listing->id, listing->group,
                 listing->awaited_by);
        lf_record_task task = {listing->offset + i + 1, 1, now, NAPPING,
                               .state = LF_TASK_SUSPENDED};
        WRITE(fake, LF_RECORD_TASK, task, name);
    }
}

static void write_tasks(fake_sampler *fake, lf_wanted wanted, lf_time now) {
    if (wanted.tasks == LF_TASKS_NOW && fake->tasks) {
        lf_time time = fake->task_time;
        lf_record_task_time record = {now - time / 2, WORKER, NAPPING, 2 * time, 3 * time, 0, 0};
        WRITE(fake, LF_RECORD_TASK_TIME, record, "");
        fake->task_time = 0;
    }
    if (wanted.tasks != LF_TASKS_AS_THEY_ARE) {
        write_census(fake, NULL, now);
    }
    if (wanted.listing) {
        write_census(fake, wanted.listing, now);
    }
    lf_time length = fake->stall_length;
    if (length && fake->running) {
        fake->stall_start = fake->stall_start ? fake->stall_start : now - length;
        lf_record_stall stall = {fake->stall_start, fake->stall_start + length, WORKER, 1,
                                 .stack = WORKING};
        WRITE(fake, LF_RECORD_STALL, stall, "");
    }
    fake->urgency = wanted.tasks;
    fake->cheap_counts += wanted.tasks == LF_TASKS_IF_CHEAP;
}

static lf_bytes collect(void *context, lf_wanted wanted) {
    bool describe = wanted.threads;
    fake_sampler *fake = context;
    void (*meanwhile)(void) = atomic_exchange(&fake->meanwhile, NULL);
    if (meanwhile) {
        meanwhile();
    }
    lf_record_end end = {.time = lf_clock_now()};
    lf_buffer_rewind(&fake->batch, 0);
    WRITE(fake, LF_RECORD_BEGIN, (lf_record_begin){.pid = (uint32_t)getpid()}, "");
    write_function(fake, "main", 1);
    write_function(fake, "work", 10);
    write_function(fake, "nap", 20);
    write_stack(fake, WORK, 11);
    write_stack(fake, NAP, 21);
    WRITE(fake, LF_RECORD_THREAD, (lf_record_thread){.thread = WORKER}, "worker");
    WRITE(fake, LF_RECORD_THREAD, (lf_record_thread){.thread = SLEEPER}, "sleeper");

    lf_record_activity working = {.time = end.time, .thread = WORKER, .holds_gil = 1};
    lf_record_activity napping = {
        .time = end.time, .thread = SLEEPER, .stack = NAPPING, .state = LF_STATE_SLEEPING};
    bool running = fake->running;
    if (running || describe) {
        WRITE(fake, LF_RECORD_POSITION, working, "");
        WRITE(fake, LF_RECORD_POSITION, napping, "");
    }
    if (wanted.dump) {
        lf_record_activity foreign = {.time = end.time, .thread = FOREIGN, .stack = LF_NO_STACK};
        WRITE(fake, LF_RECORD_THREAD, (lf_record_thread){.thread = FOREIGN}, "foreign");
        WRITE(fake, LF_RECORD_DUMP, foreign, "");
    }
    if (fake->sampled_until) {
        lf_time elapsed = end.time - fake->sampled_until;
        lf_record_sample sample = {.activity = working, .cpu = elapsed, .wall = elapsed};
        WRITE(fake, LF_RECORD_SAMPLE, sample, "");
        end.samples = 1;
        fake->task_time += elapsed;
    }
    if (running && !fake->parked) {
        WRITE(fake, LF_RECORD_PARK, napping, "");
    } else if (!running && fake->parked) {
        lf_record_event wake = {.time = end.time, .thread = SLEEPER};
        WRITE(fake, LF_RECORD_WAKE, wake, "");
    }
    fake->parked = running;
    fake->sampled_until = running ? end.time : 0;
    write_new_functions(fake, working);
    write_tasks(fake, wanted, end.time);
    WRITE(fake, LF_RECORD_END, end, "");
    fake->collects++;
    fake->describes += describe;
    return (lf_bytes){fake->batch.data, fake->batch.size};
}

static const char *start(void *context, lf_sampling sampling) {
    fake_sampler *fake = context;
    const char *refusal = fake->refusal;
    if (!refusal) {
        fake->hz = sampling.hz;
        fake->native = sampling.native;
        fake->starts++;
        fake->running = true;
    }
    return refusal;
}

static void stop(void *context) {
    fake_sampler *fake = context;
    fake->stops++;
    fake->running = false;
}

static void report(void *context, lf_sampler_report *report) {
    fake_sampler *fake = context;
    *report = (lf_sampler_report){.capture = "timer",
                                  .achieved_hz = fake->hz,
                                  .cpu_share = 0.25,
                                  .memory_bytes = FAKE_MEMORY};
}

lf_sampler_ops fake_sampler_init(fake_sampler *fake) {
    *fake = (fake_sampler){.batch = {.budget = &fake->budget}};
    lf_budget_init(&fake->budget, 64 << 20);
    return (lf_sampler_ops){fake, start, stop, collect, report, NULL};
}

void fake_sampler_destroy(fake_sampler *fake) {
    lf_buffer_release(&fake->batch);
}
