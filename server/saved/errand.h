/* Work that may block for ever, such as a write to a hung disk, on a thread that lasts only as long
 * as the work. On the server thread, or while it is paused.
 *
 * A fork may find the thread still there, so the work takes no lock and allocates nothing.
 * A SIGPIPE or SIGXFSZ that it causes stays pending on that thread, and ends with it. */
#ifndef LF_SAVED_ERRAND_H
#define LF_SAVED_ERRAND_H

#include "base/thread.h"
#include "net/watch.h"

/* Starts zeroed. */
typedef struct {
    lf_thread thread;
    void (*work)(void *);
    void *argument;
    atomic_bool done;
    lf_time started_at;
} lf_errand;

/* The last one must be over. `name` is as for a thread. False: see errno. */
bool lf_errand_start(lf_errand *errand, const char *name, void (*work)(void *), void *argument);

/* True if none is under way: the thread is then joined, and what it wrote may be read. */
bool lf_errand_is_over(lf_errand *errand);

/* Likewise, but waits until the errand is `patience` old: one that hangs is waited for once. */
bool lf_errand_wait(lf_errand *errand, lf_time patience);

/* Asks for a turn in which to look again, ever more rarely. */
void lf_errand_watch(const lf_errand *errand, lf_watch *watch);

#endif
