#include "sampler/accounting/gauges.h"

#include "base/file.h"

#include <stdlib.h>

/* A quota can be set, or the process moved, at any time. */
#define SEARCH_INTERVAL (30 * LF_SECOND)

static uint64_t resident_bytes(void) {
    char text[128];
    lf_file_text_at("/proc/self/statm", text, sizeof text);
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static lf_time take_throttled(lf_gauges *self, lf_time now) {
    lf_time before = self->throttled;
    lf_time total = before >= 0 ? lf_cpu_group_throttled(&self->group) : -1;
    self->throttled = total;
    if (now >= self->next_search) {
        char membership[4096];
        lf_file_text_at("/proc/self/cgroup", membership, sizeof membership);
        bool found = lf_cpu_group_find(&self->group, membership, "/sys/fs/cgroup");
        self->throttled = found ? lf_cpu_group_throttled(&self->group) : -1;
        self->next_search = now + SEARCH_INTERVAL;
    }
    return total > before ? total - before : 0;
}

void lf_gauges_start(lf_gauges *self) {
    self->throttled = -1;
    self->next_search = 0;
}

/* One record in each second of the clock, since the store has a bucket for each. */
bool lf_gauges_are_due(const lf_gauges *self) {
    return lf_clock_now() / LF_SECOND != self->last.time / LF_SECOND;
}

void lf_gauges_write(lf_gauges *self, lf_batch *batch, size_t threads, size_t tasks) {
    lf_time now = lf_clock_now();
    self->last = (lf_record_gauges){
        .time = now,
        .throttled = take_throttled(self, now),
        .rss = resident_bytes(),
        .threads = (uint32_t)threads,
        .tasks = (uint32_t)tasks,
    };
    lf_batch_write(batch, LF_RECORD_GAUGES, &self->last, sizeof self->last, (lf_bytes){0});
}

void lf_gauges_repeat(lf_gauges *self, lf_batch *batch) {
    self->last.time = lf_clock_now();
    self->last.throttled = 0;
    lf_batch_write(batch, LF_RECORD_GAUGES, &self->last, sizeof self->last, (lf_bytes){0});
}
