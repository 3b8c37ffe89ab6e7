/* Which functions explain the difference between two runs.
 *
 * Each function is two suspects: its own weight, and that with all that it calls. The one that
 * differs most surely from the rest is taken, its samples are set aside, and the others are tested
 * again. So one slowdown is reported once, and not for each caller and callee that it shows in. */
#include "analysis/comparison/comparison.h"

#include <math.h>

enum { MOST_TAKEN = 30, AS_GOOD = 6 /* a statistic this near the best explains as much */ };

/* Its index is twice its function's, and one more with the callees. */
typedef struct {
    uint32_t rows;    /* of samples that have not been set aside */
    uint32_t shared;  /* how many of those the suspect in hand has too */
    uint32_t depth;   /* of the function, in one of its paths */
    uint32_t visited; /* a function that recurs in a path counts once */
    lf_change_verdict verdict;
} suspect;

typedef struct {
    lf_comparison *comparison;
    lf_comparison_side *side;
    lf_judge *judge;
    uint32_t count;
    uint32_t visits;
    suspect *suspects;
    lf_sample_counts *counts; /* of each suspect, each change taken, the rest, and a scratch */
    lf_sample_counts *rest;   /* all that has not been set aside */
} suspect_search;

static lf_sample_counts *counts_of(const suspect_search *self, uint32_t index) {
    return self->counts + (size_t)index * self->judge->strata;
}

/* Gives the suspects that have these samples, and returns their number. */
static size_t suspects_of(suspect_search *self, const lf_path_samples *samples,
                          uint32_t found[LF_MAX_DEPTH + 1]) {
    size_t count = 0;
    found[count++] = 2 * lf_path_at(self->comparison, samples->path)->function;
    self->visits++;
    for (uint32_t at = samples->path; at != LF_NONE;
         at = lf_path_at(self->comparison, at)->caller) {
        uint32_t index = 2 * lf_path_at(self->comparison, at)->function + 1;
        if (self->suspects[index].visited != self->visits) {
            self->suspects[index].visited = self->visits;
            found[count++] = index;
        }
    }
    return count;
}

static void count_samples(suspect_search *self, const lf_path_samples *samples, int sign) {
    uint32_t found[LF_MAX_DEPTH + 1];
    size_t count = suspects_of(self, samples, found);
    lf_counts_add(&self->rest[samples->stratum], samples->counts, sign);
    for (size_t i = 0; i < count; i++) {
        suspect *each = &self->suspects[found[i]];
        each->depth = each->rows ? each->depth : (uint32_t)(count - (i ? i : 1));
        each->rows += (uint32_t)sign;
        lf_counts_add(&counts_of(self, found[i])[samples->stratum], samples->counts, sign);
    }
}

/* Leaves in `shared` how many rows each suspect has in common with this one. With a `change`, it
 * sets those rows aside as that change's. */
static void visit_rows_of(suspect_search *self, uint32_t wanted, uint32_t change) {
    for (uint32_t i = 0; i < self->count; i++) {
        self->suspects[i].shared = 0;
    }
    for (uint32_t row = 0; row < self->side->samples.rows.count; row++) {
        lf_path_samples *samples = lf_table_at(&self->side->samples, row);
        uint32_t found[LF_MAX_DEPTH + 1];
        size_t count = samples->change == LF_NONE ? suspects_of(self, samples, found) : 0;
        if (!count || (found[0] != wanted && self->suspects[wanted].visited != self->visits)) {
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            self->suspects[found[i]].shared++;
        }
        if ((samples->change = change) != LF_NONE) {
            count_samples(self, samples, -1);
        }
    }
}

/* Valid until the next call. */
static const lf_sample_counts *rest_without(const suspect_search *self,
                                            const lf_sample_counts *counts) {
    lf_sample_counts *left = self->rest + self->judge->strata;
    for (uint32_t i = 0; i < self->judge->strata; i++) {
        left[i] = self->rest[i];
        lf_counts_add(&left[i], counts[i], -1);
    }
    return left;
}

/* What is held depends on neither the machine's speed nor the length of the run, so it is measured
 * by itself, and not against other code. */
static bool is_level(const suspect_search *self) {
    return lf_mode_table[self->comparison->runs->mode].aggregation == LF_AGGREGATE_LEVEL;
}

static lf_change_verdict verdict_on(const suspect_search *self, const lf_sample_counts *counts,
                                    const lf_sample_counts *others) {
    if (is_level(self)) {
        const double plenty = 1e9;
        lf_sample_counts unchanged = {plenty, plenty * self->comparison->outside_exposure};
        return lf_judge_verdict(self->judge, counts, &unchanged, 0);
    }
    /* A call at the edge of a window counts whole or not at all. */
    double doubt = 0;
    double total = lf_counts_total(self->judge, counts);
    bool is_inside = self->side == &self->comparison->sides[LF_IN_OPERATIONS];
    for (uint32_t i = 0; is_inside && total > 0 && i < self->judge->strata; i++) {
        double calls = *(double *)lf_array_at(&self->comparison->fewest_calls, i);
        double share = (counts[i].before + counts[i].after) / total / calls;
        doubt += 2 * share * share;
    }
    return lf_judge_verdict(self->judge, counts, others, doubt);
}

