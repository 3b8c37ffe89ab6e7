/* A table that the store feeds as it ingests: the common part of a recording and a live view.
 * Inside the store; server thread only.
 *
 * A view's table is the change since its last update, by stack. When that can no longer be known
 * the view is invalidated, and starts again from a snapshot. A recording's table is by all that its
 * profile keeps apart; it is never invalidated, so it keeps its stacks alive and gives up detail
 * when it must. */
#ifndef LF_STORE_QUERY_SUBSCRIPTION_H
#define LF_STORE_QUERY_SUBSCRIPTION_H

#include "store/query/filter.h"
#include "store/query/live_view.h"

typedef struct {
    lf_row row;
    lf_key key;          /* of a view: see lf_subscription_view_key */
    lf_weight weights[]; /* of the filter's modes */
} lf_subscription_row;

typedef struct lf_subscription {
    struct lf_subscription *next;
    lf_store *store;
    lf_filter filter;
    lf_time from; /* earlier weights are not wanted; for a view, a bound that folding respects */
    lf_time until;
    lf_table sums;
    lf_weights spill; /* of [overflow] on LF_OTHER_THREAD */

    bool is_view;
    bool is_stale;
    uint64_t batches; /* that the view's last update had seen */
    lf_array exited;  /* lf_gone: threads that were listed then, and have gone since */
    lf_array gone;    /* the same for groups of tasks */
} lf_subscription;

#define LF_EACH_SUBSCRIPTION(name, store)                                                          \
    for (lf_subscription * (name) = (store)->subscriptions; (name); (name) = (name)->next)

/* A view starts invalidated. */
void lf_subscription_open(lf_subscription *subscription, lf_store *store, const lf_query *query,
                          lf_budget *budget, bool is_view);
void lf_subscription_close(lf_subscription *subscription);
void lf_subscription_invalidate(lf_subscription *subscription);

/* A view's key has only two fields. `stack` is the stack as it is shown. `thread` holds the string
 * of the operation's name if the view is by operation, and else 0. */
lf_key lf_subscription_view_key(const lf_subscription *subscription, lf_key key);

/* Takes the time before `from` out of a view. */
void lf_subscription_slide(lf_subscription *subscription, lf_time from);

/* A recording's weights. */
lf_sample_source lf_subscription_source(const lf_subscription *subscription);

/* --- What the store tells them --- */

/* `end` is that of the sample's batch. */
void lf_subscriptions_sample(lf_store *store, lf_time time, lf_time end,
                             const lf_bucket_entry *entry);

/* The part that an open span has just grown by. */
void lf_subscriptions_span(lf_store *store, const lf_span *span);

/* A block comes into a heap, or with a `sign` of -1 leaves it. It may be an empty slot. */
void lf_subscriptions_block(lf_store *store, const lf_heap_block *block, int sign);

void lf_subscriptions_exit(lf_store *store, uint32_t thread);
void lf_subscriptions_group_gone(lf_store *store, const lf_group *group);

/* Renames the thread, and moves its time into or out of the views that filter by name. */
void lf_subscriptions_rename(lf_store *store, uint32_t thread, uint32_t name);

/* Before a thread's weights go to the [other] that is its `successor`. */
void lf_subscriptions_forget(lf_store *store, uint32_t thread, uint32_t successor);

/* Before LF_OTHER_THREAD ceases to be known as the sole process's. */
void lf_subscriptions_second_process(lf_store *store);

/* Before the history's labels change. */
void lf_subscriptions_relabel(lf_store *store);

/* Invalidates every view, or those of the heap. */
void lf_subscriptions_invalidate(lf_store *store);
void lf_subscriptions_invalidate_heap(lf_store *store);

/* Whether a view's window begins between the two, or on one of them. */
bool lf_subscriptions_begin_in(const lf_store *store, lf_time from, lf_time to);

/* Makes recordings let go of forgotten threads. */
void lf_subscriptions_shrink(lf_store *store);

/* The recordings that began by `latest` give [overflow] their lighter half. False if none has any.
 */
bool lf_subscriptions_thin(lf_store *store, lf_time latest);

#endif
