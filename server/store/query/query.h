/* Questions to the store. Server thread only.
 *
 * Each answer is charged to the `budget` given, which is not the store's, and takes at most half
 * of what is free there. One that would be larger has its lightest stacks merged into [overflow],
 * and then threads into [other]; its totals stay right. So LF_NO_MEMORY means that the budget is
 * all but used up (under 128 KiB free), and nothing is then left allocated. */
#ifndef LF_STORE_QUERY_QUERY_H
#define LF_STORE_QUERY_QUERY_H

#include "model/whole_profile.h"
#include "store/store.h"

/* What the weights are taken from. Only the history has a window, and filters. */
typedef enum {
    LF_FROM_HISTORY,
    LF_FROM_TOTALS, /* see store/tables/totals.h; and the heaps */
    LF_FROM_CENSUS, /* in LF_MODE_TASKS: each thread and each task weighs 1, where it is now */
} lf_query_basis;

/* All zeros is the CPU time of every thread, by function, over all that is kept. */
typedef struct {
    lf_mode mode; /* LF_MODE_ALL implies `lines` and `split` */
    lf_query_basis basis;
    bool lines;
    bool split;          /* samples are kept apart by state and labels; a stream ignores it */
    bool by_operation;   /* a stream keeps weights apart by operation; a profile is split */
    bool has_links;      /* the profile says which spans of traces its samples belong to */
    bool has_whole_heap; /* the window's start does not cut the heap */

    /* The window, rounded outward to buckets and cut to what is kept. */
    lf_time last; /* if positive: that long before the watermark, and the next four are ignored */
    bool has_from;
    bool has_to;
    lf_time from; /* Unix microseconds, as the user gave them: the store takes off the skew */
    lf_time to;

    /* NULL, or the user's text: threads with that name match, and so do those with that id in
     * decimal. It is copied where it must last. */
    const char *thread;

    /* Task time has no state, and nor has time that lost its thread and stack at once. */
    bool by_state;
    lf_state state;

    uint32_t pid;      /* 0 for all */
    const char *label; /* NULL, or "key:value". It is copied where it must last. */

    uint8_t trace_id[LF_TRACE_ID_SIZE]; /* zeros for all; not for a recording or a stream */

    /* NULL, or a flag that any thread may set: `lf_store_query` then soon returns LF_CANCELLED. */
    const atomic_bool *cancel;
} lf_query;

typedef struct {
    lf_time from;
    lf_time to;
} lf_time_range;

/* The query's window on the timeline, not rounded. One that reaches `now` is open: its `to` is
 * INT64_MAX, so that it holds the samples dated exactly then. */
lf_time_range lf_query_range(const lf_query *query, lf_time now, lf_time skew);

/* Frees any result of the functions below. Accepts NULL. */
void lf_result_free(const void *result);

/* A `release` for an lf_whole_profile whose profile, lists and charts are such results. */
void lf_whole_profile_free_results(lf_whole_profile *saved);

/* Adds the query's filters to those that `filters` has. */
void lf_query_describe(const lf_query *query, lf_filters *filters);

/* Whether the wall time that it asks for includes the awaits of tasks: that of one operation or
 * trace does, since its tasks' threads work for others meanwhile. */
bool lf_query_has_awaits(const lf_query *query);

/* A heap is what the processes that live have not freed. That of one which has ended counts if the
 * query names it, or the window ends while it lived. LF_INVALID: the trace is not kept. */
lf_status lf_store_query(lf_store *store, const lf_query *query, lf_budget *budget,
                         lf_profile **profile);

/* The lanes of the `limit` threads that matter most, or of as many as fit. Of the query, only the
 * window, `pid` and `thread` count. */
lf_status lf_store_lanes(lf_store *store, const lf_query *query, uint32_t limit, lf_budget *budget,
                         lf_lanes **lanes);

/* At most `points` columns (1 to LF_MAX_POINTS). Of the query, only the window and `pid` count.
 * With nothing kept in the window it has one edge and no column. */
lf_status lf_store_timeline(lf_store *store, const lf_query *query, uint32_t points,
                            lf_budget *budget, lf_timeline_chart **timeline);

/* Here and below, a `pid` of 0 means all processes. */

/* The findings. Those that do not fit count as dropped: first the oldest that are over. */
lf_status lf_store_list_findings(lf_store *store, uint32_t pid, lf_budget *budget,
                                 lf_finding_list **list);

/* Takes `count` batches, which may be none, each as `lf_store_ingest` does. It answers with the
 * thread list. The batches' DUMP records add or replace rows there, and the store keeps nothing of
 * those. */
lf_status lf_store_list_threads(lf_store *store, const lf_bytes *batches, size_t count,
                                uint32_t pid, lf_budget *budget, lf_thread_list **list);

/* The rows that the samplers were asked for, over all the batches. */
typedef struct {
    uint32_t offset;
    uint32_t limit;
} lf_page;

/* Takes batches likewise, and answers with the listings of tasks in them, of which the store keeps
 * nothing: the rows in that order, up to the limit, and the totals summed. The page ends early, and
 * the smallest groups go, if they do not fit.
 * LF_INVALID: there are batches, but no listing. LF_NO_MEMORY: also if not one of the page's rows
 * fits. */
lf_status lf_store_list_tasks(lf_store *store, const lf_bytes *batches, size_t count, lf_page page,
                              lf_budget *budget, lf_task_list **list);

/* Exactly the `duration` that follows the watermark, whatever is reset or compacted meanwhile.
 * Any number may overlap. Ingest a fresh batch first, so that the watermark is now.
 * Task time is not cut by date: it is that of every batch from here to `lf_recording_profile`.
 * The query's window is ignored. NULL without memory. */
typedef struct lf_recording lf_recording;
lf_recording *lf_recording_new(lf_store *store, const lf_query *query, lf_time duration,
                               lf_budget *budget);

/* What it holds so far. */
lf_status lf_recording_profile(lf_recording *recording, lf_profile **profile);

/* Accepts NULL. */
void lf_recording_free(lf_recording *recording);

#endif
