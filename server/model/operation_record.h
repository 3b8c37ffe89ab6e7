/* The records of a batch (model/record.h) that tell of operations. Each names its operation, so it
 * needs no earlier batch. Callable anywhere. */
#ifndef LF_MODEL_OPERATION_RECORD_H
#define LF_MODEL_OPERATION_RECORD_H

#include "model/record.h"

#include <stdlib.h>

/* The name, or the value of a label, that stands for those beyond the cap. */
#define LF_OTHER "[other]"

/* Of the calls that lie within each other, a sample counts for this many. */
enum { LF_MAX_NESTING = 6 };

/* How many of the slowest calls of a name are shown. */
enum { LF_SLOWEST_CALLS = 5 };

enum { LF_MAX_QUERY_SIZE = 400 };

/* A call that runs one query this often has repeated it. */
enum { LF_REPEATED_RUNS = 10 };

/* False unless it is 32 hexadecimal digits. */
static inline bool lf_trace_id_parse(const char *text, uint8_t trace_id[16]) {
    bool is_valid = strspn(text, "0123456789abcdefABCDEF") == 32 && !text[32];
    for (size_t i = 0; is_valid && i < 16; i++) {
        trace_id[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    }
    return is_valid;
}

/* Durations are counted in bins: one a microsecond up to 32, and then 16 to each doubling. */
enum { LF_BINS_PER_DOUBLING = 16, LF_BINS = 36 * LF_BINS_PER_DOUBLING };

static inline uint32_t lf_bin_of(lf_time duration) {
    if (duration < LF_BINS_PER_DOUBLING) {
        return duration > 0 ? (uint32_t)duration : 0;
    }
    uint32_t shift = 59 - (uint32_t)__builtin_clzll((uint64_t)duration);
    uint32_t bin = shift * LF_BINS_PER_DOUBLING + (uint32_t)(duration >> shift);
    return bin < LF_BINS ? bin : LF_BINS - 1;
}

static inline lf_time lf_bin_middle(uint32_t bin) {
    uint32_t shift = bin < LF_BINS_PER_DOUBLING ? 0 : bin / LF_BINS_PER_DOUBLING - 1;
    lf_time width = (lf_time)1 << shift;
    return (bin - shift * LF_BINS_PER_DOUBLING) * width + width / 2;
}

/* The duration that so many hundredths of the `count` calls in `bins` do not exceed; 0 for none. */
static inline lf_time lf_bins_percentile(const uint64_t bins[LF_BINS], uint64_t count,
                                         uint64_t hundredths) {
    uint64_t rank =
        count - count / 100 * (100 - hundredths) - count % 100 * (100 - hundredths) / 100;
    uint32_t bin = 0;
    for (; bin < LF_BINS - 1 && bins[bin] < rank; bin++) {
        rank -= bins[bin];
    }
    return count ? lf_bin_middle(bin) : 0;
}

typedef struct {
    uint32_t bin;
    uint32_t count;
} lf_record_bin;

/* The calls of one name that have ended since its last such record.
 * The tail is `bins` lf_record_bin, then the name. */
typedef struct {
    uint32_t bins;
    uint32_t reserved;
} lf_record_calls;

/* The runs of one query in the calls of one name that have ended since its last such record.
 * The tail is the name, then the query's text. */
typedef struct {
    lf_time time;
    uint32_t count;
    uint32_t name_size;
} lf_record_queries;

/* How long one of a call's tasks has waited in one place, since the batch before. */
typedef struct {
    uint32_t stack;
    uint32_t thread;
    uint32_t labels;
    uint32_t reserved;
    lf_time elapsed;
    lf_time undelegated; /* the part in which no other task or thread did the waiting for it */
} lf_record_wait;

typedef enum {
    LF_CALL_GONE,     /* it is over, and the record only gives its name and parent */
    LF_CALL_SAMPLED,  /* it runs; a record will report its end */
    LF_CALL_FOLLOWED, /* likewise, and it is among the oldest of its name */
    LF_CALL_OVER,
    LF_CALL_PHASES,
} lf_call_phase;

/* A report on one call. Each call in a LABELS record has one in the same batch, and so have those
 * around it. The others that have one are the slowest. A later record overrules an earlier one.
 * The tail is `waits` lf_record_wait, then the name. */
typedef struct {
    uint64_t id;
    uint64_t parent; /* the call that it lies within; 0 for none, or if another record says */
    lf_time start;
    lf_time until;
    uint32_t phase; /* lf_call_phase */
    uint32_t waits;
    uint8_t trace_id[16]; /* the first that it has been in; zeros if none, or another record says */
} lf_record_call;

#endif
