/* A batch of time that no sampler saw: a worker's start and exit, or what was lost on the way.
 * Any thread. */
#ifndef LF_CLUSTER_UNSAMPLED_H
#define LF_CLUSTER_UNSAMPLED_H

#include "model/record.h"

typedef struct {
    lf_record_header begin_header;
    lf_record_begin begin;
    lf_record_header sample_header;
    lf_record_sample sample;
    lf_record_header end_header;
    lf_record_end end;
} lf_unsampled;

static inline lf_unsampled lf_unsampled_of(uint32_t pid, lf_time cpu) {
    lf_time now = lf_clock_now();
    lf_record_activity activity = {now, LF_NO_THREAD, LF_MARKER_ID(LF_MARKER_UNSAMPLED),
                                   .state = LF_STATE_RUNNING};
    return (lf_unsampled){
        {LF_RECORD_BEGIN, sizeof(lf_record_begin)},   {.pid = pid},
        {LF_RECORD_SAMPLE, sizeof(lf_record_sample)}, {.activity = activity, .cpu = cpu},
        {LF_RECORD_END, sizeof(lf_record_end)},       {.time = now},
    };
}

static inline lf_bytes lf_unsampled_bytes(const lf_unsampled *batch) {
    return (lf_bytes){(const char *)batch, sizeof *batch};
}

#endif
