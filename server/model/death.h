/* What is known of a process that was killed or crashed. It has no pointers, since the owner sends
 * its workers one about itself in advance. Any thread. */
#ifndef LF_MODEL_DEATH_H
#define LF_MODEL_DEATH_H

#include "model/process.h"
#include "model/profile.h"
#include "model/stacks.h"

enum { LF_HELD_STACKS = 3, LF_HELD_STACK_SIZE = 4096 };

/* A stack that held memory, apart from any store. A deep one keeps its inner frames. */
typedef struct {
    lf_weight bytes; /* 0 if there is no such stack */
    uint32_t size;
    char frames[LF_HELD_STACK_SIZE];
} lf_held_stack;

typedef struct {
    lf_process_row process;               /* as last known, with how it ended */
    lf_weight heap;                       /* all of its sampled live memory */
    lf_held_stack stacks[LF_HELD_STACKS]; /* heaviest first */
} lf_death;

/* Takes the stack of that index in the tree, with its own weight. */
void lf_held_stack_fill(lf_held_stack *held, const lf_stack_tree *tree, uint32_t stack);

/* Its id among `stacks`, or LF_NONE. It trusts nothing in `held`. */
uint32_t lf_held_stack_intern(const lf_held_stack *held, lf_stacks *stacks);

#endif
