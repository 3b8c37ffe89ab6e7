/* Which frame of a stack to blame, and whether a stack only waits for work. An offline page must
 * tell both by itself, so tests/rule_vectors.json holds it to the same answers. Any thread. */
#ifndef LF_ANALYSIS_BLAME_H
#define LF_ANALYSIS_BLAME_H

#include "analysis/origin.h"

/* What the rules know of a frame, as bits. A native frame has none. */
enum {
    LF_TRAIT_MARKER = 1 << 0,
    LF_TRAIT_PYTHON = 1 << 1,
    LF_TRAIT_OWN = 1 << 2,       /* the user's code, which has none of those below */
    LF_TRAIT_WRAPPER = 1 << 3,   /* it waits, schedules or matches for its caller */
    LF_TRAIT_RUNS_LOOP = 1 << 4, /* whoever started the loop is not to blame for its callbacks */
    LF_TRAIT_WAITS_FOR_WORK = 1 << 5, /* whoever called it */
    LF_TRAIT_PRIMITIVE = 1 << 6,      /* a wait in it is idle or not by its caller */
    LF_TRAIT_DISPATCHER = 1 << 7,     /* such a caller, whose waits are idle */
    LF_TRAIT_STARTS_THREAD = 1 << 8,
    LF_TRAIT_CONTEXT = 1 << 9, /* a context frame: it is not Python, but may be the user's own */
    LF_TRAIT_BLOCKS = 1 << 10, /* waits of every cause end in it, so its name explains none */
};
typedef uint16_t lf_traits;

lf_traits lf_traits_of(const lf_origins *origins, const lf_frame *frame);

/* Whether it is a comprehension or a lambda, which is a part of the line that has it. */
bool lf_frame_is_inline(const lf_frame *frame);

/* The candidates in a stack, by whatever ids the caller gives frames; each may be LF_NONE. */
typedef struct {
    uint32_t own;       /* the innermost of the user's: a function, a class or a template */
    uint32_t own_code;  /* the innermost of the user's functions */
    uint32_t unwrapped; /* the innermost Python frame that is no wrapper, or else the innermost */
    uint32_t innermost; /* Python frame */
    lf_traits traits;   /* of `innermost` */
    bool is_wrapped;    /* `unwrapped` is only a wrapper */
} lf_blame;

#define LF_NO_BLAME ((lf_blame){LF_NONE, LF_NONE, LF_NONE, LF_NONE, 0, true})

/* The candidates of a stack with one more frame at its inner end. */
lf_blame lf_blame_call(lf_blame caller, uint32_t id, lf_traits traits);

static inline uint32_t lf_blamed(lf_blame blame) {
    return blame.own != LF_NONE ? blame.own : blame.unwrapped;
}

/* Whether the stack is a pool's, a server's or a thread's own wait for something to do.
 * `traits` is by frame. */
bool lf_waits_for_work(const lf_stack_tree *tree, const lf_traits *traits, uint32_t stack);

/* A thread that waits in one place for this much of a window is idle there, whatever the place. */
enum { LF_PARKED_PERCENT = 90 };

#endif