/* The surest real change, or LF_NONE. With `least`, only among those that share no row with the
 * suspect in hand, and have more samples than that. */
static uint32_t surest(const suspect_search *self, const double *least) {
    uint32_t best = LF_NONE;
    for (uint32_t i = 0; i < self->count; i++) {
        const suspect *each = &self->suspects[i];
        if (each->verdict.is_real &&
            (best == LF_NONE || each->verdict.statistic > self->suspects[best].verdict.statistic) &&
            (!least ||
             (!each->shared && lf_counts_total(self->judge, counts_of(self, i)) > *least))) {
            best = i;
        }
    }
    return best;
}

static double unlikeliness(const suspect_search *self, uint32_t index) {
    const lf_sample_counts *left = rest_without(self, counts_of(self, index));
    return fabs(log(lf_counts_ratio(self->judge, left))) +
           0.08 * (self->suspects[index].verdict.ratio < 1);
}

/* If two suspects make up the run, one got slower or the other faster. It is the one that leaves
 * the other most as it was, and in doubt the slower. */
static uint32_t likelier(suspect_search *self, uint32_t best) {
    double least = 0.8 * lf_counts_total(self->judge, rest_without(self, counts_of(self, best)));
    visit_rows_of(self, best, LF_NONE);
    uint32_t rival = surest(self, &least);
    return rival != LF_NONE && unlikeliness(self, rival) < unlikeliness(self, best) ? rival : best;
}

/* The lower, the fewer rows it has; among equals, without callees; and then the deeper. */
static uint64_t breadth_of(const suspect_search *self, uint32_t index) {
    return (uint64_t)self->suspects[index].rows << 32 | index % 2 << 16 |
           (LF_MAX_DEPTH - self->suspects[index].depth);
}

/* A callee that explains as much as its caller is the better lead. */
static uint32_t narrowest(suspect_search *self, uint32_t best) {
    double least = self->suspects[best].verdict.statistic - AS_GOOD;
    visit_rows_of(self, best, LF_NONE);
    for (uint32_t i = 0; i < self->count; i++) {
        const suspect *each = &self->suspects[i];
        if (each->verdict.is_real && each->verdict.statistic >= least &&
            each->shared == each->rows && breadth_of(self, i) < breadth_of(self, best)) {
            best = i;
        }
    }
    return best;
}

static void add_change(suspect_search *self, lf_function_change change,
                       const lf_sample_counts *counts) {
    lf_comparison *comparison = self->comparison;
    double sample_weight = comparison->runs[LF_AFTER].sample_weight;
    for (uint32_t i = 0; i < self->judge->strata; i++) {
        change.before += counts[i].before * self->judge->exposures[i] * sample_weight;
        change.after += counts[i].after * sample_weight;
    }
    change.side = (uint8_t)(self->side - comparison->sides);
    change.verdict =
        verdict_on(self, counts, change.index == LF_NONE ? rest_without(self, counts) : self->rest);
    bool has_rest = !is_level(self) && lf_counts_in_both(self->judge, self->rest);
    change.effect =
        change.after - change.before * (has_rest ? lf_counts_ratio(self->judge, self->rest) : 1);
    change.is_nearly_all =
        !change.verdict.is_real && self->side->common_ratio != 1 &&
        lf_counts_total(self->judge, counts) > 0.9 * lf_counts_total(self->judge, self->rest);
    /* No other code can vouch for the machine, but no machine is that much slower for a call. */
    double common = self->side->common_ratio;
    if (change.is_nearly_all && change.side == LF_IN_OPERATIONS &&
        fmax(common, 1 / common) >= LF_BEYOND_THE_MACHINE) {
        change.verdict.ratio = change.after / change.before;
        change.verdict.margin = LF_BEYOND_THE_MACHINE - 1;
        change.verdict.is_real = true;
        change.effect = change.after - change.before;
    }
    comparison->failed |= !lf_array_append(&comparison->changes, &change, 1);
}

static void explain(suspect_search *self) {
    uint32_t taken[MOST_TAKEN];
    uint32_t count = 0;
    for (; count < MOST_TAKEN; count++) {
        for (uint32_t i = 0; i < self->count; i++) {
            const lf_sample_counts *counts = counts_of(self, i);
            /* Two leaks under one caller are two changes, and none of the caller's. */
            bool is_suspect = self->suspects[i].rows && !(is_level(self) && i % 2);
            bool can_test = is_suspect && lf_counts_can_test(self->judge, counts);
            self->suspects[i].verdict = can_test
                                            ? verdict_on(self, counts, rest_without(self, counts))
                                            : (lf_change_verdict){0};
        }
        uint32_t best = surest(self, NULL);
        if (best == LF_NONE) {
            break;
        }
        taken[count] = best = narrowest(self, is_level(self) ? best : likelier(self, best));
        memcpy(counts_of(self, self->count + count), counts_of(self, best),
               self->judge->strata * sizeof *self->counts);
        visit_rows_of(self, best, count);
    }
    bool has_changed = !is_level(self) && lf_counts_in_both(self->judge, self->rest) &&
                       lf_judge_has_changed(self->judge, self->rest);
    self->side->common_ratio = has_changed ? lf_counts_ratio(self->judge, self->rest) : 1;
    for (uint32_t i = 0; i < count; i++) {
        add_change(self, (lf_function_change){taken[i] / 2, .index = i},
                   counts_of(self, self->count + i));
    }
    for (uint32_t i = 0; i < self->count; i += 2) {
        if (self->suspects[i].rows) {
            add_change(self, (lf_function_change){i / 2, .index = LF_NONE}, counts_of(self, i));
        }
    }
}

