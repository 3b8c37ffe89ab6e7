/* What a worker and the owner say to each other. A message is framed as a record is
 * (model/record.h), and both ends are of one release. Plain data; any thread. */
#ifndef LF_CLUSTER_MESSAGE_H
#define LF_CLUSTER_MESSAGE_H

#include "cluster/failover.h"
#include "model/process.h"
#include "model/release.h"
#include "profiler/workers.h"

/* Another release's hello may be longer, and is to be refused, not cut off. */
enum { LF_LONGEST_HELLO = 1024, LF_LONGEST_NAME = 1024 };

/* The owner has room for so many unanswered calls of each worker. Further ones wait in the worker.
 */
enum { LF_MAX_RELAYED = 8 };

typedef enum {
    /* From a worker. */
    LF_MESSAGE_HELLO = 1,
    LF_MESSAGE_BATCH,
    LF_MESSAGE_CALL,       /* a call's id of 64 bits, then its words (base/call_queue.h) */
    LF_MESSAGE_CANCEL,     /* a call's id */
    LF_MESSAGE_RETIREMENT, /* it exits, and answers no more */
    LF_MESSAGE_BYE,        /* its process's CPU time, as late as it can tell */
    LF_MESSAGE_START_CPU,  /* its process's CPU time when it began to sample */

    /* From the owner. */
    LF_MESSAGE_GREETING, /* empty; see wire.h */
    LF_MESSAGE_KEY,
    LF_MESSAGE_FAILOVER,
    LF_MESSAGE_DESIRED_STATE,
    LF_MESSAGE_BATCH_REQUEST,
    LF_MESSAGE_REPLY,
    LF_MESSAGE_REFUSAL,       /* this worker is not wanted */
    LF_MESSAGE_DISMISSAL,     /* the page has been closed, and nobody is to take it over */
    LF_MESSAGE_LEAVING,       /* the owner exits, and takes no more batches unasked */
    LF_MESSAGE_SUCCESSOR,     /* this worker goes first, and finds the history in its spool */
    LF_MESSAGE_HANDOFF_BEGIN, /* this worker goes first, and the history follows */
    LF_MESSAGE_HANDOFF_END,

    /* The history, either way and in the spool. */
    LF_MESSAGE_PROCESSES,    /* rows (model/process.h) */
    LF_MESSAGE_HISTORY,      /* a batch of `lf_profiler_replay` */
    LF_MESSAGE_HISTORY_LOST, /* in place of any number of those */

    /* These are numbered last so that any release can read a refusal. */
    LF_MESSAGE_INTEGRATION_NOTE, /* from a worker: text */
    LF_MESSAGE_DETACHMENT,       /* a dismissal, after which the worker ends its profiler too */
    LF_MESSAGE_OWNER_STATE, /* an lf_last_state (deaths.h), or as much of its start as is new */
} lf_message_kind;

typedef struct {
    unsigned char bytes[32];
} lf_family_key;

typedef struct {
    char release[LF_WORD_SIZE];
    char secret[LF_WORD_SIZE];
    char command[LF_COMMAND_SIZE];
    lf_time started;
    uint32_t parent;
    uint32_t spool;    /* the id of the worker's spool */
    uint64_t failover; /* the version of its failover settings, or 0 */
    lf_family_key key; /* from an earlier link, its own or a parent's; or zeroed */
} lf_hello;

/* The tail is the batch. */
typedef struct {
    uint64_t answers; /* a request's number, or 0 */
    lf_time cpu;      /* the process's, as the batch was made */
    uint32_t sampling;
    uint32_t cost; /* its `cpu_share`, in millionths */
} lf_batch_head;

/* Asks for a batch now. If `by_name`, the tail is the listing's name, with its terminator. */
typedef struct {
    uint64_t number;
    uint64_t id, group, awaited_by;
    uint32_t offset, limit;
    uint32_t tasks; /* lf_task_urgency */
    uint8_t threads, dump, listing, by_name, memory;
} lf_batch_request;

/* The tail is the next part of the body. One with nothing in it says that the owner is alive. */
typedef struct {
    uint64_t call;
    uint32_t status; /* 0 unless it is the last part */
    uint32_t reserved;
} lf_reply_head;

#endif
