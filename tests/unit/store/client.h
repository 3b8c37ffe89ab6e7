/* Follows a stream as docs/api.md tells a client to, and fails on any breach of the protocol. */
#ifndef LF_TEST_CLIENT_H
#define LF_TEST_CLIENT_H

#include "rig.h"

enum { MAX_CLIENT_THREADS = 4096, MAX_CLIENT_GROUPS = 8192, MAX_CLIENT_FINDINGS = 2048 };

typedef struct {
    int64_t count;  /* 0 if the client does not have it */
    uint64_t stack; /* as `hash_stack` gives it */
} client_group;

typedef struct {
    uint64_t id; /* 0 if the client does not have it */
    lf_time duration;
    uint64_t stack;
    uint64_t summary; /* a hash */
    uint64_t cycle;   /* likewise */
    bool ongoing;
} client_finding;

typedef struct {
    lf_query query;
    lf_stream *stream;
    struct known *known; /* by id */
    int messages;
    int snapshots;
    size_t size; /* of the last message */
    lf_time from;
    lf_time to;
    digest weights;
    bool listed[MAX_CLIENT_THREADS]; /* by thread id */

    lf_task_totals tasks;
    client_group groups[MAX_CLIENT_GROUPS];       /* by id */
    client_finding findings[MAX_CLIENT_FINDINGS]; /* by id, wrapping round */
    uint64_t findings_dropped;
    int rows; /* of groups, gone groups and findings, in the last message */
} client;

void client_open(client *self, lf_query query);
void client_poll(client *self);
void client_close(client *self);

/* A fresh query with the client's view and bounds. */
digest client_fresh(const client *self);

/* Fails unless the client has the findings of a fresh query, and no others. */
void client_check_findings(const client *self);

#endif
