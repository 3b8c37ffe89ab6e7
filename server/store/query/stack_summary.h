/* Where one stretch of a thread's time went, in a few dozen rows however long it is; and the one
 * real stack that stands for it best. Inside the store; server thread only. */
#ifndef LF_STORE_QUERY_STACK_SUMMARY_H
#define LF_STORE_QUERY_STACK_SUMMARY_H

#include "model/stacks.h"

typedef enum { LF_COMPUTING, LF_WAITING, LF_WAITING_FOR_GIL, LF_DOINGS } lf_doing;

static inline lf_doing lf_doing_of(lf_state state) {
    return state == LF_STATE_RUNNING    ? LF_COMPUTING
           : state == LF_STATE_GIL_WAIT ? LF_WAITING_FOR_GIL
                                        : LF_WAITING;
}

typedef struct {
    uint32_t stack; /* or LF_NONE */
    lf_doing doing;
} lf_summary_row;

lf_array lf_stack_summary_of(lf_budget *budget);

/* `time` is positive, and the place has a stack. False without memory. */
bool lf_stack_summary_add(lf_array *stays, const lf_stacks *stacks, lf_summary_row place,
                          lf_time time);

/* The heaviest line at the end of the heaviest branch, by function. If most of the time went on
 * one kind of doing, the place is of that kind. No stack if there are no stays.
 * It uses the nodes' scratch, but not their marks. */
lf_summary_row lf_stack_summary_heaviest(const lf_array *stays, lf_stacks *stacks);

void lf_stack_summary_each_stack(lf_array *stays, const lf_stacks *stacks, lf_table_action *act);

#endif
