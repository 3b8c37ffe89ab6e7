/* What a worker and the owner say to each other. A message is framed as a record is
 * (model/record.h), and both ends are of one release. Plain data; any thread. */
#ifndef LF_CLUSTER_MESSAGE_H
#define LF_CLUSTER_MESSAGE_H

#include "cluster/failover.h"
#include "cluster/release.h"
#include "model/process.h"
#include "model/sampler_ops.h"

/* Another release's hello may be longer, and is to be refused, not cut off. */
enum { LF_LONGEST_HELLO = 1024, LF_LONGEST_NAME = 1024 };

typedef enum {
    /* From a worker. */
    LF_MESSAGE_HELLO = 1,
    LF_MESSAGE_BATCH,
    LF_MESSAGE_CALL,       /* a call's id of 64 bits, then its words (calls.h) */
    LF_MESSAGE_CANCEL,     /* a call's id */
    LF_MESSAGE_RETIREMENT, /* it exits, and answers no more */
    LF_MESSAGE_BYE,        /* its process's CPU time, as late as it can tell */

    /* From the owner. */
    LF_MESSAGE_FAILOVER,
    LF_MESSAGE_ORDERS,
    LF_MESSAGE_QUESTION,
    LF_MESSAGE_REPLY,
    LF_MESSAGE_REFUSAL,   /* this worker is not wanted */
    LF_MESSAGE_DISMISSAL, /* the page has been closed, and nobody is to take it over */
    LF_MESSAGE_SUCCESSOR, /* the owner exits, and this worker goes first. Then come: */
    LF_MESSAGE_PROCESSES, /* rows (process.h) */
    LF_MESSAGE_HISTORY,   /* a batch of `lf_store_replay` */
} lf_message_kind;

typedef struct {
    char release[LF_WORD_SIZE];
    char secret[LF_WORD_SIZE];
    char command[LF_COMMAND_SIZE];
    lf_time started;
    uint32_t parent;
    uint32_t reserved;
    uint64_t failover; /* the hash of the one that it has, or 0 */
} lf_hello;

/* The tail is the batch. */
typedef struct {
    uint64_t answers; /* a question's number, or 0 */
    lf_time cpu;      /* the process's, as the batch was made */
    uint32_t sampling;
    uint32_t cost; /* its `cpu_share`, in millionths */
} lf_batch_head;

/* What holds until the next orders. */
typedef struct {
    lf_time until; /* of a start: when it ends by itself, or LF_NEVER; otherwise 0 */
    uint32_t hz;
    uint8_t sampling;
    uint8_t native;
    uint8_t is_watched; /* by a stream */
    uint8_t reserved;
} lf_orders;

/* Asks for a batch now. If `by_name`, the tail is the listing's name, with its terminator. */
typedef struct {
    uint64_t number;
    uint64_t id, group, awaited_by;
    uint32_t offset, limit;
    uint32_t tasks; /* lf_task_urgency */
    uint8_t threads, dump, listing, by_name;
} lf_question;

/* The tail is the next part of the body. One with nothing in it says that the owner is alive. */
typedef struct {
    uint64_t call;
    uint32_t status; /* 0 unless it is the last part */
    uint32_t reserved;
} lf_reply_head;

#endif
