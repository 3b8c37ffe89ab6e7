/* What threads/ shares with its observers, which follow tasks, calls, the heap, stalls and locks.
 * They only read it. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_SHARED_SHARED_STATE_H
#define LF_SAMPLER_SHARED_SHARED_STATE_H

#include "sampler/accounting/batch.h"
#include "sampler/accounting/measure.h"
#include "sampler/shared/thread_sample.h"

/* A thread of the program. It keeps its address until the thread has exited, and each observer has
 * been told to forget it. */
typedef struct {
    int tid;
    uint32_t id;                 /* for records: LF_NO_THREAD until the store has been told of it */
    lf_py_thread python;         /* zeros for a thread that has never run Python */
    int64_t asleep_cpu_ns;       /* its CPU clock when it was found asleep at `position`; or -1 */
    lf_record_activity position; /* as last seen; `time` is when that state began */
    lf_time position_seen;       /* or 0 */
    uint64_t runs;               /* from 1; grows whenever it is found to have run */

    /* Each observer's own state for this thread, which starts as zeros. */
    struct lf_thread_tasks *tasks;
    struct lf_thread_stalls *stalls;
    struct lf_thread_deadlocks *deadlocks;
    struct lf_thread_contention *contention;
} lf_shared_thread;

/* Whether the last poll found it asleep. */
static inline bool lf_thread_was_asleep(const lf_shared_thread *thread) {
    return thread->asleep_cpu_ns >= 0;
}

/* Whether it has not run since then either. This reads its clock. */
static inline bool lf_thread_is_still_asleep(const lf_shared_thread *thread) {
    return lf_thread_was_asleep(thread) && lf_cpu_ns_of(thread->tid) == thread->asleep_cpu_ns;
}

/* liveflame's own threads. They are not sampled, and their CPU time goes to `[liveflame]`. */
enum { LF_OWN_THREADS = 2 };
typedef struct {
    const lf_thread *sampler, *server;
} lf_own_threads;

static inline bool lf_is_own_thread(const lf_own_threads *own, int tid) {
    return tid == own->sampler->tid || tid == own->server->tid;
}

typedef struct lf_shared_state lf_shared_state;

struct lf_shared_state {
    lf_budget *budget;
    lf_batch *batch;
    lf_stack_reader *reader;
    const lf_own_threads *own;
    bool is_sampling;
    lf_time period; /* that the user asked for */
    uint64_t runs;  /* grows whenever any thread is found to have run, or to have exited */

    /* The first `active_count` are polled every time. The others have long been asleep. */
    const lf_shared_thread *const *threads;
    size_t thread_count, active_count;
    uint64_t deactivations; /* grows whenever a thread leaves the active ones */

    /* NULL for an unknown thread. */
    const lf_shared_thread *(*find_thread)(const lf_shared_state *shared, int tid);

    /* Reads a thread that has not run since it was found asleep. False for any other. */
    bool (*read_sleeper)(const lf_shared_state *shared, const lf_shared_thread *thread,
                         lf_thread_sample *sample);

    /* For the next two seconds, the thread's samples come with native frames if they can. */
    void (*want_native)(const lf_shared_state *shared, const lf_shared_thread *thread);
};

/* Whether what is optional may take so many more bytes. The last third of the budget is kept for
 * threads and batches. */
static inline bool lf_has_spare_memory(const lf_shared_state *shared, size_t size) {
    return shared->budget->used + size < shared->budget->limit / 3 * 2;
}

/* The thread that runs this PyThreadState, or NULL. */
static inline const lf_shared_thread *lf_thread_with_state(const lf_shared_state *shared,
                                                           lf_address state) {
    for (size_t i = 0; state && i < shared->thread_count; i++) {
        if (shared->threads[i]->python.state == state) {
            return shared->threads[i];
        }
    }
    return NULL;
}

#endif
