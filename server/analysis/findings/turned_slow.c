/* The calls of an operation take several times as long as they did in the minutes before. */
#include "analysis/findings/checks.h"
#include "base/hash.h"
#include "store/operations/state.h"

#include <math.h>
#include <stdio.h>

#define PERIOD (2 * LF_SECOND)
#define BASELINE (300 * LF_SECOND)

/* By then it is the new normal. */
#define LONGEST (3600 * LF_SECOND)

/* A busy operation shows in the first window, and one with few calls in the second. */
static const lf_time windows[] = {8 * LF_SECOND, 24 * LF_SECOND};
enum { WINDOWS = sizeof windows / sizeof *windows };

enum { LEAST_CALLS = 2, LEAST_BASELINE_CALLS = 5, FACTOR = 3, STILL_SLOW_FACTOR = 2 };
#define LEAST_ADDED (10 * LF_MILLISECOND)

/* The logarithm of the odds against so many slow calls coming by chance. */
#define LEAST_SURPRISE 13.0

/* Bounds the work of a check in which everything has slowed. */
enum { MOST_EXAMINED = 32 };

static const lf_persistence persistence = {.linger = 3 * PERIOD};

typedef struct {
    double calls;
    double bins; /* summed over the calls, so its mean is that of the durations' logarithms */
} rough_sum;

/* An operation in one process; or with a pid of 0, in all. */
typedef struct {
    lf_row row;
    uint32_t name; /* these two are the key */
    uint32_t pid;
    rough_sum older;
    rough_sum recent[WINDOWS]; /* each includes those before it */
} candidate;

typedef struct {
    lf_time from;
    lf_time to;
    uint64_t calls;
    uint64_t bins[LF_BINS + 1]; /* see LF_CPU_BIN */
} histogram;

typedef struct {
    lf_store *store;
    const lf_operations *operations;
    lf_time now;
    lf_table candidates;
    lf_load *loads[WINDOWS]; /* read on first use */
    histogram *before;
    histogram *after;
} slow_check;

static void add_rough(slow_check *self, const lf_operation_counts *entry, uint32_t pid) {
    uint32_t index = lf_table_intern(&self->candidates, (uint32_t[]){entry->name, pid});
    candidate *row = index == LF_NO_ROW ? NULL : lf_table_at(&self->candidates, index);
    for (size_t i = 0; row && i <= WINDOWS; i++) {
        rough_sum *sum = i < WINDOWS ? &row->recent[i] : &row->older;
        if (i < WINDOWS ? entry->start >= self->now - windows[i]
                        : entry->start < self->now - windows[0]) {
            sum->calls += (double)entry->value;
            sum->bins += (double)entry->value * entry->bin;
        }
    }
}

/* One pass, with no sorting, finds the few that are worth a histogram. */
static void find_candidates(slow_check *self) {
    for (uint32_t i = 0; i < self->operations->counts.count; i++) {
        const lf_operation_counts *entry = lf_array_at(&self->operations->counts, i);
        if (entry->bin < LF_BINS && entry->name != LF_OTHER_NAME &&
            entry->start >= self->now - BASELINE) {
            add_rough(self, entry, entry->pid);
        }
    }
    for (uint32_t i = 0, count = self->candidates.rows.count; i < count; i++) {
        candidate each = *(candidate *)lf_table_at(&self->candidates, i);
        uint32_t index = lf_table_intern(&self->candidates, (uint32_t[]){each.name, 0});
        if (each.pid && index != LF_NO_ROW) {
            candidate *all = lf_table_at(&self->candidates, index);
            all->older.calls += each.older.calls;
            all->older.bins += each.older.bins;
        }
    }
}

static void fill(const slow_check *self, const candidate *of, lf_time from, lf_time to,
                 histogram *into) {
    *into = (histogram){.from = to, .to = to};
    for (uint32_t i = 0; i < self->operations->counts.count; i++) {
        const lf_operation_counts *entry = lf_array_at(&self->operations->counts, i);
        if (entry->name == of->name && lf_pid_passes(of->pid, entry->pid) && entry->start >= from &&
            entry->start < to && entry->bin <= LF_CPU_BIN) {
            into->bins[entry->bin] += entry->value;
            into->calls += entry->bin == LF_CPU_BIN ? 0 : entry->value;
            into->from = lf_time_min(into->from, entry->start);
        }
    }
}

static lf_time median(const histogram *self) {
    return lf_bins_percentile(self->bins, self->calls, 50);
}

static double calls_over(const histogram *self, lf_time duration) {
    double count = 0;
    for (uint32_t bin = lf_bin_of(duration) + 1; bin < LF_BINS; bin++) {
        count += (double)self->bins[bin];
    }
    return count;
}

