/* Which weights a query wants, and under which stack. Inside the store; server thread only. */
#ifndef LF_STORE_QUERY_FILTER_H
#define LF_STORE_QUERY_FILTER_H

#include "store/query/query.h"
#include "store/state.h"

typedef struct {
    lf_mode mode;
    lf_query_basis basis;
    bool lines;
    bool split;
    bool by_operation;
    bool has_links;
    bool has_whole_heap;
    bool has_awaits;
    bool by_trace;
    uint8_t trace_id[LF_TRACE_ID_SIZE];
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

/* Whether it tests keys at all. */
static inline bool lf_filter_tests_keys(const lf_filter *filter) {
    return filter->by_thread || filter->by_state || filter->by_label || filter->pid;
}

/* Whether its mode has weights of that source. */
static inline bool lf_filter_wants(const lf_filter *filter, lf_weight_source source) {
    return filter->mode == LF_MODE_ALL || lf_mode_table[filter->mode].source == source;
}

/* The weights as its profile has them. */
static inline lf_weights lf_filter_weights(const lf_filter *filter, const lf_weights *weights) {
    return filter->has_awaits ? lf_weights_with_awaits(*weights) : *weights;
}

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
    lf_time from;      /* of the weights, for their links */
    lf_time to;
} lf_sample_source;

/* What the store has between two bounds, of all that passes the filter. */
typedef struct {
    const lf_store *store;
    const lf_filter *filter;
    lf_time from;
    lf_time to;
    lf_cancel *cancel; /* or NULL */
    bool is_past;      /* the heaps of the processes that have ended since `to` count */
} lf_window;
lf_window lf_window_of(const lf_store *store, const lf_filter *filter, const lf_query *query,
                       lf_time skew);
lf_sample_source lf_window_source(const lf_window *window);

/* Only the blocks of the heaps. */
void lf_window_visit_heaps(const lf_window *window, lf_sink sink);

/* The bound at which the `last` window begins; 0 if `last` is not positive. */
lf_time lf_window_start(const lf_store *store, lf_time last);

/* A bound as the user sees it: cut to what is kept, and in Unix time. */
lf_time lf_window_shown(const lf_store *store, lf_time bound, lf_time skew);

/* Of all modes, a sample has room for the first or for the last so many. Few stacks have weights in
 * both runs, so that takes much less memory than room for all. */
enum { LF_RUN = (LF_MODE_ALL + 1) / 2 };
enum { LF_IN_FIRST_RUN = 1, LF_IN_SECOND_RUN = 2, LF_IN_BOTH_RUNS = 3 };

/* Leaves each stack's weight in its node, and ranks them: see lf_stacks_rank. With LF_MODE_ALL the
 * weight is only good for ranking, and its two lowest bits say which runs the stack has weights in.
 */
uint32_t lf_filter_weigh(const lf_filter *filter, lf_stacks *stacks, lf_sample_source source);

#endif
