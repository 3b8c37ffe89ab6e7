/* The lists that the store answers with: of threads, tasks, findings and operations. Read-only
 * plain data; one thread at a time. A point in time is Unix microseconds, and a `stack` is an index
 * into the list's tree, or LF_NONE. */
#ifndef LF_MODEL_LISTS_H
#define LF_MODEL_LISTS_H

#include "model/finding_kinds.h"
#include "model/operation_table.h"
#include "model/profile.h"

typedef struct {
    lf_stack_tree tree;
    const lf_thread_row *threads;
    uint32_t thread_count;
} lf_thread_list;

typedef struct {
    uint64_t id;
    uint32_t pid;
    uint32_t kind; /* lf_task_kind */
    lf_time since;
    uint32_t stack;
    uint32_t counts[LF_TASK_STATES];
} lf_group_row;

typedef struct {
    uint64_t id;
    uint64_t group;
    lf_time since;
    const char *name;
    uint32_t pid;
    uint32_t thread;
    uint32_t stack;
    uint32_t awaits;
    uint32_t first_waiter; /* an index into the list's `waiters` */
    uint16_t waiter_count;
    uint8_t kind;  /* lf_task_kind */
    uint8_t state; /* lf_task_state */
} lf_task_row;

typedef struct {
    uint64_t id;
    const char *kind; /* static */
    const char *summary;
    lf_time start;
    lf_time duration;
    uint32_t pid;
    uint32_t thread;
    uint32_t stack;
    bool ongoing;

    bool has_cycle; /* and so the next three; it has no members if they found no room */
    bool certain;
    uint8_t member_count;
    uint32_t first_member; /* an index into the `members` that come with the row */

    const char *operation; /* or NULL */
    uint64_t operation_id; /* of the one call that it is about, or 0 */

    uint64_t group;     /* the same for the repeats of one fault, in any process */
    const char *figure; /* its measure in a few words, such as "20 ms to 401 ms"; or NULL */
    const char *detail; /* these two are what the kind's row calls them; NULL and 0 if nothing */
    int64_t amount;
    lf_time baseline_from; /* the window that it was compared with, or zeros */
    lf_time baseline_to;
} lf_finding_row;

typedef struct {
    const char *name;
    uint32_t thread;
    uint32_t stack;       /* or LF_NONE */
    uint32_t waits_for;   /* lf_deadlock_wait */
    const char *lock;     /* that it waits for; this and the next may be empty */
    const char *taken_at; /* where the next member took it: "pay (shop/cart.py:12)" */
} lf_member_row;

static inline int64_t lf_group_size(const lf_group_row *group) {
    return (int64_t)group->counts[LF_TASK_RUNNING] + group->counts[LF_TASK_READY] +
           group->counts[LF_TASK_SUSPENDED];
}

typedef struct {
    uint64_t total;
    uint64_t omitted;
} lf_task_totals;

typedef struct {
    lf_stack_tree tree;
    const lf_group_row *groups; /* largest first */
    const lf_task_row *tasks;
    const uint64_t *waiters;
    uint32_t group_count;
    uint32_t task_count;
    lf_task_totals task_totals;
    uint64_t next_offset; /* the total or more on the last page */
} lf_task_list;

typedef struct {
    lf_stack_tree tree;
    const lf_finding_row *findings; /* newest first */
    const lf_member_row *members;
    uint32_t finding_count;
    uint64_t findings_dropped;
} lf_finding_list;

#endif
