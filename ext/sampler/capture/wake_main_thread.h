/* Makes up for a wake-up that our signal has cost the main thread.
 *
 * The kernel wakes the main thread for a signal such as SIGINT, but any thread that is handling
 * another signal just then, ours, may take it first. The main thread then goes back to its wait
 * with no EINTR, and Python, which runs handlers there alone, would sit on this one until the wait
 * ends. */
#ifndef LF_SAMPLER_CAPTURE_WAKE_MAIN_THREAD_H
#define LF_SAMPLER_CAPTURE_WAKE_MAIN_THREAD_H

#include "sampler/state.h"

/* Interrupts the main thread if it has slept on a Python signal since the last call, and
 * another thread got our signal lately. At most three times while that signal waits. */
void lf_wake_main_check(lf_sampler_state *watch);

#endif
