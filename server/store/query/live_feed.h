/* A live feed: the snapshot and the deltas that keep one client of the stream equal to a fresh
 * query. Server thread only. */
#ifndef LF_STORE_QUERY_LIVE_FEED_H
#define LF_STORE_QUERY_LIVE_FEED_H

#include "base/array.h"
#include "store/query/query.h"

typedef struct lf_feed lf_feed;

typedef struct {
    uint32_t id;
    lf_frame frame;
} lf_new_frame;

typedef struct {
    uint32_t id;
    uint32_t parent; /* or LF_NONE */
    uint32_t frame;
} lf_new_stack;

typedef struct {
    uint32_t stack;
    lf_weight change;
    const char *operation; /* empty for none, and unless the feed is by operation */
} lf_change;

/* A thread or a group of tasks. */
typedef struct {
    uint64_t id;
    uint32_t pid;
} lf_gone;

/* Ids are the store's. The text is valid until the store changes. */
typedef struct {
    bool is_snapshot;
    lf_time from; /* Unix microseconds */
    lf_time to;
    lf_time settled;       /* see lf_store_settled */
    lf_time sampled_until; /* `to`, unless sampling is off */
    lf_time sampled;       /* how long it was on in the window */
    lf_array frames;       /* lf_new_frame */
    lf_array stacks;       /* lf_new_stack, each after its parent */
    lf_array changes;      /* lf_change */
    lf_array threads;      /* lf_thread_row */
    lf_array exits;        /* lf_gone */

    lf_task_totals task_totals;
    lf_array groups;      /* lf_group_row, largest first */
    lf_array gone_groups; /* lf_gone */

    uint64_t first_finding; /* the lowest id that is kept */
    uint64_t findings_dropped;
    lf_array findings; /* lf_finding_row, oldest first */
    lf_array members;  /* lf_member_row */
} lf_update;

/* NULL without memory. */
lf_feed *lf_feed_new(lf_store *store, const lf_query *query, lf_budget *budget);
void lf_feed_free(lf_feed *feed);

/* All that has changed since the last update, or a snapshot. All but its threads come to about
 * `room` bytes of text at most: a snapshot leaves out the smallest groups and the oldest findings
 * that are over. False without memory. Release the update either way. */
bool lf_feed_update(lf_feed *feed, size_t room, lf_update *update);
void lf_update_release(lf_update *update);

/* Whether the next update is known to be a snapshot, which takes far more room than a delta. */
bool lf_feed_needs_snapshot(const lf_feed *feed);

/* The last update did not reach the client, so the next is a snapshot. */
void lf_feed_restart(lf_feed *feed);

#endif
