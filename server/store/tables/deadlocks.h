/* The deadlocks that the batch in hand reports. They last only until the rules have seen them, so
 * garbage collection never meets their ids. Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_DEADLOCKS_H
#define LF_STORE_TABLES_DEADLOCKS_H

#include "model/record.h"

typedef struct {
    uint32_t thread;
    uint32_t name;      /* a string */
    uint32_t stack;     /* or LF_NONE */
    uint32_t waits_for; /* lf_deadlock_wait */
    uint32_t lock;      /* a string: the name of the one that it waits for; 0 for none */
    uint32_t taken_at;  /* its last frame is the line where the next member took that; or LF_NONE */
} lf_deadlock_member;

typedef struct {
    uint64_t id;
    lf_time start;
    lf_time until;
    uint32_t pid;
    uint32_t count;
    lf_deadlock_member members[LF_MAX_MEMBERS];
} lf_deadlock;

#endif
