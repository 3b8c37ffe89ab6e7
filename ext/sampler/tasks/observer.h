/* What a part that follows particular tasks needs, as sampler/calls does.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_OBSERVER_H
#define LF_SAMPLER_TASKS_OBSERVER_H

#include "sampler/tasks/probe.h"
#include "sampler/tasks/tasks.h"

typedef struct {
    void *context;

    /* A scan has found a task that is in a call. */
    void (*on_task_in_call)(void *context, const lf_task_probe *probe);

    lf_references *references;
} lf_task_observer;

/* There is one at most. */
void lf_tasks_observe(lf_tasks *tasks, lf_task_observer observer);

lf_locations *lf_tasks_locations(lf_tasks *tasks);

/* Probes up to LF_PY_TASK_BLOCK tasks, which need not be known. It adds no time to any location. */
void lf_tasks_probe(lf_tasks *tasks, lf_task_probe *probes, size_t count);

/* Whether the last scan found it waiting for other tasks, and with this fingerprint. */
bool lf_tasks_awaits_others(const lf_tasks *tasks, lf_address task, uint32_t fingerprint);

/* The next scan reads the tasks even if no thread has run. An urgent one comes within seconds. */
void lf_tasks_request_scan(lf_tasks *tasks, bool is_urgent);

#endif
