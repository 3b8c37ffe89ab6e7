#include "analysis/comparison/comparison.h"

#include "base/hash.h"
#include "model/weights.h"

#include <math.h>

uint32_t lf_comparison_intern(lf_comparison *self, lf_table *table, const void *key) {
    uint32_t index = lf_table_intern(table, key);
    self->failed |= index == LF_NO_ROW;
    return index == LF_NO_ROW ? 0 : index;
}

static lf_compared_operation *operation_at(const lf_comparison *self, uint32_t index) {
    return lf_table_at(&self->operations, index);
}

static double calls_of(const lf_compared_operation *operation, int run) {
    return operation->rows[run] ? (double)operation->rows[run]->count : 0;
}

/* Operations with the same exposure share one. */
static uint32_t stratum_of(lf_comparison *self, const lf_compared_operation *operation) {
    double before = calls_of(operation, LF_BEFORE);
    double after = calls_of(operation, LF_AFTER);
    double fewest = fmin(before, after);
    if (fewest < 1) {
        return LF_NONE;
    }
    double exposure = after / before * self->outside_exposure;
    for (uint32_t i = 0; i < self->fewest_calls.count; i++) {
        if (*(double *)lf_array_at(&self->exposures, i) == exposure) {
            double *known = lf_array_at(&self->fewest_calls, i);
            *known = fmin(*known, fewest);
            return i;
        }
    }
    self->failed |= !lf_array_append(&self->exposures, &exposure, 1) ||
                    !lf_array_append(&self->fewest_calls, &fewest, 1);
    return self->exposures.count - 1;
}

static void match_operations(lf_comparison *self) {
    for (int run = LF_RUNS; run--;) {
        const lf_operation_table *table = self->runs[run].saved->operations;
        for (uint32_t i = 0; table && i < table->count; i++) {
            uint32_t index = lf_comparison_intern(
                self, &self->operations, &(uint64_t){lf_hash_text(0, table->rows[i].name)});
            if (!self->failed) {
                operation_at(self, index)->name = table->rows[i].name;
                operation_at(self, index)->rows[run] = &table->rows[i];
            }
        }
    }
    for (uint32_t i = 0; i < self->operations.rows.count; i++) {
        operation_at(self, i)->stratum = stratum_of(self, operation_at(self, i));
    }
}

static void add_sample(lf_comparison *self, int run, uint32_t path, const char *name,
                       double weight) {
    uint32_t index =
        name ? lf_table_find(&self->operations, &(uint64_t){lf_hash_text(0, name)}) : LF_NO_ROW;
    lf_compared_operation *operation = index == LF_NO_ROW ? NULL : operation_at(self, index);
    bool is_inside = operation && operation->stratum != LF_NONE;
    if (name && !is_inside && self->exposures.count) {
        self->left_out += weight;
        return;
    }
    double count = weight / self->runs[run].sample_weight;
    lf_sample_counts counts = {run == LF_BEFORE ? count : 0, run == LF_AFTER ? count : 0};
    lf_table *table = &self->sides[is_inside ? LF_IN_OPERATIONS : LF_OUTSIDE_OPERATIONS].samples;
    index = lf_comparison_intern(self, table, (uint32_t[]){path, is_inside ? index : LF_NONE});
    if (!self->failed) {
        lf_path_samples *samples = lf_table_at(table, index);
        samples->stratum = is_inside ? operation->stratum : 0;
        samples->change = LF_NONE;
        lf_counts_add(&samples->counts, counts, 1);
    }
    if (is_inside) {
        lf_counts_add(&operation->counts, counts, 1);
    }
}

static void add_run(lf_comparison *self, int index) {
    lf_compared_run *run = &self->runs[index];
    const lf_profile *profile = run->saved->profile;
    uint32_t *paths = lf_paths_of_stacks(self, index);
    for (uint32_t i = 0; !self->failed && i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        double weight = (double)(run->mode == LF_MODE_WALL ? lf_weights_with_awaits(sample.weights)
                                                           : sample.weights)
                            .of[run->mode];
        const lf_compared_function *function =
            lf_function_at(self, lf_path_at(self, paths[sample.stack])->function);
        const lf_frame *frame = function->frames[index];
        if (lf_frame_is_marker(frame, LF_MARKER_UNSAMPLED) ||
            lf_frame_is_marker(frame, LF_MARKER_OVERFLOW)) {
            run->unexplained += weight;
        } else if (weight > 0 && !lf_frame_is_marker(frame, LF_MARKER_LIVEFLAME)) {
            run->total += weight;
            self->has_common_code |= function->frames[!index] != NULL;
            /* What is held is not held a call. */
            bool is_level = lf_mode_table[run->mode].aggregation == LF_AGGREGATE_LEVEL;
            add_sample(self, index, paths[sample.stack],
                       is_level ? NULL : lf_sample_operation(profile, sample), weight);
        }
    }
    lf_free(self->budget, paths);
}

