/* Whom a suspended task has handed its work to, so that its own wait would count that time twice.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_DELEGATES_H
#define LF_SAMPLER_TASKS_DELEGATES_H

#include "sampler/tasks/probe.h"

typedef enum { LF_NO_DELEGATE, LF_THREAD_DELEGATE, LF_TASK_DELEGATE } lf_delegate;

/* For a probe that has a location. */
lf_delegate lf_delegate_of(const lf_locations *locations, const lf_task_probe *probe);

#endif