/* An operation whose calls vary widely has runs of slow ones. Chernoff's bound tells how rare. */
static bool is_beyond_chance(const slow_check *self, lf_time slow) {
    double usual = (calls_over(self->before, slow) + 1) / ((double)self->before->calls + 2);
    double calls = (double)self->after->calls;
    double share = calls_over(self->after, slow) / calls;
    double divergence = (share > 0 ? share * log(share / usual) : 0) +
                        (share < 1 ? (1 - share) * log((1 - share) / (1 - usual)) : 0);
    return share > usual && calls * divergence >= LEAST_SURPRISE;
}

static double cpu_a_call(const histogram *self) {
    return (double)self->bins[LF_CPU_BIN] / (double)self->calls;
}

/* Of each process, in the part of the window where it waited most for a CPU. NULL without memory.
 */
static lf_load *worst_loads(const slow_check *self, lf_time window) {
    lf_load *worst = lf_recent_loads(self->store, self->now - PERIOD, self->now);
    for (lf_time to = self->now - PERIOD; worst && to > self->now - window; to -= PERIOD) {
        lf_load *loads = lf_recent_loads(self->store, to - PERIOD, to);
        for (uint32_t i = 0; loads && i < self->store->processes.rows.count; i++) {
            worst[i] = loads[i].cpu_wait > worst[i].cpu_wait ? loads[i] : worst[i];
        }
        lf_free(self->store->budget, loads);
    }
    return worst;
}

/* Without a CPU a process falls behind, and its calls queue. Then only a call that computes more,
 * or a change beyond what queues explain, is the code's. */
static bool starvation_explains(slow_check *self, uint32_t pid, size_t window, lf_time before,
                                lf_time after) {
    lf_load **loads = &self->loads[window];
    if (!*loads && !(*loads = worst_loads(self, windows[window]))) {
        return true;
    }
    lf_load load = (*loads)[lf_table_find(&self->store->processes, &pid)];
    double share = lf_load_starved_share(load);
    double added = (double)(after - before);
    double more_cpu = cpu_a_call(self->after) - cpu_a_call(self->before);
    bool computes_more = more_cpu >= (FACTOR - 1) * cpu_a_call(self->before) &&
                         more_cpu >= (double)LEAST_ADDED && more_cpu >= added * (1 - share) / 4;
    double queueing = FACTOR / ((1 - share) * (1 - share) + 0.01);
    return share >= 0.2 && !computes_more &&
           (added < 100 * LF_MILLISECOND * share ||
            (load.cpu_wait >= 0.1 && (double)after < queueing * (double)before));
}

/* The end of the last second that had a call of the old kind; else the start of the window. */
static lf_time turning_point(const slow_check *self, const candidate *of, lf_time slow) {
    lf_time point = self->before->to;
    for (uint32_t i = 0; i < self->operations->counts.count; i++) {
        const lf_operation_counts *entry = lf_array_at(&self->operations->counts, i);
        if (entry->name == of->name && entry->pid == of->pid && entry->bin <= lf_bin_of(slow)) {
            point = lf_time_max(point, lf_operation_counts_end(entry));
        }
    }
    return point < self->now - LF_SECOND ? point : self->before->to;
}

static void report(slow_check *self, lf_finding *finding, const char *operation) {
    lf_store *store = self->store;
    lf_recent_query query = {finding->shown.pid, LF_MODE_WALL,
                             lf_time_max(finding->shown.start, self->after->from), self->now,
                             .operation = operation};
    lf_hot_spot spot = lf_recent_hot_spot(store, query);
    query.mode = LF_MODE_AWAITS;
    lf_hot_spot awaited = lf_recent_hot_spot(store, query);
    spot = awaited.total > spot.total ? awaited : spot;
    finding->shown.stack = spot.place.stack;
    finding->operation = lf_rules_string(store, lf_bytes_of(operation));

    lf_operation_words name = lf_words_for_operation(lf_bytes_of(operation));
    lf_figure before = lf_figure_of_time(finding->shown.amount);
    lf_figure after = lf_figure_of_time(median(self->after));
    lf_frame_words line = lf_words_for_blamed(store, spot.place.stack);
    snprintf(finding->figure, sizeof finding->figure, "%.20s \xe2\x86\x92 %.20s", before.text,
             after.text);
    snprintf(
        finding->summary, sizeof finding->summary,
        "Operation \"%s\"%s has turned slow: its median call took %s, and now takes %s%s%.19s%s.",
        name.text, lf_words_for_process(store, finding->shown.pid).text, before.text, after.text,
        *line.text ? ", most often " : "",
        *line.text ? lf_word_for_activity(store, spot.place) : "", line.text);
    lf_rules_report(store, finding);
}

