/* What one line has allocated and not freed keeps growing; or resident memory does, and no line
 * explains it. */
#include "analysis/findings/checks.h"
#include "store/tables/heaps.h"

#include <math.h>
#include <stdio.h>

#define PERIOD (2 * LF_SECOND)
#define START_UP (30 * LF_SECOND)
#define MIB (1024.0 * 1024)

/* Lighter lines are many, and not worth a trend. */
#define TRACKED_FROM MIB

#define LINE_RISE_FROM (8 * MIB)
#define RESIDENT_RISE_FROM (20 * MIB)

static const lf_persistence of_line = {.linger = 3 * PERIOD};

/* A line's trend starts a little later than the process's, and must be given time to explain it. */
static const lf_persistence of_process = {4 * PERIOD, 2 * PERIOD, 3 * PERIOD};

typedef struct {
    lf_row row;
    uint32_t frame; /* the key */
    uint32_t line;  /* a stack that ends in that frame */
    uint32_t stack; /* of its newest block */
    lf_time newest;
    double bytes;
} line_sum;

typedef struct {
    lf_store *store;
    lf_time now;
    lf_traits *traits; /* see lf_blame_stack_cached */
    lf_table lines;
} growth_check;

static void sum_lines(growth_check *self, const lf_heap *heap) {
    for (uint32_t i = 0; i < heap->blocks.count; i++) {
        const lf_heap_block *block = lf_heap_block_at(heap, i);
        uint32_t stack = block->bytes ? block->key.stack : LF_NONE;
        uint32_t line = lf_blamed(lf_blame_stack_cached(self->store, stack, self->traits));
        if (line == LF_NONE) {
            continue;
        }
        uint32_t index =
            lf_table_intern(&self->lines, &lf_stacks_node(&self->store->stacks, line)->frame);
        if (index != LF_NO_ROW) {
            line_sum *sum = lf_table_at(&self->lines, index);
            if (sum->bytes <= 0 || block->time > sum->newest) {
                sum->line = line;
                sum->stack = stack;
                sum->newest = block->time;
            }
            sum->bytes += (double)block->bytes;
        }
    }
}

/* The processes share the limit, so all that grows counts. */
static double rate_of_others(const lf_store *store, const lf_finding *finding) {
    double rate = 0;
    for (uint32_t i = 0; i < store->findings.rows.count; i++) {
        const lf_finding *each = lf_findings_at(&store->findings, i);
        if (each->kind == LF_FINDING_MEMORY_GROWTH && each->shown.ongoing &&
            (each->shown.pid != finding->shown.pid || each->subject != finding->subject)) {
            rate += (double)each->shown.amount;
        }
    }
    return rate;
}

/* `what` ends the first sentence. */
static void report(lf_store *store, lf_finding *finding, const lf_record_memory *memory,
                   double rate, const char *what) {
    finding->shown.amount = (int64_t)fmin(rate, (double)LF_FOREVER);
    lf_rate_unit unit = lf_rate_unit_for(rate, MIB / 8);
    lf_figure speed = lf_figure_of_bytes((int64_t)fmin(rate * unit.seconds, (double)LF_FOREVER));
    char soon[40] = "";
    char outlook[120] = "";
    if (memory->limit) {
        double room = fmax((double)memory->limit - (double)memory->limit_used, 0);
        double seconds = fmin(room / (rate + rate_of_others(store, finding)), 1e9);
        lf_figure left = lf_figure_of_time(lf_time_max((lf_time)seconds, 1) * LF_SECOND);
        snprintf(soon, sizeof soon, ", %.10s to the limit", left.text);
        snprintf(outlook, sizeof outlook, " At this rate the limit of %s is reached in %s.",
                 lf_figure_of_bytes((int64_t)(memory->limit & INT64_MAX)).text, left.text);
    }
    snprintf(finding->figure, sizeof finding->figure, "%.10s/%.3s%s", speed.text, unit.symbol,
             soon);
    snprintf(finding->summary, sizeof finding->summary, "Memory%s grows by %s %.10s%.250s.%s",
             lf_words_for_process(store, finding->shown.pid).text, speed.text, unit.words, what,
             outlook);
    lf_rules_report(store, finding);
}

/* Imports at start-up grow as steadily as a leak, and on a slow machine for as long. */
static bool line_imports(const lf_store *store, const line_sum *sum) {
    uint32_t import = lf_context_in(store, sum->stack, LF_CONTEXT_IMPORT);
    return import != LF_NONE && import > sum->line; /* a callee's id is above its caller's */
}

