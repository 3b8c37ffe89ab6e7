/* Follows a stream as docs/api.md tells a client to, and fails on any breach of the protocol. */
#ifndef LF_TEST_CLIENT_H
#define LF_TEST_CLIENT_H

#include "rig.h"

enum { MAX_CLIENT_THREADS = 4096 };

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
} client;

void client_open(client *self, lf_query query);
void client_poll(client *self);
void client_close(client *self);

/* A fresh query with the client's view and bounds. */
digest client_fresh(const client *self);

#endif
