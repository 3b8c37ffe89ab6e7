/* Which weights a query wants, and under which stack. Inside the store; server thread only. */
#ifndef LF_STORE_FILTER_H
#define LF_STORE_FILTER_H

#include "store/query.h"
#include "store/state.h"

typedef struct {
    lf_mode mode;
    bool lines;
    bool by_state;
    lf_state state;
    bool by_thread;
    int64_t id; /* or -1 */
    char name[LF_MAX_TEXT + 1];
} lf_filter;

void lf_filter_init(lf_filter *filter, const lf_query *query);
bool lf_filter_passes(const lf_filter *filter, const lf_store *store, uint32_t thread);

static inline bool lf_filter_passes_state(const lf_filter *filter, lf_key key) {
    return !filter->by_state || (!key.of_tasks && key.state == filter->state);
}

/* Gives a sink the same weights each time that it is called. */
typedef struct {
    void (*pour)(const void *context, lf_sink sink);
    const void *context;
} lf_source;

/* What the store has between two bounds, of the threads and states that pass. */
typedef struct {
    const lf_store *store;
    const lf_filter *filter;
    lf_time from;
    lf_time to;
} lf_window;
lf_window lf_window_of(const lf_store *store, const lf_filter *filter, const lf_query *query,
                       lf_time skew);
lf_source lf_window_source(const lf_window *window);

/* The bound at which the `last` window begins; 0 if `last` is not positive. */
lf_time lf_window_start(const lf_store *store, lf_time last);

/* A bound as the user sees it: cut to what is kept, and in Unix time. */
lf_time lf_window_shown(const lf_store *store, lf_time bound, lf_time skew);

/* Leaves each stack's weight in its node, and ranks them: see lf_stacks_rank. */
uint32_t lf_filter_weigh(const lf_filter *filter, lf_stacks *stacks, lf_source source);

#endif
