/* What the files of this folder share. Server thread only.
 *
 * A quarter of the budget is for the counts, and the rest for the calls and their stacks. */
#ifndef LF_STORE_OPERATIONS_STATE_H
#define LF_STORE_OPERATIONS_STATE_H

#include "model/operation_record.h"
#include "model/stacks.h"
#include "store/operations/operations.h"
#include "store/retention/cull.h"

enum { LF_OTHER_NAME = 0, LF_MAX_NAMES = 1024, LF_CPU_BIN = LF_BINS };

/* Each query has two bins after that: for the number of its runs, and for their time. */
enum { LF_MAX_QUERY_TEXTS = 1024, LF_FIRST_QUERY_BIN = LF_CPU_BIN + 1 };

static inline uint16_t lf_query_bin(uint32_t query, bool is_time) {
    return (uint16_t)(LF_FIRST_QUERY_BIN + 2 * query + is_time);
}

static inline uint32_t lf_query_of_bin(uint32_t bin) {
    return (bin - LF_FIRST_QUERY_BIN) / 2;
}

static inline bool lf_is_time_bin(uint32_t bin) {
    return (bin - LF_FIRST_QUERY_BIN) % 2;
}

typedef struct {
    lf_row row;
    char text[LF_MAX_QUERY_SIZE + 8]; /* the key, padded with zeros */
    lf_time used_at;
} lf_query_entry;

typedef struct {
    lf_row row;
    char text[LF_MAX_LABEL_SIZE + 8]; /* the key, padded with zeros */
    uint32_t last_call; /* the index, plus one, of the first of a list of its calls that are over */
    lf_time used_at;
    uint64_t count; /* of the calls that have ended */
} lf_name_entry;

/* The calls of one name and process in one bucket of time and one bin; or their CPU time, or a
 * figure of one of their queries. */
typedef struct {
    lf_time start;
    uint64_t value;
    uint32_t pid; /* 0 once the processes that have ended are merged */
    uint16_t name;
    uint16_t bin : 12;
    uint16_t level : 3;
    uint16_t has_ended : 1; /* its process */
} lf_operation_counts;

typedef struct {
    lf_time cpu, wall, tasks;
} lf_call_weights;

/* One place where a call has spent time. */
typedef struct {
    uint32_t stack;
    uint32_t thread;
    uint32_t labels; /* these two: where the text is in the call's `texts`, or LF_NONE */
    uint32_t thread_name;
    uint8_t state;
    bool holds_gil;
    lf_call_weights weights;
} lf_call_sample;

typedef struct {
    lf_row row;
    uint64_t id; /* the key */
    uint32_t pid;
    uint16_t name;
    uint8_t phase;        /* lf_call_phase */
    uint8_t slower_calls; /* how many slower calls of its name have ended after it */
    uint32_t earlier;     /* as `last_call`: the next in its name's list */
    lf_time start, until;
    uint8_t trace_id[16];
    lf_array samples;
    lf_array texts; /* each is a size of 32 bits, and its bytes */
} lf_kept_call;

typedef struct {
    lf_row row;
    uint32_t pid, id; /* the key */
    char name[64];

    /* Its open span, as far as that is the time of some calls. */
    lf_time since;
    uint32_t call_count;
    struct {
        uint64_t id;
        uint32_t call_sample;
    } calls[LF_MAX_NESTING];
} lf_call_thread;

struct lf_operations {
    lf_budget *budget;
    lf_time (*clock)(void);
    lf_time origin, now; /* the first END since the reset, and the latest */
    lf_time reset_at;    /* or 0 */
    uint64_t lost;
    lf_table names;
    lf_table queries; /* the first is LF_OTHER */
    lf_array counts;
    uint32_t merged;   /* how many counts there were after the last merge */
    unsigned pressure; /* how much sooner than usual they are coarsened */
    lf_table calls;
    lf_table threads;
    lf_stacks stacks;
    uint32_t swept; /* how many nodes there were after the last sweep */
};

static inline lf_kept_call *lf_kept_call_at(const lf_operations *self, uint32_t index) {
    return lf_table_at(&self->calls, index);
}

static inline lf_kept_call *lf_kept_call_find(const lf_operations *self, uint64_t id) {
    return lf_table_get(&self->calls, lf_table_find(&self->calls, &id));
}

static inline lf_call_sample *lf_call_sample_at(const lf_kept_call *call, uint32_t index) {
    return lf_array_at(&call->samples, index);
}

static inline bool lf_kept_call_runs(const lf_kept_call *call) {
    return call->phase == LF_CALL_SAMPLED || call->phase == LF_CALL_FOLLOWED;
}

/* The bounds are far beyond any real sample, and far from overflowing a sum. */
static inline void lf_call_weight_add(lf_time *sum, lf_time weight) {
    *sum = lf_time_min(*sum + lf_time_clamp(weight, 0, (lf_time)1 << 44), (lf_time)1 << 52);
}

/* --- names.c --- */

/* LF_OTHER_NAME without room. */
uint16_t lf_operations_name(lf_operations *self, lf_bytes text);

static inline lf_name_entry *lf_name_at(const lf_operations *self, uint32_t index) {
    return lf_table_at(&self->names, index);
}

/* When the names near their cap, merges the least used into LF_OTHER_NAME, to leave room for new
 * ones. With `all`, it merges every name that no running call has. Between batches. */
void lf_names_evict(lf_operations *self, bool all);

/* --- queries.c --- */

/* 0 without room. */
uint32_t lf_operations_query(lf_operations *self, lf_bytes text);

static inline const char *lf_query_text_at(const lf_operations *self, uint32_t index) {
    return ((const lf_query_entry *)lf_table_at(&self->queries, index))->text;
}

/* As `lf_names_evict`: the texts that have been unused for longest are merged into the first. */
void lf_queries_evict(lf_operations *self, bool all);

/* --- counts.c --- */

void lf_operation_counts_add(lf_operations *self, lf_operation_counts entry);

/* Coarsens the old counts, and merges those that are alike. They are then in the order of names. */
void lf_operation_counts_merge(lf_operations *self);

/* Merges the counts if they have grown enough, or have outgrown their share. */
void lf_operation_counts_tidy(lf_operations *self);

enum { LF_COUNT_LEVELS = 7 };

lf_time lf_operation_counts_end(const lf_operation_counts *entry);

/* --- slowest_calls.c --- */

/* Whether a call that is over would be among those that are kept. */
bool lf_calls_would_keep(const lf_operations *self, uint16_t name, lf_time duration, lf_time end);

/* NULL, and a loss, without room. */
lf_kept_call *lf_calls_add(lf_operations *self, uint64_t id);

/* Makes the lists of calls anew, after calls have gone or names have moved. */
void lf_calls_relist(lf_operations *self);

/* Ends a call, and ranks it against the others of its name that are over. */
void lf_calls_end(lf_operations *self, lf_kept_call *call);

/* Adds the weights to the call's sample that is like this one, and returns its index. Without room
 * that is one of `[overflow]`, or LF_NONE. The two texts replace the fields of those names. */
uint32_t lf_calls_add_sample(lf_operations *self, lf_kept_call *call, lf_call_sample like,
                             lf_bytes labels, lf_bytes thread_name);

lf_bytes lf_kept_call_text(const lf_kept_call *call, uint32_t at);

/* Drops the calls that are LF_CALL_GONE, outranked or too many, and the stacks that none has. */
void lf_calls_tidy(lf_operations *self);

#endif
