#include "sampler/accounting/gauges.h"

#include "os/file.h"

#include <stdlib.h>

/* A quota can be set, or the process moved, at any time. */
#define SEARCH_INTERVAL (30 * LF_SECOND)

static uint64_t resident_bytes(void) {
    char text[128];
    lf_file_text_at("/proc/self/statm", text, sizeof text);
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static uint32_t count_threads(const lf_sampler_state *watch) {
    size_t ours = 0;
    for (size_t i = 0; i < LF_OWN_THREADS; i++) {
        ours += watch->own_threads[i]->tid != 0;
    }
    size_t all = lf_task_count();
    return (uint32_t)(all > ours ? all - ours : watch->thread_table.count);
}

static lf_time take_throttled(lf_sampler_state *watch, lf_time now) {
    lf_time before = watch->gauges.throttled;
    lf_time total = before >= 0 ? lf_cgroup_throttled(&watch->gauges.group) : -1;
    watch->gauges.throttled = total;
    if (now >= watch->gauges.next_search) {
        char membership[4096];
        lf_file_text_at("/proc/self/cgroup", membership, sizeof membership);
        bool found = lf_cgroup_find(&watch->gauges.group, membership, "/sys/fs/cgroup");
        watch->gauges.throttled = found ? lf_cgroup_throttled(&watch->gauges.group) : -1;
        watch->gauges.next_search = now + SEARCH_INTERVAL;
    }
    return total > before ? total - before : 0;
}

void lf_gauges_start(lf_sampler_state *watch) {
    watch->gauges.throttled = -1;
    watch->gauges.next_search = 0;
    lf_gauges_write(watch);
}

void lf_gauges_write(lf_sampler_state *watch) {
    lf_time now = lf_clock_now();
    lf_record_gauges record = {
        .time = now,
        .throttled = take_throttled(watch, now),
        .rss = resident_bytes(),
        .threads = count_threads(watch),
        .tasks = (uint32_t)lf_tasks_count(watch->tasks),
    };
    lf_batch_write(watch->batch, LF_RECORD_GAUGES, &record, sizeof record, (lf_bytes){0});
    watch->gauges.written = now;
}

/* One in each second of the clock, as the store's buckets are. */
bool lf_gauges_are_due(const lf_sampler_state *watch) {
    return lf_clock_now() / LF_SECOND != watch->gauges.written / LF_SECOND;
}
