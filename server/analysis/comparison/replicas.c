#include "analysis/comparison/replicas.h"

#include "analysis/significance.h"
#include "analysis/tally.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/table.h"

#include <math.h>

/* An outlier has this many times the usual weight, adds this share to the usual whole, and is this
 * many sampling errors away: a fleet makes thousands of comparisons. */
#define LEAST_RATIO 1.5
#define LEAST_EXCESS 0.15
#define LEAST_ERRORS 5.0

/* One function in one operation, or outside all; or, with no frame, the whole of that. */
typedef struct {
    lf_row row;
    uint64_t hash;  /* the key */
    uint32_t whole; /* its row */
    const char *operation;
    struct {
        double weight;
        double variance; /* of the weight, from sampling */
        const lf_frame *frame;
    } in[]; /* by replica */
} fleet_row;

typedef struct {
    const lf_whole_profile *replicas;
    uint32_t count;
    lf_mode mode;
    bool has_operations;
    lf_table rows;
    double *scratch;
} fleet;

/* Outside operations, a service's wall time is mostly waiting for work. */
static lf_mode mode_in(const fleet *self, const char *operation) {
    return self->mode == LF_MODE_CPU && (operation || !self->has_operations) ? LF_MODE_WALL
                                                                             : self->mode;
}

static fleet_row *row_at(const fleet *self, uint32_t index) {
    return lf_table_at(&self->rows, index);
}

/* By module and name, since replicas may run from different paths, and different releases. */
static uint64_t hash_function(const lf_origins *origins, const lf_frame *frame, uint64_t *known) {
    if (!*known) {
        lf_origin origin = lf_origin_of(origins, frame);
        *known = lf_hash_text(lf_hash_text(0, origin.module), frame->function);
    }
    return *known;
}

static bool add_weight(fleet *self, uint32_t replica, const char *operation, const lf_frame *frame,
                       uint64_t function, double weight, double sample_weight) {
    uint64_t hash = operation ? lf_hash_text(0, operation) : 0;
    uint32_t whole = lf_table_intern(&self->rows, &hash);
    uint32_t part = lf_table_intern(&self->rows, &(uint64_t){lf_hash_word(hash, function)});
    if (whole == LF_NO_ROW || part == LF_NO_ROW) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        fleet_row *row = row_at(self, i ? part : whole);
        row->whole = whole;
        row->operation = operation;
        row->in[replica].weight += weight;
        row->in[replica].variance += weight * sample_weight;
        row->in[replica].frame = i ? frame : NULL;
    }
    return true;
}

static bool add_replica(fleet *self, uint32_t replica, lf_budget *budget) {
    const lf_whole_profile *saved = &self->replicas[replica];
    const lf_profile *profile = saved->profile;
    lf_tally tally;
    uint64_t *hashes = lf_alloc(budget, profile->tree.frame_count * sizeof *hashes);
    bool ok = lf_tally_init(&tally, saved, budget) && hashes;
    double of_wait = lf_wait_sample_weight(&saved->status, profile);
    double of_wall = lf_sample_weight(&saved->status, profile, LF_MODE_WALL);
    double of_mode = lf_sample_weight(&saved->status, profile, self->mode);
    for (uint32_t i = 0; ok && i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        const char *operation = lf_sample_operation(profile, sample);
        lf_mode mode = mode_in(self, operation);
        lf_weight weight =
            mode == LF_MODE_WALL ? lf_sample_elapsed(sample) : sample.weights.of[mode];
        uint32_t blamed = lf_blamed(tally.stacks[sample.stack].blame);
        /* What a replica has imported says when it started, and not how it does. */
        if (weight > 0 && blamed != LF_NONE && !tally.stacks[sample.stack].is_in_import &&
            !lf_tally_is_idle(&tally, sample)) {
            const lf_frame *frame = &profile->tree.frames[blamed];
            bool is_level = lf_mode_table[mode].aggregation == LF_AGGREGATE_LEVEL;
            double of_state = sample.state == LF_STATE_RUNNING ? of_wall : of_wait;
            ok = add_weight(self, replica, is_level ? NULL : operation, frame,
                            hash_function(&saved->status.origins, frame, &hashes[blamed]),
                            (double)weight, mode == LF_MODE_WALL ? of_state : of_mode);
        }
    }
    lf_tally_release(&tally);
    lf_free(budget, hashes);
    return ok;
}

