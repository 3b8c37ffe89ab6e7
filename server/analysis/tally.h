/* A profile's weight, summed by the user's lines, entry points and functions. Any
 * thread. A function is known by the index of its first frame. */
#ifndef LF_ANALYSIS_TALLY_H
#define LF_ANALYSIS_TALLY_H

#include "analysis/blame.h"
#include "model/weights.h"
#include "model/whole_profile.h"

/* Boyer and Moore's majority vote, which finds what has over half of a weight with no table. One
 * pass over the samples finds the only candidate that can, and a second counts its weight. */
typedef struct {
    uint32_t candidate;
    lf_weight lead; /* the second time round, the candidate's weight */
} lf_vote;

static inline void lf_vote_add(lf_vote *vote, bool is_recount, uint32_t choice, lf_weight weight) {
    if (choice == vote->candidate) {
        vote->lead += weight;
    } else if (!is_recount) {
        vote->candidate = weight > vote->lead ? choice : vote->candidate;
        vote->lead = weight > vote->lead ? weight - vote->lead : vote->lead - weight;
    }
}

/* The one with over half of `weight`, or LF_NONE. */
static inline uint32_t lf_vote_winner(lf_vote vote, lf_weight weight) {
    return vote.lead > weight / 2 ? vote.candidate : LF_NONE;
}

typedef struct {
    lf_weight weight;
    lf_weight second; /* see lf_tally_kind */
    lf_vote callee;   /* see lf_tally_callee */
    lf_vote caller;   /* the outermost own function that a library called: a test, a handler */
    lf_vote state;
} lf_tally_row;

/* The library that a run of frames is in. */
typedef struct {
    uint32_t frame;    /* one of the library's, or LF_NONE */
    bool is_installed; /* it is not the standard library */
} lf_tally_package;

typedef struct {
    lf_blame blame;
    uint32_t caller; /* as in a row; these two may be LF_NONE */
    uint32_t entry;  /* the nearest stack that ends in an entry point */
    uint32_t import; /* the frame of the outermost import that is not of the user's, or LF_NONE */
    lf_tally_package package;
    lf_tally_package called; /* of the frames below the user's innermost */
    bool is_in_import;
    uint8_t entries;
    uint8_t among;  /* a bit for each of the heaviest functions that is in it */
    bool is_in_own; /* its innermost Python frame is an own function */
} lf_tally_stack;

typedef struct {
    lf_time wall;
    lf_vote line;
    bool is_idle;  /* not a main thread, in no operation, and nearly always waiting at one line */
    uint8_t among; /* a bit for each of the heaviest lines that it is idle at */
} lf_tally_thread;

typedef struct {
    lf_budget *budget;
    const lf_whole_profile *saved;
    bool has_own;        /* if not, the rows are the lines of libraries */
    bool is_serving;     /* it has operations, so its start-up gives way */
    uint32_t *functions; /* by frame */
    uint32_t *lines;     /* by frame: the one that names its line */
    lf_traits *traits;   /* by frame */
    lf_tally_stack *stacks;
    lf_tally_thread *threads;

    /* Of the latest count. */
    lf_tally_row *rows; /* by frame */
    lf_weight total;    /* with what went to no row */
    lf_weight in_rows;
    lf_weight start_up; /* of the total; it is in no row */
} lf_tally;

/* Release it either way. */
bool lf_tally_init(lf_tally *tally, const lf_whole_profile *saved, lf_budget *budget);
void lf_tally_release(lf_tally *tally);

/* Whether it is of the imports of a service that has gone on to serve. Not so for a level, such as
 * the heap: what the imports have allocated is still there. */
bool lf_tally_is_start_up(const lf_tally *tally, lf_sample sample, lf_mode mode);

/* Whether its thread only waits for work there. */
bool lf_tally_is_idle(const lf_tally *tally, lf_sample sample);

/* The function that the sample is in: the innermost. But of a wait in a lock, a queue or a
 * scheduler, it is the library's function that has called that, such as a connection pool's, if
 * there is one below the user's code and below the frame `line`. */
uint32_t lf_tally_callee(const lf_tally *tally, lf_sample sample, uint32_t line);

/* Its wall time, with that in which an operation's task was suspended. */
static inline lf_time lf_sample_elapsed(lf_sample sample) {
    return lf_weights_with_awaits(sample.weights).of[LF_MODE_WALL];
}

typedef enum {
    LF_TALLY_LINES,     /* by own line, with the libraries' code that it calls */
    LF_TALLY_WAITS,     /* likewise, the time when threads that are not idle did not run */
    LF_TALLY_CPU_WAITS, /* likewise, the time waiting for a CPU; `second` is with that on one */
    LF_TALLY_IDLE,      /* likewise of idle threads; `second` is their number */
    LF_TALLY_ENTRIES,   /* of threads that are not idle, by entry point; `second` is CPU time */
    LF_TALLY_FUNCTIONS, /* by innermost function; `second` is its time with its callees' */
} lf_tally_kind;

enum { LF_TALLY_ROWS = 8 };

/* Counts, and gives the heaviest rows, at most LF_TALLY_ROWS, and their number. */
size_t lf_tally_count(lf_tally *tally, lf_tally_kind kind, lf_mode mode, uint32_t *heaviest);

#endif
