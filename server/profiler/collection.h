/* Brings the store up to now with a batch from every process, without waiting for any. Collections
 * take turns, in the order in which they begin. On the server thread, or while it is paused. */
#ifndef LF_PROFILER_COLLECTION_H
#define LF_PROFILER_COLLECTION_H

#include "profiler/profiler.h"

typedef enum {
    LF_COLLECTION_NEW,
    LF_COLLECTION_QUEUED,
    LF_COLLECTION_COUNTING, /* each process's tasks, in order to divide a page among them */
    LF_COLLECTION_REQUESTED,
    LF_COLLECTION_COMPLETE,
} lf_collection_stage;

/* Starts as `{.profiler = profiler}`, and must not move until it is released. */
typedef struct lf_collection {
    lf_profiler *profiler;
    struct lf_collection *next;
    lf_collection_stage stage;
    unsigned tries;
    bool measures_memory; /* `lf_collect_for` of LF_MODE_ALL also asks for `memory` */

    /* By source: this process is 0, and the workers follow. */
    uint32_t source_count;
    lf_bytes *batches;
    lf_task_query *listings;

    /* What a dump or a listing gave, or NULL without memory. The caller may take them over. */
    lf_thread_list *threads;
    lf_task_list *tasks;
} lf_collection;

/* True once it is complete. Until then, call it again with the same arguments from
 * `lf_collection_ready_at`. A `pid` other than 0 asks only that process. */
bool lf_collect(lf_collection *self, uint32_t pid, lf_wanted wanted);
lf_time lf_collection_ready_at(const lf_collection *self);

/* For a caller that may block: goes ahead of the others, and sleeps until it is ready. */
void lf_collection_wait(lf_collection *self);

/* At any stage. It is then new. */
void lf_collection_release(lf_collection *self);

/* A whole collection of all processes, which blocks. `wanted` has no listing and no dump. */
void lf_profiler_collect(lf_profiler *profiler, lf_wanted wanted);

#endif