/* What its weight is divided by: calls, seconds or 1. It is 0 if the replica cannot be compared. */
static double exposure_of(const fleet *self, uint32_t replica, const char *operation) {
    const lf_whole_profile *saved = &self->replicas[replica];
    if (!operation) {
        bool is_level = lf_mode_table[self->mode].aggregation == LF_AGGREGATE_LEVEL;
        return is_level ? 1 : (double)saved->profile->sampled / LF_SECOND;
    }
    for (uint32_t i = 0; saved->operations && i < saved->operations->count; i++) {
        const lf_operation_row *row = &saved->operations->rows[i];
        if (!strcmp(row->name, operation)) {
            return (double)row->count + (row->slowest_count && row->slowest->ongoing);
        }
    }
    return 0;
}

/* The median rate of the other replicas; negative if there are none. Of two in the middle it is the
 * lower, so that both slow ones of four are named. */
static double usual_rate(const fleet *self, const fleet_row *row, uint32_t replica) {
    uint32_t count = 0;
    for (uint32_t other = 0; other < self->count; other++) {
        double exposure = other == replica ? 0 : exposure_of(self, other, row->operation);
        if (exposure > 0) {
            self->scratch[count++] = row->in[other].weight / exposure;
        }
    }
    lf_sort(self->scratch, count, sizeof *self->scratch, lf_compare_doubles);
    return count ? self->scratch[(count - 1) / 2] : -1;
}

static bool judge(const fleet *self, const fleet_row *row, uint32_t replica, lf_outlier *outlier) {
    const fleet_row *whole = row_at(self, row->whole);
    double weight = row->in[replica].weight;
    if (!row->in[replica].frame || weight < LEAST_EXCESS / 4 * whole->in[replica].weight) {
        return false;
    }
    double exposure = exposure_of(self, replica, row->operation);
    double usual = usual_rate(self, row, replica);
    if (exposure <= 0 || usual < 0) {
        return false;
    }
    double rate = weight / exposure;
    /* Time outside operations is measured against all the work that a replica does. */
    double scale = usual_rate(self, whole, replica);
    scale = row->operation || !self->has_operations || mode_in(self, NULL) != LF_MODE_CPU
                ? scale
                : fmax(scale, LF_SECOND / 4.0);
    *outlier = (lf_outlier){replica,
                            row->in[replica].frame,
                            row->operation,
                            mode_in(self, row->operation),
                            rate,
                            usual,
                            (rate - usual) / fmax(scale, 1)};
    double error = sqrt((weight + usual * exposure) * row->in[replica].variance / weight);
    return rate >= LEAST_RATIO * usual && outlier->excess >= LEAST_EXCESS &&
           (rate - usual) * exposure >= LEAST_ERRORS * error;
}

static int greatest_first(const void *left, const void *right) {
    return LF_COMPARE(((const lf_outlier *)right)->excess, ((const lf_outlier *)left)->excess);
}

bool lf_find_outliers(const lf_whole_profile *replicas, uint32_t count, lf_mode mode,
                      lf_array *outliers) {
    lf_budget *budget = outliers->budget;
    size_t row_size = sizeof(fleet_row) + count * sizeof *(fleet_row){0}.in;
    fleet self = {replicas, count, mode, .rows = lf_table_of(budget, row_size, sizeof(uint64_t)),
                  lf_alloc(budget, count * sizeof(double))};
    bool ok = self.scratch;
    for (uint32_t i = 0; i < count; i++) {
        self.has_operations |= replicas[i].operations && replicas[i].operations->count;
    }
    for (uint32_t i = 0; ok && i < count; i++) {
        ok = add_replica(&self, i, budget);
    }
    for (uint32_t i = 0; ok && i < self.rows.rows.count; i++) {
        for (uint32_t replica = 0; ok && replica < count; replica++) {
            lf_outlier outlier;
            ok = !judge(&self, row_at(&self, i), replica, &outlier) ||
                 lf_array_append(outliers, &outlier, 1);
        }
    }
    lf_sort(outliers->items, outliers->count, outliers->item_size, greatest_first);
    lf_table_release(&self.rows);
    lf_free(budget, self.scratch);
    return ok;
}
