/* The batches of a replay, in which one store hands its history to another. They have FUNCTION and
 * LABELS records as any batch has, and those below. Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_REPLAY_RECORDS_H
#define LF_STORE_INGEST_REPLAY_RECORDS_H

#include "store/ingest/batch_reader.h"

/* Once in a replay. */
typedef struct {
    lf_counters counters;
    uint64_t findings_dropped;
    uint64_t findings_made[LF_FINDING_KINDS];
} lf_replay_counts;

/* One that lives. Its time up to `watermark` is in the replay. */
typedef struct {
    lf_time watermark;
    uint32_t pid;
    uint32_t reserved;
} lf_replay_process;

/* Numbered as a STACK is. A history has many stacks, which share most of their frames. */
typedef struct {
    uint32_t parent; /* or LF_NO_STACK */
    lf_record_frame frame;
} lf_replay_stack;

/* Numbered from 0 in each batch. The tail is the name. */
typedef struct {
    lf_thread_id id;
    uint64_t exit; /* 0 if it lives; else the same in each batch, and no other thread's */
    lf_time last;
} lf_replay_thread;

/* The weights of a bucket between two times, or a span. The key has the batch's numbers. */
typedef struct {
    lf_time start;
    lf_time end;
    lf_bucket_entry entry;
} lf_replay_time;

/* Of a process that has ended. Here too the key has the batch's numbers. */
typedef struct {
    lf_heap_block block;
    lf_time ended;
    uint32_t pid;
    uint32_t reserved;
} lf_replay_block;

/* A row of a trace, which lies between two times in one second. */
typedef struct {
    lf_time first;
    lf_time last;
    lf_bucket_entry entry;
    lf_trace_context context;
} lf_replay_traced;

/* A REPLAY_PAUSE is an lf_pause. */

typedef struct {
    lf_timeline_slot slot;
    uint32_t pid;
    uint32_t reserved;
} lf_replay_slot;

/* One that is over, or that lasts until `expires`. The tail is `member_count` lf_record_member, and
 * then texts that each end in a zero byte: the summary, the figure, the operation, the detail, and
 * for each member its name, its lock and where that was taken. */
typedef struct {
    lf_time start;
    lf_time duration;
    lf_time expires; /* 0 if it is over */
    lf_time baseline_from;
    lf_time baseline_to;
    int64_t amount;
    uint64_t subject;
    uint64_t group;
    uint64_t operation_id;
    uint32_t pid;
    uint32_t thread;
    uint32_t stack; /* or LF_NO_STACK */
    uint8_t kind;   /* lf_finding_kind */
    uint8_t certain;
    uint8_t member_count;
    uint8_t reserved;
} lf_replay_finding;

/* Takes the records of such a batch, and returns how many made no sense. */
uint64_t lf_replay_read(lf_reader *reader, const lf_parsed_batch *batch);

#endif
