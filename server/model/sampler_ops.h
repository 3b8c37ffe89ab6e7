/* All that the server knows of a sampler. The server calls these on its own thread, one at a time.
 * None waits for the host program. Each returns within some tens of milliseconds, or a few hundred
 * when it has 100,000 tasks to count. */
#ifndef LF_MODEL_SAMPLER_OPS_H
#define LF_MODEL_SAMPLER_OPS_H

#include "base/buffer.h"
#include "base/clock.h"

/* At the default rate. The limits on what polls may cost are stated for it. */
#define LF_DEFAULT_PERIOD (10 * LF_MILLISECOND)

/* What a start can choose. */
typedef struct {
    unsigned hz;
    bool native; /* native frames */
    bool heap;   /* allocations */
} lf_sampling;

static inline bool lf_sampling_equals(lf_sampling one, lf_sampling other) {
    return one.hz == other.hz && one.native == other.native && one.heap == other.heap;
}

/* The sampler's part of the status. The strings are static. */
typedef struct {
    const char *capture;      /* "timer", "perf" or "read" */
    const char *capture_note; /* why that is a fallback, and the cure; or NULL */
    const char *native_note;  /* why native frames, though asked for, are missing; or NULL */
    const char *heap_note;    /* which allocations cannot be sampled, and why; or NULL */
    const char *tasks_note;   /* which tasks cannot be read, and why; or NULL */
    const char *layout_note;  /* what is off because a check of CPython's layout failed; or NULL */
    double achieved_hz;
    double cpu_share; /* of one core, lately: the handler and both of our threads */
    size_t memory_bytes;
} lf_sampler_report;

/* Which tasks to list: those that meet every condition given, in the order that they were found. */
typedef struct {
    const char *name; /* a part of the name, whatever its ASCII case; or NULL */
    uint64_t id;      /* these three: 0 for any */
    uint64_t group;
    uint64_t awaited_by;
    uint32_t offset;
    uint32_t limit; /* fewer rows come if the batch has no room for them */
} lf_task_query;

/* Counting tasks costs in proportion to their number, so the sampler chooses when. */
typedef enum {
    LF_TASKS_AS_THEY_ARE,
    LF_TASKS_IF_CHEAP, /* a live census, of a new count unless the last is recent */
    LF_TASKS_NOW,      /* and the batch then holds all of their time up to now */
} lf_task_urgency;

/* What to bring up to date for a batch, whether sampling is on or not. All zeros is nothing. */
typedef struct {
    bool threads;
    lf_task_urgency tasks;
    const lf_task_query *listing; /* or NULL; implies both of the above, at once */
    bool dump;   /* a DUMP record for every thread, those without Python too; implies `threads` */
    bool afresh; /* its reader has seen no earlier batch: all is told again; implies `threads` */
    bool memory; /* a new MEMORY record */
} lf_wanted;

typedef struct {
    void *context;

    /* Starts sampling, or changes how it samples. Returns NULL, or a
     * static sentence that says why it cannot: nothing has then changed. */
    const char *(*start)(void *context, lf_sampling sampling);

    /* Stops. The next batch holds the last samples, and closes every span. */
    void (*stop)(void *context);

    /* One batch (model/record.h) of all that happened since the last, up to now. It is valid until
     * the next call of any of these functions. While sampling, collect four times a second. */
    lf_bytes (*collect)(void *context, lf_wanted wanted);

    void (*report)(void *context, lf_sampler_report *report);

    /* Whether so little was going on at the last batch that the next may wait for a second.
     * NULL for never. */
    bool (*is_quiet)(void *context);
} lf_sampler_ops;

#endif
