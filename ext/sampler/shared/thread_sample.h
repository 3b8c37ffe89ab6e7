/* One moment of one thread, as it recorded it or as a poll found it. */
#ifndef LF_SAMPLER_SHARED_THREAD_SAMPLE_H
#define LF_SAMPLER_SHARED_THREAD_SAMPLE_H

#include "os/native/machine.h"
#include "python/stack.h"

/* What a running thread had in its registers. */
typedef struct {
    lf_address general[LF_REGISTERS];
    lf_address instruction; /* 0 on a machine that we do not know */
    uint64_t vectors;       /* a hash */
} lf_registers;

typedef enum {
    LF_PREEMPTION_UNKNOWN,
    LF_PREEMPTED_BY_POLL,    /* it ran until the poll was due */
    LF_PREEMPTED_AFTER_POLL, /* it ran on, mostly until a tick */
    LF_QUEUED_BEFORE_POLL,
} lf_preemption;

typedef struct {
    lf_time time;
    int64_t cpu_ns; /* its clock then */
    lf_state state;
    bool in_epoll;
    bool has_just_woken;      /* it waits for a CPU where it last slept */
    lf_preemption preemption; /* of a thread that waits for a CPU */
    bool is_sample;           /* taken at a random moment of its running */
    lf_stack_result result;
    lf_stack stack;
    lf_bytes name;                 /* if the thread has told it */
    const lf_registers *registers; /* or NULL */

    bool is_mixed;     /* native frames were sought, and `mixed` has those that were found */
    bool lacks_native; /* some were not */
    lf_stack mixed;
} lf_thread_sample;

#endif
