/* Finds the thread that a lock itself names. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_DETECTORS_LOCK_OWNER_H
#define LF_SAMPLER_DETECTORS_LOCK_OWNER_H

#include "os/mutex.h"
#include "os/thread_info.h"
#include "python/locks/locks.h"
#include "sampler/shared/shared_state.h"

/* For a wait on an RLock, a join, or a native mutex, which has a `lock` but no `kind`. NULL if
 * there is no owner just now. */
static inline const lf_shared_thread *lf_lock_owner(const lf_shared_state *shared,
                                                    lf_py_wait wait) {
    int tid = wait.kind ? lf_kernel_tid_of_pthread(lf_read_pointer(wait.owner))
                        : lf_mutex_owner(wait.lock);
    return tid ? shared->find_thread(shared, tid) : NULL;
}

#endif
