/* Finds out whether a thread's work is in step with the kernel's tick, on which its samples fall.
 *
 * Now and then a poll reads the running thread from outside, at a random moment, and is paired with
 * the last sample. If the ticks are fair, a frame is as often in the read alone as in the sample
 * alone: this is McNemar's test. A read leaves out the frames that changed while it was made, so
 * only an excess in the reads counts, and stacks that change fast raise no false alarm.
 * It reads no clock or memory itself. For one caller at a time. */
#ifndef LF_SAMPLER_CAPTURE_TICK_AUDIT_H
#define LF_SAMPLER_CAPTURE_TICK_AUDIT_H

#include "python/stack.h"

enum { LF_AUDIT_BITS = 256 };

/* A bit for each function in a stack, and one for each of their lines. */
typedef struct {
    uint64_t words[LF_AUDIT_BITS / 64];
} lf_frame_set;

lf_frame_set lf_frame_set_of(const lf_stack *stack);
lf_frame_set lf_frame_set_common(lf_frame_set one, lf_frame_set other);

typedef enum {
    LF_TICKS_FAIR,
    LF_TICKS_IN_DOUBT, /* chance does this now and then, and more pairs then clear them */
    LF_TICKS_UNFAIR,
} lf_audit_verdict;

/* Starts as zeros. */
typedef struct {
    lf_audit_verdict verdict;
    bool is_unsure; /* it wants every read that it can get */
    bool has_sample;
    bool has_missed; /* since the last sample */
    uint32_t samples, pairs, unpaired;
    uint32_t doubted_until; /* so many pairs */
    lf_frame_set sample;
    uint8_t in_read_alone[LF_AUDIT_BITS], in_sample_alone[LF_AUDIT_BITS];
} lf_audit;

void lf_audit_add_sample(lf_audit *audit, lf_frame_set frames);
void lf_audit_add_read(lf_audit *audit, lf_frame_set frames);

/* The thread has run for many ticks' worth of time, and none has found it running. */
void lf_audit_add_miss(lf_audit *audit);

/* Whether samples keep coming, and are not proved to be biased. */
bool lf_audit_tolerates_ticks(const lf_audit *audit);

#endif
