/* A profile's time, summed by the user's lines, entry points and functions. Inside text; any
 * thread. A function is known by the index of its first frame. */
#ifndef LF_FORMATS_TEXT_TALLY_H
#define LF_FORMATS_TEXT_TALLY_H

#include "model/whole_profile.h"

/* Finds what has over half of a weight, with no table: see every vote once to find the only one
 * that can, and then again to count it. */
typedef struct {
    uint32_t candidate;
    lf_time lead; /* the second time round, the candidate's weight */
} lf_vote;

/* The one with over half of `weight`, or LF_NONE. */
static inline uint32_t lf_vote_winner(lf_vote vote, lf_time weight) {
    return vote.lead > weight / 2 ? vote.candidate : LF_NONE;
}

typedef struct {
    lf_time weight;
    lf_time second; /* see lf_tally_kind */
    lf_vote callee; /* the innermost function */
    lf_vote caller; /* the outermost own function that a library called: a test, a handler */
    lf_vote state;
} lf_tally_row;

typedef struct {
    uint32_t line;   /* the innermost own frame; these three may be LF_NONE */
    uint32_t caller; /* as in a row */
    uint32_t entry;  /* the nearest stack that ends in an entry point */
    uint8_t entries;
    uint8_t among;  /* a bit for each of the heaviest functions that is in it */
    bool is_in_own; /* its innermost Python frame is an own function */
} lf_tally_stack;

typedef struct {
    lf_time wall;
    lf_vote line;
    bool is_idle; /* not a main thread, in no operation, and nearly always waiting at one line */
} lf_tally_thread;

typedef struct {
    lf_budget *budget;
    const lf_saved *saved;
    bool has_own;        /* if not, every Python frame stands in for the user's */
    uint32_t *functions; /* by frame */
    lf_tally_stack *stacks;
    lf_tally_thread *threads;

    /* Of the latest count. */
    lf_tally_row *rows; /* by frame */
    lf_time total;      /* with what went to no row */
    lf_time in_rows;
} lf_tally;

/* Release it either way. */
bool lf_tally_init(lf_tally *tally, const lf_saved *saved, lf_budget *budget);
void lf_tally_release(lf_tally *tally);

typedef enum {
    LF_TALLY_LINES,     /* by own line, with the libraries' code that it calls */
    LF_TALLY_WAITS,     /* likewise, the time when threads that are not idle did not run */
    LF_TALLY_IDLE,      /* likewise of idle threads; `second` is their number */
    LF_TALLY_ENTRIES,   /* of threads that are not idle, by entry point; `second` is CPU time */
    LF_TALLY_FUNCTIONS, /* by innermost function; `second` is its time with its callees' */
} lf_tally_kind;

enum { LF_TALLY_ROWS = 8 };

/* Counts, and gives the heaviest rows, at most LF_TALLY_ROWS, and their number. */
size_t lf_tally_count(lf_tally *tally, lf_tally_kind kind, lf_mode mode, uint32_t *heaviest);

#endif
