/* Where one stretch of a thread's time went, in a few dozen rows however long it is; and the one
 * real stack that stands for it best. Inside the store; server thread only. */
#ifndef LF_STORE_QUERY_TIME_SUMMARY_H
#define LF_STORE_QUERY_TIME_SUMMARY_H

#include "model/stacks.h"

typedef enum { LF_COMPUTING, LF_WAITING, LF_WAITING_FOR_GIL, LF_ACTIVITY_KINDS } lf_activity_kind;

static inline lf_activity_kind lf_activity_kind_of(lf_state state) {
    return state == LF_STATE_RUNNING    ? LF_COMPUTING
           : state == LF_STATE_GIL_WAIT ? LF_WAITING_FOR_GIL
                                        : LF_WAITING;
}

typedef struct {
    uint32_t stack; /* or LF_NONE */
    lf_activity_kind activity;
} lf_activity_at;

lf_array lf_time_summary_of(lf_budget *budget);

/* `time` is positive, and the place has a stack. False without memory. */
bool lf_time_summary_add(lf_array *summary, const lf_stacks *stacks, lf_activity_at place,
                         lf_time time);

/* The heaviest line at the end of the heaviest branch, by function. If most of the time went on
 * one kind of activity, the place is of that kind. No stack if there are no entries.
 * It uses the nodes' scratch, but not their marks. */
lf_activity_at lf_time_summary_heaviest(const lf_array *summary, lf_stacks *stacks);

/* The same, without the inner functions that have under a quarter of that activity's time: work
 * that is spread over many callees is their caller's. */
lf_activity_at lf_time_summary_typical(const lf_array *summary, lf_stacks *stacks);

void lf_time_summary_each_stack(lf_array *summary, const lf_stacks *stacks, lf_table_action *act);

#endif
