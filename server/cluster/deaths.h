/* Finds out whether a process whose link ended with no last message was killed, and by what. Its
 * status is read from /proc while it is a zombie, from the host's own wait, or from Linux 6.15 from
 * a pidfd; none of those reaps it. On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_DEATHS_H
#define LF_CLUSTER_DEATHS_H

#include "cluster/wire.h"
#include "model/death.h"
#include "profiler/profiler.h"

/* How a process stood when it was last heard of. An owner sends its own to its workers. */
typedef struct {
    int64_t oom_kills; /* of its control group, or -1 */
    lf_death death;
} lf_last_state;

/* Starts zeroed, but for `profiler`. */
typedef struct {
    lf_profiler *profiler;
    struct lf_suspected_death *suspected;
    lf_time check_at;
    int64_t oom_kills_explained; /* the count up to which each kill has been given to a process */
} lf_deaths;

/* `wire` has just ended, and is not yet closed. Returns NULL if its peer lives on or has ended as
 * it was meant to. Otherwise the caller fills in the result. */
lf_last_state *lf_deaths_suspect(lf_deaths *self, const lf_wire *wire);

/* Fills in `heap` and `stacks` for `death->process`, which the store must not have ended yet. */
void lf_death_read_heap(lf_profiler *profiler, lf_death *death);

/* Only in the process that has the store. Each death becomes a finding once its status is known, or
 * cannot be; with `is_last`, at once. */
void lf_deaths_watch(const lf_deaths *self, lf_poll_set *poll_set);
void lf_deaths_turn(lf_deaths *self, bool is_last);

/* Drops them all, since another process has the store. */
void lf_deaths_forget(lf_deaths *self);

/* For a forked child: closes the descriptors. */
void lf_deaths_abandon(lf_deaths *self);

#endif
