/* A tally that the store feeds as it ingests: the common part of a recording and a live view.
 * Inside the store; server thread only.
 *
 * A view's tally is the change since its last update, by stack. When that can no longer be known
 * the view is spoiled, and starts again from a snapshot. A recording's tally is by all that its
 * profile keeps apart; it is never spoiled, so it keeps its stacks alive and gives up detail when
 * it must. */
#ifndef LF_STORE_WATCH_H
#define LF_STORE_WATCH_H

#include "store/filter.h"
#include "store/view.h"

typedef struct {
    lf_row row;
    lf_key key;        /* a view's rows are keyed by the first half */
    lf_time weights[]; /* of the filter's modes */
} lf_tally_row;

typedef struct lf_watch {
    struct lf_watch *next;
    lf_store *store;
    lf_filter filter;
    lf_time from; /* earlier weights are not wanted; for a view, a bound that folding respects */
    lf_time until;
    lf_table tally;
    lf_weights spill; /* of [overflow] on LF_OTHER */

    bool is_view;
    bool spoiled;
    uint64_t batches; /* that the view's last update had seen */
    lf_array exited;  /* lf_gone: threads that were listed then, and have gone since */
    lf_array gone;    /* the same for groups of tasks */
} lf_watch;

/* A view starts spoiled. */
void lf_watch_open(lf_watch *watch, lf_store *store, const lf_query *query, lf_budget *budget,
                   bool is_view);
void lf_watch_close(lf_watch *watch);
void lf_watch_spoil(lf_watch *watch);

/* Takes the time before `from` out of a view. */
void lf_watch_slide(lf_watch *watch, lf_time from);

/* A recording's weights. */
lf_source lf_watch_source(const lf_watch *watch);

/* --- What the store tells them --- */

/* `end` is that of the sample's batch. */
void lf_watches_sample(lf_store *store, lf_time time, lf_time end, const lf_entry *entry);

/* The part that an open span has just grown by. */
void lf_watches_span(lf_store *store, const lf_span *span);

void lf_watches_exit(lf_store *store, uint32_t thread);
void lf_watches_group_gone(lf_store *store, const lf_group *group);

/* Renames the thread, and moves its time into or out of the views that filter by name. */
void lf_watches_rename(lf_store *store, uint32_t thread, uint32_t name);

/* Before a thread's weights go to the [other] that is its `heir`. */
void lf_watches_forget(lf_store *store, uint32_t thread, uint32_t heir);

/* Before LF_OTHER ceases to be known as the sole process's. */
void lf_watches_disown(lf_store *store);

/* Before the history's labels change. */
void lf_watches_relabel(lf_store *store);

/* Spoils every view. */
void lf_watches_spoil(lf_store *store);

/* Whether a view's window begins between the two, or on one of them. */
bool lf_watches_begin_in(const lf_store *store, lf_time from, lf_time to);

/* Makes recordings let go of forgotten threads and, with `thin`, of their lighter stacks. */
void lf_watches_shrink(lf_store *store, bool thin);

#endif
