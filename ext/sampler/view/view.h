/* What the parts that follow tasks, calls, stalls and deadlocks may know of the sampler and its
 * threads. They only read it. For whoever holds the sampler's lock, except where noted. */
#ifndef LF_SAMPLER_VIEW_VIEW_H
#define LF_SAMPLER_VIEW_VIEW_H

#include "sampler/accounting/batch.h"
#include "sampler/view/thread_sample.h"

/* It keeps its address until the thread has exited, and each part has been told to forget it. */
typedef struct {
    int tid;
    uint32_t id;                 /* for records: LF_NO_THREAD until the store has been told of it */
    lf_py_thread python;         /* zeros for a thread that has never run Python */
    int64_t asleep_cpu_ns;       /* its CPU clock when it was found asleep at `position`; or -1 */
    lf_record_activity position; /* as last seen; `time` is when that state began */
    lf_time position_seen;       /* or 0 */
    uint64_t runs;               /* from 1; grows whenever it is found to have run */

    /* Each part's own state for this thread, which starts as zeros. */
    struct lf_thread_tasks *tasks;
    struct lf_thread_stalls *stalls;
    struct lf_thread_deadlocks *deadlocks;
    struct lf_thread_contention *contention;
} lf_thread_view;

typedef struct lf_sampler_view lf_sampler_view;

struct lf_sampler_view {
    lf_budget *budget;
    lf_batch *batch;
    lf_stack_reader *reader;
    bool is_sampling;
    lf_time period; /* that the user asked for */
    uint64_t runs;  /* grows whenever any thread is found to have run, or to have exited */

    /* The first `active_count` are polled every time. The others have long been asleep. */
    const lf_thread_view *const *threads;
    size_t thread_count, active_count;
    uint64_t deactivations; /* grows whenever a thread leaves the active ones */

    /* NULL for an unknown thread. */
    const lf_thread_view *(*find_thread)(const lf_sampler_view *view, int tid);

    /* Reads a thread that has not run since it was found asleep. False for any other. */
    bool (*read_sleeper)(const lf_sampler_view *view, const lf_thread_view *thread,
                         lf_thread_sample *sample);

    /* For the next two seconds, the thread's samples come with native frames if they can. */
    void (*want_native)(const lf_sampler_view *view, const lf_thread_view *thread);

    /* For any thread, with no lock: it begins work whose waits must be polled at the full rate. */
    void (*expect_work)(void);
};

/* The thread that runs this PyThreadState, or NULL. */
static inline const lf_thread_view *lf_view_thread_with_state(const lf_sampler_view *view,
                                                              lf_address state) {
    for (size_t i = 0; state && i < view->thread_count; i++) {
        if (view->threads[i]->python.state == state) {
            return view->threads[i];
        }
    }
    return NULL;
}

#endif
