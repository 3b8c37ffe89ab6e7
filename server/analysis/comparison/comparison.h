/* What got slower or faster between two runs. Weight in the operations that both have is compared
 * a call, and apart from the rest. For the command line, not for a host; any thread. */
#ifndef LF_ANALYSIS_COMPARISON_COMPARISON_H
#define LF_ANALYSIS_COMPARISON_COMPARISON_H

#include "analysis/significance.h"
#include "base/table.h"
#include "model/whole_profile.h"

enum { LF_BEFORE, LF_AFTER, LF_RUNS };
enum { LF_IN_OPERATIONS, LF_OUTSIDE_OPERATIONS, LF_SIDES };

/* A call that changes by this factor has changed, whatever else has too. */
#define LF_BEYOND_THE_MACHINE 2.0

/* Weights here are in the mode's unit. */
typedef struct {
    const char *name; /* the caller sets these three */
    const lf_whole_profile *saved;
    lf_mode mode;
    double sample_weight;
    double total;
    double unexplained; /* it has no stack, and is not in the total */
} lf_compared_run;

/* The same in both runs, wherever its file has moved. */
typedef struct {
    lf_row row;
    uint64_t hash;                   /* the key: of its module and its name */
    uint64_t module;                 /* a hash; of the file's name if it has no module */
    const lf_frame *frames[LF_RUNS]; /* NULL in a run that lacks it */
    bool is_own;
    uint32_t moved_to; /* the function that it is in the second run; mostly itself */
} lf_compared_function;

/* The user's own functions that a stack passes through; or else the one frame that is to blame. */
typedef struct {
    lf_row row;
    uint32_t caller; /* a path, or LF_NONE; these two are the key */
    uint32_t function;
} lf_call_path;

typedef struct {
    lf_row row;
    uint64_t hash; /* the key: of its name */
    const char *name;
    const lf_operation_row *rows[LF_RUNS]; /* NULL in a run that lacks it */
    uint32_t stratum;                      /* LF_NONE unless both runs have calls of it */
    lf_sample_counts counts;
    lf_change_verdict verdict;
    double ratio; /* by itself; NaN with too few samples */
} lf_compared_operation;

/* The samples of one path in one operation. */
typedef struct {
    lf_row row;
    uint32_t path;      /* these two are the key */
    uint32_t operation; /* or LF_NONE */
    uint32_t stratum;
    uint32_t change; /* that explains it, or LF_NONE */
    lf_sample_counts counts;
} lf_path_samples;

typedef struct {
    uint32_t function;
    uint32_t index; /* among the real changes of its side; LF_NONE if it is part of the rest */
    uint8_t side;
    bool is_nearly_all;   /* of the weight that changed throughout */
    double before, after; /* for the amount of work in the second run */
    double effect;        /* the weight in the second run that the change accounts for */
    lf_change_verdict verdict;
} lf_function_change;

typedef struct {
    lf_table samples; /* lf_path_samples */
    lf_judge judge;
    double common_ratio; /* by which all that no change explains has changed; 1 if it has not */
} lf_comparison_side;

typedef struct {
    lf_budget *budget;
    bool failed; /* for lack of memory */
    lf_compared_run runs[LF_RUNS];
    lf_table functions;    /* lf_compared_function */
    lf_table first_lines;  /* of functions, by hash; a mark has a bit for each run that has it */
    lf_table paths;        /* lf_call_path */
    lf_table operations;   /* lf_compared_operation */
    lf_array exposures;    /* double, by stratum of the operations */
    lf_array fewest_calls; /* likewise */
    double outside_exposure;
    lf_comparison_side sides[LF_SIDES];
    lf_array
        changes; /* lf_function_change: the real ones, and each function's own part of the rest */
    double left_out; /* in operations that have calls in one run only */
    bool has_common_code;
} lf_comparison;

/* `self` is zeros but for `budget` and the runs. False without memory; release it either way. */
bool lf_compare(lf_comparison *self);
void lf_comparison_release(lf_comparison *self);

typedef struct {
    bool has_callees;
    const char *caller; /* of nearly all of it, or NULL */
    double calls;       /* in the second run, of the operations that it is in; 1 outside those */
} lf_change_details;

/* It reads all the samples, so ask only for the changes that are shown. */
lf_change_details lf_change_details_of(lf_comparison *self, const lf_function_change *change);

/* Gives a frame of the function, the second run's if it can, and the origins that go with it. */
const lf_frame *lf_compared_frame(const lf_comparison *self, uint32_t function,
                                  const lf_origins **origins);

/* --- Inside this folder --- */

static inline lf_compared_function *lf_function_at(const lf_comparison *self, uint32_t index) {
    return lf_table_at(&self->functions, index);
}

static inline const lf_call_path *lf_path_at(const lf_comparison *self, uint32_t index) {
    return lf_table_at(&self->paths, index);
}

/* The index of the row with that key; 0, and `failed`, without memory. */
uint32_t lf_comparison_intern(lf_comparison *self, lf_table *table, const void *key);

/* Interns the functions of both runs, and finds those that have moved. */
void lf_match_functions(lf_comparison *self);

/* The path of each of the run's stacks, for the caller to free; NULL without memory. */
uint32_t *lf_paths_of_stacks(lf_comparison *self, int run);

/* Adds the changes of both sides, and the verdicts on the operations. */
void lf_find_changes(lf_comparison *self);

#endif
