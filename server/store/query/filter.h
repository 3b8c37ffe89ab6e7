/* Which weights a query wants, and under which stack. Inside the store; server thread only. */
#ifndef LF_STORE_QUERY_FILTER_H
#define LF_STORE_QUERY_FILTER_H

#include "store/query/query.h"
#include "store/state.h"

typedef struct {
    lf_mode mode;
    bool lines;
    bool split;
    uint32_t pid;
    bool by_state;
    lf_state state;
    bool by_thread;
    int64_t id; /* or -1 */
    char name[LF_MAX_TEXT + 1];
    bool by_label;
    char label[2 * LF_MAX_LABEL_SIZE + 8]; /* cut, it is still longer than any that is kept */
} lf_filter;

void lf_filter_init(lf_filter *filter, const lf_query *query);

/* A thread's name can change, unlike the rest of a key, so the two are tested apart. */
bool lf_filter_passes_thread(const lf_filter *filter, const lf_store *store, uint32_t thread);
bool lf_filter_passes_rest(const lf_filter *filter, const lf_store *store, lf_key key);

/* The key without what the profile does not keep apart. */
static inline lf_key lf_filter_split(const lf_filter *filter, lf_key key) {
    return (lf_key){
        .stack = key.stack,
        .thread = key.thread,
        .labels = filter->split ? key.labels : LF_NO_LABELS,
        .state = filter->split && lf_source_has_state(key.source) ? key.state : LF_STATE_COUNT,
    };
}

typedef struct {
    const atomic_bool *flag; /* or NULL */
    bool was_seen;           /* the flag may be cleared again */
} lf_cancel;

static inline bool lf_is_cancelled(lf_cancel *cancel) {
    return cancel && cancel->flag && (cancel->was_seen |= *cancel->flag);
}

/* Gives a sink the same weights each time that it is called, unless it has been cancelled. */
typedef struct {
    void (*visit)(const void *context, lf_sink sink);
    const void *context;
    lf_cancel *cancel; /* or NULL */
} lf_sample_source;

/* What the store has between two bounds, of all that passes the filter. */
typedef struct {
    const lf_store *store;
    const lf_filter *filter;
    lf_time from;
    lf_time to;
    lf_cancel *cancel; /* or NULL */
} lf_window;
lf_window lf_window_of(const lf_store *store, const lf_filter *filter, const lf_query *query,
                       lf_time skew);
lf_sample_source lf_window_source(const lf_window *window);

/* The query's window on the timeline, not rounded, and with no filter. */
lf_window lf_window_asked(const lf_store *store, const lf_query *query, lf_time skew);

/* The bound at which the `last` window begins; 0 if `last` is not positive. */
lf_time lf_window_start(const lf_store *store, lf_time last);

/* A bound as the user sees it: cut to what is kept, and in Unix time. */
lf_time lf_window_shown(const lf_store *store, lf_time bound, lf_time skew);

/* Leaves each stack's weight in its node, and ranks them: see lf_stacks_rank. */
uint32_t lf_filter_weigh(const lf_filter *filter, lf_stacks *stacks, lf_sample_source source);

#endif
