/* Makes up for a wake-up that our signal has cost the main thread.
 * For whoever holds the sampler's lock.
 *
 * The kernel wakes the main thread for a signal such as SIGINT, but any thread that is handling
 * another signal just then, ours, may take it first. The main thread then goes back to its wait
 * with no EINTR, and Python, which runs handlers there alone, would sit on this one until the wait
 * ends. */
#ifndef LF_SAMPLER_CAPTURE_WAKE_MAIN_THREAD_H
#define LF_SAMPLER_CAPTURE_WAKE_MAIN_THREAD_H

#include "sampler/shared/shared_state.h"

/* Starts as zeros. */
typedef struct {
    lf_time last_cause; /* when a thread other than the main one last got our signal */
    int64_t main_ns;    /* the main thread's clock at the last check, or 0 */
    int sent;
} lf_main_waker;

/* Interrupts the main thread if it has slept on a Python signal since the last call, and another
 * thread got our signal lately. At most three times while that signal waits.
 * Only while the signal's handler is ours. */
void lf_main_waker_check(lf_main_waker *self, const lf_shared_state *shared);

#endif
