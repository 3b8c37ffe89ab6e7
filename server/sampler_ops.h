/* All that the server knows of a sampler. The server calls these on its own thread, one at a time.
 * None waits for the host program, and each returns within some tens of milliseconds. */
#ifndef LF_SAMPLER_OPS_H
#define LF_SAMPLER_OPS_H

#include "base/buffer.h"

/* The sampler's part of the status. The strings are static. */
typedef struct {
    const char *capture;      /* "timer" or "read" */
    const char *capture_note; /* why that is a fallback, and the cure; or NULL */
    double achieved_hz;
    double cpu_share; /* of one core, lately: the handler and both of our threads */
    size_t memory_bytes;
} lf_sampler_report;

typedef struct {
    void *context;

    /* Starts sampling, or changes its rate. Returns NULL, or a static sentence that says why it
     * cannot: nothing has then changed. */
    const char *(*start)(void *context, unsigned hz);

    /* Stops. The next batch holds the last samples, and closes every span. */
    void (*stop)(void *context);

    /* One batch (store/record.h) of all that happened since the last, up to now. It is valid until
     * the next call of any of these functions. While sampling, collect four times a second.
     * With `describe`, the thread list is brought up to date even while sampling is stopped. */
    lf_bytes (*collect)(void *context, bool describe);

    void (*report)(void *context, lf_sampler_report *report);
} lf_sampler_ops;

#endif