static bool was_importing(const growth_check *self, uint32_t pid, lf_growth growth) {
    lf_recent_query query = {pid, LF_MODE_CPU, self->now - lf_time_min(growth.duration, START_UP),
                             .to = self->now};
    uint32_t stack = lf_recent_hot_spot(self->store, query).place.stack;
    return lf_context_in(self->store, stack, LF_CONTEXT_IMPORT) != LF_NONE;
}

static const lf_trend *track(growth_check *self, const lf_finding *finding, double level) {
    static const lf_trend none;
    const lf_trend *trend = lf_conditions_track(self->store, lf_key_of(finding), self->now, level);
    return trend ? trend : &none;
}

/* Returns how much the line's bytes have risen over the span of the process's trend, `scale`. */
static double check_line(growth_check *self, const lf_heap *heap, const line_sum *sum, int scale) {
    lf_store *store = self->store;
    lf_finding finding =
        lf_finding_of(LF_FINDING_MEMORY_GROWTH, heap->pid, lf_hash_frame(store, sum->line));
    const lf_trend *trend = track(self, &finding, sum->bytes);
    lf_growth growth =
        lf_trend_growth(trend, (lf_growth_test){LF_TREND_POINTS, LINE_RISE_FROM,
                                                .grain = fmax((double)heap->memory.interval,
                                                              (double)store->heap_threshold)});
    finding.shown.start = self->now - growth.duration;
    if (growth.rate > 0 && !line_imports(store, sum) &&
        lf_rules_observe(store, &finding, of_line, self->now)) {
        char what[sizeof(lf_frame_words) + 80];
        snprintf(what, sizeof what, "%s, which holds %s", lf_words_for_frame(store, sum->line).text,
                 lf_figure_of_bytes((int64_t)fmin(sum->bytes, (double)LF_FOREVER)).text);
        finding.shown.stack = sum->stack;
        report(store, &finding, &heap->memory, growth.rate, what);
    }
    return lf_trend_rise(trend, scale);
}

static void check_process(growth_check *self, const lf_process *process) {
    lf_store *store = self->store;
    const lf_heap *heap = lf_heaps_find(store, process->pid);
    const lf_record_memory *memory = heap ? &heap->memory : &(lf_record_memory){0};
    if (heap) {
        sum_lines(self, heap);
    }
    lf_finding finding = lf_finding_of(LF_FINDING_MEMORY_GROWTH, process->pid, 0);
    double resident = fmax((double)process->gauges.rss - (double)memory->profiler, 0);
    lf_growth growth =
        lf_trend_growth(track(self, &finding, resident),
                        (lf_growth_test){.points = LF_TREND_POINTS, .rise = RESIDENT_RISE_FROM});
    finding.shown.start = self->now - growth.duration;

    double rise_of_lines = 0;
    for (uint32_t i = 0; heap && i < self->lines.rows.count; i++) {
        const line_sum *sum = lf_table_at(&self->lines, i);
        rise_of_lines += sum->bytes >= TRACKED_FROM ? check_line(self, heap, sum, growth.scale) : 0;
    }
    lf_table_release(&self->lines);
    double explained = fmax(rise_of_lines, 0) * LF_SECOND / (double)lf_time_max(growth.duration, 1);

    /* Allocators add to what is asked of them, so only a clear excess is another leak. */
    if (growth.rate > 2 * explained && !was_importing(self, process->pid, growth) &&
        lf_rules_observe(store, &finding, of_process, self->now)) {
        char what[200];
        snprintf(what, sizeof what, " that %s. It has %s resident",
                 memory->interval ? "no one line explains: see the breakdown of its memory"
                                  : "cannot be traced to a line while heap sampling is off",
                 lf_figure_of_bytes((int64_t)process->gauges.rss).text);
        report(store, &finding, memory, growth.rate - explained, what);
    }
}

void lf_check_memory_growth(lf_store *store, lf_time now) {
    if (now / PERIOD == store->findings.conditions.checked_at / PERIOD) {
        return;
    }
    growth_check self = {
        store, now, lf_alloc(store->budget, store->stacks.frames.rows.count * sizeof(lf_traits)),
        lf_table_of(store->budget, sizeof(line_sum), sizeof(uint32_t))};
    for (uint32_t i = 0; self.traits && i < store->processes.rows.count; i++) {
        check_process(&self, lf_table_at(&store->processes, i));
    }
    lf_free(store->budget, self.traits);
}
