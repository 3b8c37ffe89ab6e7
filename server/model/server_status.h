/* The state of the profiler, as replies and saved files tell it. Plain data; any thread. */
#ifndef LF_MODEL_SERVER_STATUS_H
#define LF_MODEL_SERVER_STATUS_H

#include "model/identity.h"
#include "model/record.h"
#include "model/sampler_ops.h"

#define LF_PUSH_LOSS_NAME "push"

/* Since the last reset. */
typedef struct {
    uint64_t samples;
    uint64_t lost[LF_LOSS_COUNT];
    uint64_t labels_folded; /* records that lost the value of a label, since a cap was hit */

    /* Requests that the receiver took, and those given up. */
    bool is_pushing;
    uint64_t pushes, pushes_lost;

    /* In microseconds: the CPU time that samples of running threads stood for, and the mean weight
     * of one, itself weighted by time. The second sets the sampling error. */
    double sampled_cpu;
    double cpu_per_sample;

    double bytes_per_sample; /* what a small sampled block stands for, at most; 0 if unknown */
} lf_counters;

/* A file's module and owner, as saved in a profile: its reader may have other import roots. */
typedef struct {
    const char *file;
    const char *module; /* valid UTF-8 */
    bool own;
} lf_known_file;

/* What analysis/origin.h needs to place a file. It may be all zeros. It owns nothing. */
typedef struct {
    const char *const *roots;   /* the folders that modules are imported from; ends with NULL */
    const lf_known_file *known; /* in the order of strcmp on `file`; these beat the roots */
    size_t known_count;
} lf_origins;

typedef struct {
    bool sampling;
    unsigned hz;
    bool native;
    bool heap;
    bool integrations;
    lf_time stops_at;   /* on the timeline (the encoder adds the skew), or 0 for never */
    lf_time stopped_at; /* likewise, or 0 unless it has sampled and stopped */
    lf_time blocked_after;
    lf_time slow_after;
    unsigned tick_hz; /* the kernel's tick, which caps the rate of CPU timers; 0 if unknown */
    lf_origins origins;
    uint32_t pid;
    const char *python;
    const char *command;
    lf_identity identity;
    const char *push_note;     /* why the last push failed; or NULL */
    lf_sampler_report sampler; /* its `memory_bytes` is not used */
    lf_counters counters;
    size_t memory_bytes; /* the whole profiler's */
    size_t memory_limit_bytes;
} lf_server_status;

#endif
