/* A table that the store adds to as it ingests: the common part of a recording and a live feed.
 * Inside the store; server thread only.
 *
 * A feed's table is the change since its last update, by stack. When that can no longer be known
 * the feed is invalidated, and starts again from a snapshot. A recording's table is by all that its
 * profile keeps apart; it is never invalidated, so it keeps its stacks alive and gives up detail
 * when it must. */
#ifndef LF_STORE_QUERY_SUBSCRIPTION_H
#define LF_STORE_QUERY_SUBSCRIPTION_H

#include "store/query/filter.h"
#include "store/query/live_feed.h"

typedef struct {
    lf_row row;
    lf_key key;          /* of a feed: see lf_subscription_feed_key */
    lf_weight weights[]; /* of the filter's modes */
} lf_subscription_row;

typedef struct lf_subscription {
    struct lf_subscription *next;
    lf_store *store;
    lf_filter filter;
    lf_time from; /* earlier weights are not wanted; for a feed, a bound that coarsening keeps */
    lf_time until;
    lf_table sums;
    lf_weights spill; /* of [overflow] on LF_OTHER_THREAD */

    bool is_feed;
    bool is_stale;
    uint64_t batches; /* that the feed's last update had seen */
    lf_array exited;  /* lf_gone: threads that were listed then, and have gone since */
    lf_array gone;    /* the same for groups of tasks */
} lf_subscription;

#define LF_EACH_SUBSCRIPTION(name, store)                                                          \
    for (lf_subscription * (name) = (store)->subscriptions; (name); (name) = (name)->next)

/* A feed starts invalidated. */
void lf_subscription_open(lf_subscription *subscription, lf_store *store, const lf_query *query,
                          lf_budget *budget, bool is_feed);
void lf_subscription_close(lf_subscription *subscription);
void lf_subscription_invalidate(lf_subscription *subscription);

/* A feed's key has only two fields. `stack` is the stack as it is shown. `thread` holds the string
 * of the operation's name if the feed is by operation, and else 0. */
lf_key lf_subscription_feed_key(const lf_subscription *subscription, lf_key key);

/* Takes the time before `from` out of a feed. */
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

/* Renames the thread, and moves its time into or out of the feeds that filter by name. */
void lf_subscriptions_rename(lf_store *store, uint32_t thread, uint32_t name);

/* Before a thread's weights go to the [other] that is its `successor`. */
void lf_subscriptions_forget(lf_store *store, uint32_t thread, uint32_t successor);

typedef enum { LF_ALL_FEEDS, LF_FEEDS_OF_HEAP, LF_FEEDS_BY_PID, LF_FEEDS_BY_LABEL } lf_feed_choice;

/* For a change that no delta can express. */
void lf_subscriptions_invalidate(lf_store *store, lf_feed_choice choice);

/* Whether a feed's window begins between the two, or on one of them. */
bool lf_subscriptions_begin_in(const lf_store *store, lf_time from, lf_time to);

/* Makes recordings let go of forgotten threads. */
void lf_subscriptions_shrink(lf_store *store);

/* Recordings that began by `latest` give [overflow] their lighter half. False if all are empty. */
bool lf_subscriptions_thin(lf_store *store, lf_time latest);

#endif