bool lf_compare(lf_comparison *self) {
    lf_budget *budget = self->budget;
    self->functions = lf_table_of(budget, sizeof(lf_compared_function), sizeof(uint64_t));
    self->first_lines = lf_table_of(budget, sizeof(lf_row) + sizeof(uint64_t), sizeof(uint64_t));
    self->paths = lf_table_of(budget, sizeof(lf_call_path), 2 * sizeof(uint32_t));
    self->operations = lf_table_of(budget, sizeof(lf_compared_operation), sizeof(uint64_t));
    self->exposures = self->fewest_calls = lf_array_of(budget, sizeof(double));
    self->changes = lf_array_of(budget, sizeof(lf_function_change));
    for (int side = 0; side < LF_SIDES; side++) {
        self->sides[side].samples =
            lf_table_of(budget, sizeof(lf_path_samples), 2 * sizeof(uint32_t));
    }
    for (lf_compared_run *run = self->runs; run < self->runs + LF_RUNS; run++) {
        run->sample_weight =
            fmax(1, lf_sample_weight(&run->saved->status, run->saved->profile, run->mode));
    }
    self->outside_exposure =
        self->runs[LF_BEFORE].sample_weight / self->runs[LF_AFTER].sample_weight;
    if (lf_mode_table[self->runs->mode].aggregation == LF_AGGREGATE_SUM) {
        match_operations(self);
    }
    lf_match_functions(self);
    for (int run = 0; run < LF_RUNS && !self->failed; run++) {
        add_run(self, run);
    }
    if (!self->failed) {
        lf_find_changes(self);
    }
    return !self->failed;
}

void lf_comparison_release(lf_comparison *self) {
    lf_table_release(&self->functions);
    lf_table_release(&self->first_lines);
    lf_table_release(&self->paths);
    lf_table_release(&self->operations);
    lf_array_release(&self->exposures);
    lf_array_release(&self->fewest_calls);
    lf_array_release(&self->changes);
    for (int side = 0; side < LF_SIDES; side++) {
        lf_table_release(&self->sides[side].samples);
    }
}

const lf_frame *lf_compared_frame(const lf_comparison *self, uint32_t function,
                                  const lf_origins **origins) {
    int run = lf_function_at(self, function)->frames[LF_AFTER] ? LF_AFTER : LF_BEFORE;
    *origins = &self->runs[run].saved->status.origins;
    return lf_function_at(self, function)->frames[run];
}

static bool belongs_to(const lf_comparison *self, const lf_path_samples *samples,
                       const lf_function_change *change) {
    return samples->change == change->index &&
           (change->index != LF_NONE ||
            lf_path_at(self, samples->path)->function == change->function);
}

lf_change_details lf_change_details_of(lf_comparison *self, const lf_function_change *change) {
    const lf_table *table = &self->sides[change->side].samples;
    lf_change_details details = {.calls = change->side == LF_OUTSIDE_OPERATIONS};
    double *by_caller = lf_alloc(self->budget, self->functions.rows.count * sizeof *by_caller);
    double total = 0;
    uint32_t lead = 0;
    self->failed |= !by_caller;
    lf_table_mark_all(&self->operations, 0);
    for (uint32_t i = 0; by_caller && i < table->rows.count; i++) {
        const lf_path_samples *samples = lf_table_at(table, i);
        const lf_call_path *path = lf_path_at(self, samples->path);
        if (!belongs_to(self, samples, change)) {
            continue;
        }
        details.has_callees |= path->function != change->function;
        total += samples->counts.before + samples->counts.after;
        if (path->caller != LF_NONE) {
            uint32_t caller = lf_path_at(self, path->caller)->function;
            by_caller[caller] += samples->counts.before + samples->counts.after;
            lead = by_caller[caller] > by_caller[lead] ? caller : lead;
        }
        if (samples->operation != LF_NONE && !operation_at(self, samples->operation)->row.mark++) {
            details.calls += calls_of(operation_at(self, samples->operation), LF_AFTER);
        }
    }
    if (by_caller && by_caller[lead] > 0.9 * total) {
        const char *name = lf_compared_frame(self, lead, &(const lf_origins *){NULL})->function;
        details.caller = strcmp(name, "<module>") ? name : NULL;
    }
    lf_free(self->budget, by_caller);
    return details;
}