/* Returns how many different tests its suspects make. */
static uint32_t begin(suspect_search *self, lf_comparison *comparison, lf_comparison_side *side) {
    lf_budget *budget = comparison->budget;
    *self = (suspect_search){comparison, side, &side->judge,
                             .count = 2 * comparison->functions.rows.count};
    self->suspects = lf_alloc(budget, self->count * sizeof *self->suspects);
    self->counts = lf_alloc(budget, ((size_t)self->count + MOST_TAKEN + 2) * side->judge.strata *
                                        sizeof *self->counts);
    double *scratch = lf_alloc(budget, self->count * sizeof *scratch);
    lf_table totals = lf_table_of(budget, sizeof(lf_row) + sizeof(int64_t), sizeof(int64_t));
    comparison->failed |= !self->suspects || !self->counts || !scratch;
    if (self->suspects && self->counts && scratch && side->judge.strata) {
        self->rest = counts_of(self, self->count + MOST_TAKEN);
        for (uint32_t i = 0; i < side->samples.rows.count; i++) {
            count_samples(self, lf_table_at(&side->samples, i), 1);
        }
        for (uint32_t i = 0; i < self->count; i++) {
            if (lf_counts_can_test(self->judge, counts_of(self, i))) {
                double total = round(lf_counts_total(self->judge, counts_of(self, i)) * 1000);
                lf_comparison_intern(comparison, &totals, &total);
            }
        }
        lf_judge_calibrate(self->judge, self->counts, is_level(self) ? 0 : self->count / 2,
                           2 * (size_t)side->judge.strata, scratch);
    }
    uint32_t tests = totals.rows.count;
    lf_table_release(&totals);
    lf_free(budget, scratch);
    return tests;
}

static void judge_operations(const suspect_search *self) {
    lf_sample_counts *counts = self->rest + self->judge->strata;
    for (uint32_t i = 0; i < self->comparison->operations.rows.count; i++) {
        lf_compared_operation *operation = lf_table_at(&self->comparison->operations, i);
        if (operation->stratum != LF_NONE) {
            memset(counts, 0, self->judge->strata * sizeof *counts);
            counts[operation->stratum] = operation->counts;
            operation->verdict = verdict_on(self, counts, self->rest);
            operation->ratio = lf_counts_can_test(self->judge, counts)
                                   ? lf_counts_ratio(self->judge, counts)
                                   : NAN;
        }
    }
}

static lf_judge judge_of(const lf_comparison *self, const double *exposures, uint32_t strata) {
    lf_judge judge = {exposures, strata, .scatter = 1, .weights = {1, 1}};
    for (const lf_compared_run *run = self->runs; run < self->runs + LF_RUNS; run++) {
        lf_weight_range own =
            lf_weight_range_of(&run->saved->status, run->mode, run->sample_weight);
        judge.weights.lightest = fmin(judge.weights.lightest, own.lightest);
        judge.weights.heaviest = fmax(judge.weights.heaviest, own.heaviest);
        judge.total += run->total / run->sample_weight;
    }
    return judge;
}

void lf_find_changes(lf_comparison *self) {
    self->sides[LF_IN_OPERATIONS].judge =
        judge_of(self, self->exposures.items, self->exposures.count);
    self->sides[LF_OUTSIDE_OPERATIONS].judge = judge_of(self, &self->outside_exposure, 1);
    suspect_search searches[LF_SIDES];
    uint32_t tests = 0;
    for (uint32_t i = 0; i < self->operations.rows.count; i++) {
        tests += ((lf_compared_operation *)lf_table_at(&self->operations, i))->stratum != LF_NONE;
    }
    for (int side = 0; side < LF_SIDES; side++) {
        self->sides[side].common_ratio = 1;
        tests += begin(&searches[side], self, &self->sides[side]);
    }
    for (int side = 0; side < LF_SIDES; side++) {
        self->sides[side].judge.bar = lf_bar_for(tests);
        if (searches[side].rest) {
            explain(&searches[side]);
        }
        if (searches[side].rest && side == LF_IN_OPERATIONS) {
            judge_operations(&searches[side]);
        }
        lf_free(self->budget, searches[side].suspects);
        lf_free(self->budget, searches[side].counts);
    }
}
