/* What a server is made with. Plain data; any thread. */
#ifndef LF_MODEL_CONFIG_H
#define LF_MODEL_CONFIG_H

#include "base/clock.h"
#include "model/sampler_ops.h"

/* A file of the dashboard. `path` has no leading slash; "index.html" answers `/`. */
typedef struct {
    const char *path;
    const unsigned char *data;
    size_t size;
} lf_asset;

#define LF_DEFAULT_SLOW_AFTER (5 * LF_SECOND)

typedef struct {
    unsigned hz;           /* the rate of a start that names none */
    bool native;           /* likewise */
    size_t memory_limit;   /* the whole profiler's, as the status shows it */
    size_t sampler_memory; /* the part of it that the server must leave alone */
    lf_time blocked_after; /* a stall that holds a loop this long is a finding; 0 means 100 ms */
    lf_time slow_after;    /* likewise a call of an operation; 0 means the default */
} lf_server_settings;

/* Whatever it points to must outlive the server. */
typedef struct {
    lf_sampler_ops sampler;
    lf_server_settings settings;
    const char *python;  /* the interpreter's version */
    const char *command; /* the program's name, for the page's title; any bytes */
    const char *const
        *roots;             /* the folders that modules are imported from; ends with NULL, or is */
    const lf_asset *assets; /* ends with a NULL path */
} lf_server_config;

#endif
