/* The sampler: a thread that polls the program at random moments, and the operations through
 * which the server drives it. There is one in a process, and it is never freed.
 * None of this needs the GIL. The caller serialises these functions; a new sampler is paused. */
#ifndef LF_SAMPLER_SAMPLER_H
#define LF_SAMPLER_SAMPLER_H

#include "base/thread.h"
#include "model/sampler_ops.h"

typedef struct lf_sampler lf_sampler;

typedef enum { LF_CAPTURE_AUTO, LF_CAPTURE_TIMER, LF_CAPTURE_READ, LF_CAPTURE_PERF } lf_capture;

/* NULL without memory. */
lf_sampler *lf_sampler_new(size_t memory_limit);

lf_sampler_ops lf_sampler_operations(lf_sampler *sampler);

/* Names the server's thread, whose CPU time is ours. Before any operation. */
void lf_sampler_set_server_thread(lf_sampler *sampler, const lf_thread *thread);

void lf_sampler_set_memory_limit(lf_sampler *sampler, size_t limit);
void lf_sampler_set_capture(lf_sampler *sampler, lf_capture capture);

/* Starts the thread, or joins it, as for the server. Running threads go on recording themselves. */
lf_status lf_sampler_resume(lf_sampler *sampler);
bool lf_sampler_pause(lf_sampler *sampler);

/* After a stop: takes out the hooks on the allocators, and forgets the heap's samples. */
void lf_sampler_release(lf_sampler *sampler);

/* In place of a pause, for a fork during which the sampler's thread goes on. A child starts afresh
 * with all that the thread writes, so the fork waits only if a library is being loaded. False if
 * that takes two seconds. Otherwise call `lf_sampler_finish_fork`, in the parent and in the child.
 */
bool lf_sampler_prepare_fork(void);
void lf_sampler_finish_fork(void);

#endif
