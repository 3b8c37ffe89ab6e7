/* The two small replies: the status and an error. Any thread.
 * Text may be any bytes: it is cleaned to UTF-8, and cut to 1,024 bytes. */
#ifndef LF_FORMATS_JSON_STATUS_H
#define LF_FORMATS_JSON_STATUS_H

#include "analysis/origin.h"
#include "model/sampler_ops.h"
#include "store/store.h"

typedef struct {
    bool sampling;
    unsigned hz;
    bool native;
    lf_time stops_at; /* on the timeline (the encoder adds the skew), or 0 for never */
    lf_time blocked_after;
    lf_time slow_after;
    unsigned tick_hz; /* the kernel's tick, which caps the rate of CPU timers; 0 if unknown */
    lf_origins origins;
    uint32_t pid;
    const char *python;
    const char *command;
    lf_sampler_report sampler; /* its `memory_bytes` is not used */
    lf_counters counters;
    size_t memory_bytes; /* the whole profiler's */
    size_t memory_limit_bytes;
} lf_server_status;

/* Each appends one JSON object, or sets `out->failed`. */
void lf_encode_status(lf_buffer *out, const lf_server_status *status);
void lf_encode_error(lf_buffer *out, const char *code, const char *message);

#endif
