/* The table of operations for a window. Read-only plain data; one thread at a time. */
#ifndef LF_MODEL_OPERATION_TABLE_H
#define LF_MODEL_OPERATION_TABLE_H

#include "model/operation_record.h"

/* How many queries of a name are shown. */
enum { LF_SHOWN_QUERIES = 10 };

/* Its runs in the calls that ended in the window. */
typedef struct {
    const char *text; /* valid UTF-8, without its values */
    uint64_t count;
    lf_time time;
} lf_query_row;

typedef struct {
    uint64_t id; /* 1 to 2^53 - 1 */
    uint32_t pid;
    bool ongoing;
    lf_time start; /* Unix microseconds */
    lf_time duration;
    uint8_t trace_id[16]; /* OpenTelemetry's, or zeros */
} lf_call_row;

typedef struct {
    const char *name; /* valid UTF-8 */
    uint64_t count;   /* of the calls that ended in the window */
    lf_time p50, p99; /* of those, to within 3.2%; 0 if there are none */
    lf_time cpu;      /* of all its calls in the window, with the operations inside them */
    uint32_t query_count;
    const lf_query_row *queries; /* the one that took the longest in all comes first */
    uint32_t slowest_count;
    lf_call_row slowest[LF_SLOWEST_CALLS]; /* slowest first, but after those that hang */
} lf_operation_row;

typedef struct {
    lf_budget *budget;
    lf_time from, to; /* Unix microseconds, rounded outward to buckets */
    uint32_t count;
    lf_operation_row rows[]; /* those that hang, then by the time that their calls took in all */
} lf_operation_table;

#endif