/* It is held against the baseline that it was found with, since the history turns slow too. */
static void follow(slow_check *self, const candidate *of, const lf_finding *ongoing,
                   const char *operation) {
    lf_finding finding = *ongoing;
    size_t window = of->recent[0].calls < LEAST_CALLS;
    fill(self, of, lf_time_max(self->now - windows[window], ongoing->shown.start), LF_FOREVER,
         self->after);
    if (self->after->calls && median(self->after) >= STILL_SLOW_FACTOR * ongoing->shown.amount &&
        ongoing->shown.duration < LONGEST &&
        lf_rules_observe(self->store, &finding, persistence, self->now)) {
        report(self, &finding, operation);
    }
}

/* A new worker is held against the others. */
static const candidate *baseline_of(const slow_check *self, const candidate *of) {
    uint32_t all = lf_table_find(&self->candidates, (uint32_t[]){of->name, 0});
    return of->older.calls >= 4 * LEAST_BASELINE_CALLS || all == LF_NO_ROW
               ? of
               : lf_table_at(&self->candidates, all);
}

static bool is_suspect(rough_sum older, rough_sum recent) {
    return older.calls >= LEAST_BASELINE_CALLS && recent.calls >= LEAST_CALLS &&
           recent.bins / recent.calls - older.bins / older.calls >= LF_BINS_PER_DOUBLING / 2.0;
}

static bool has_turned(slow_check *self, const candidate *of, size_t window, lf_finding *finding) {
    lf_time split = self->now - windows[window];
    fill(self, baseline_of(self, of), self->now - BASELINE, split, self->before);
    fill(self, of, split, LF_FOREVER, self->after);
    lf_time before = lf_time_max(median(self->before), 1);
    lf_time after = median(self->after);
    lf_time slow = (lf_time)sqrt((double)before * (double)after);
    if (self->before->calls < LEAST_BASELINE_CALLS || after < FACTOR * before ||
        after - before < LEAST_ADDED || !is_beyond_chance(self, slow) ||
        starvation_explains(self, of->pid, window, before, after)) {
        return false;
    }
    finding->shown.start = turning_point(self, of, slow);
    finding->shown.amount = before;
    finding->shown.baseline_from = self->before->from;
    finding->shown.baseline_to = self->before->to;
    return lf_rules_observe(self->store, finding, persistence, self->now);
}

/* True if it took a histogram. */
static bool examine(slow_check *self, const candidate *of, bool may_raise) {
    const char *name = lf_name_at(self->operations, of->name)->text;
    lf_finding finding = lf_finding_of(LF_FINDING_TURNED_SLOW, of->pid, lf_hash_text(0, name));
    const lf_finding *ongoing = lf_findings_ongoing(&self->store->findings, &finding);
    if (ongoing) {
        follow(self, of, ongoing, name);
        return false;
    }
    bool was_suspect = false;
    for (size_t i = 0; may_raise && i < WINDOWS; i++) {
        if (is_suspect(baseline_of(self, of)->older, of->recent[i])) {
            was_suspect = true;
            if (has_turned(self, of, i, &finding)) {
                report(self, &finding, name);
                break;
            }
        }
    }
    return was_suspect;
}

void lf_check_turned_slow(lf_store *store, lf_time now) {
    if (!store->rules.operations || !store->rules.operations->counts.count ||
        now / PERIOD == store->findings.conditions.checked_at / PERIOD) {
        return;
    }
    histogram *pair = lf_alloc(store->budget, 2 * sizeof *pair);
    if (!pair) {
        return;
    }
    slow_check self = {store,
                       store->rules.operations,
                       now,
                       lf_table_of(store->budget, sizeof(candidate), 2 * sizeof(uint32_t)),
                       .before = pair,
                       .after = pair + 1};
    find_candidates(&self);
    uint32_t count = self.candidates.rows.count;
    /* Each check starts elsewhere, so that the bound shuts no operation out for good. */
    uint64_t first = lf_hash_word(0, (uint64_t)now) >> 32;
    for (uint32_t i = 0, examined = 0; i < count; i++) {
        const candidate *each = lf_table_at(&self.candidates, (uint32_t)((first + i) % count));
        if (each->recent[WINDOWS - 1].calls > 0 && lf_processes_find(store, each->pid)) {
            examined += examine(&self, each, examined < MOST_EXAMINED);
        }
    }
    lf_table_release(&self.candidates);
    for (size_t i = 0; i < WINDOWS; i++) {
        lf_free(store->budget, self.loads[i]);
    }
    lf_free(store->budget, pair);
}
