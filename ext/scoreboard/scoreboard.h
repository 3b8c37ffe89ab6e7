/* Where the program's threads post labels and calls, for the sampler to read. There is one in a
 * process, in the small extension `_calls`, so that an operation works before the profiler is
 * loaded, and is found once it is. It is of a fixed size, and a page that is not used costs
 * nothing.
 *
 * The program's threads write under a lock of their own. The sampler takes none: so neither ever
 * waits for the other. Calls are counted here, so their rate does not matter to the sampler. */
#ifndef LF_SCOREBOARD_SCOREBOARD_H
#define LF_SCOREBOARD_SCOREBOARD_H

#include "base/hash.h"
#include "scoreboard/labels.h"

#include <stdatomic.h>

#define LF_SCOREBOARD_CAPSULE "liveflame._operations._calls.scoreboard"

/* How the name of a request ends until its route is known. */
#define LF_UNROUTED "[unrouted]"

enum {
    LF_MAX_POSTED_KEYS = 64,
    LF_MAX_POSTED_VALUES = 250,         /* of one key */
    LF_MAX_POSTED_VALUES_IN_ALL = 2000, /* of all keys but `operation` */
    LF_MAX_OPERATIONS = 500,
    LF_MAX_PAIRS = 3 + LF_MAX_POSTED_KEYS + LF_MAX_POSTED_VALUES_IN_ALL + LF_MAX_OPERATIONS,
    LF_SLOTS = 16384,
    LF_NO_SLOT = 0xffff,
    LF_RENAMINGS = 16384,
    LF_ENDINGS = 8192,
    LF_MAX_QUERIES = 1000, /* different texts */
    LF_QUERY_TOTALS = 2048,
    LF_REPEATS = 64,
    LF_RUN_BUCKETS = 1024,
    LF_RUNS_PER_BUCKET = 8,
};

/* A key is known by its pair with the value `[other]`. These two are there from the start. */
enum { LF_OTHER_KEY = 1, LF_OPERATION_KEY };

/* A pair's number is the index of its entry, plus a multiple of this that changes whenever the
 * entry is reused. So a number that the sampler has kept for too long gives `[other]`, not a false
 * name. */
enum { LF_PAIR_GENERATION = 4096 };

/* The same for a query's number. LF_OTHER_QUERY has no entry. */
enum { LF_QUERY_GENERATION = 1024, LF_OTHER_QUERY = LF_MAX_QUERIES };

/* A key and a value. The rest is good if `number` is the same before and after it is read. */
typedef struct {
    _Atomic uint16_t number; /* 0 in a free entry */
    uint16_t key;            /* the number of the key's own pair */
    uint16_t counter;        /* of an operation's name */
    uint16_t size;           /* of its text: the value, or in a key's own pair the key */
    bool is_unrouted;
    atomic_bool is_job; /* only an integration has begun its calls, for jobs or tests */
} lf_pair;

/* A call that runs. The rest is good if `serial` is the same before and after it is read. */
typedef struct {
    _Atomic uint32_t serial;  /* 0 in a free slot */
    _Atomic int64_t start_ns; /* CLOCK_MONOTONIC */
    /* Where it began, and where it was renamed; or 0. The lowest bit is set for a greenlet. */
    _Atomic uintptr_t tasks[2];
    _Atomic int tid;
    _Atomic uint16_t name;
    uint8_t origin;       /* lf_call_origin; not for the sampler */
    uint8_t trace_id[16]; /* set once, before `has_trace` */
    atomic_bool has_trace;

    /* Written only by the sampler. They outlast the call. */
    _Atomic uint32_t watched; /* the serial, if the sampler wants its ending */
    int helper;               /* the last other thread that was seen with its labels */
    uint16_t followed;
} lf_slot;

typedef struct {
    int64_t start_ns, end_ns;
    uint32_t serial;
    uint16_t name;
    bool is_watched;
    uint8_t trace_id[16];
} lf_call_ending;

typedef struct {
    _Atomic uint32_t bins[LF_BINS];
    _Atomic uint16_t name;
    atomic_bool has_new_counts;

    /* The longest durations since the sampler began this round. */
    uint32_t round;
    int64_t longest_ns[LF_SLOWEST_CALLS];
} lf_counter;

typedef struct {
    _Atomic uint16_t number; /* as in a pair */
    uint16_t size;
    bool is_control;
    char text[LF_MAX_QUERY_SIZE];
} lf_query_text;

/* The runs of one query in the calls of one name, which the sampler has not taken yet. */
typedef struct {
    _Atomic int64_t ns;
    _Atomic uint32_t count;
    _Atomic uint32_t key; /* the name, above the query */
} lf_query_total;

/* The runs of one query in one call that has repeated it. */
typedef struct {
    int64_t ns;
    uint32_t count;
    uint16_t name, query;
} lf_repeat;

typedef struct {
    /* Set by the sampler. */
    atomic_bool counts;
    atomic_bool follows_greenlets;
    _Atomic uint32_t round;
    void (*_Atomic on_begin)(void);
    /* The calling thread repeats the query. False asks to be told again at its next run. */
    bool (*_Atomic on_repeat)(uint16_t name, uint16_t query);

    atomic_bool integrates; /* without it, the integrations' hooks do nothing */

    atomic_bool is_used;                                   /* some label has been made */
    _Atomic uint32_t pair_count, counter_count, text_size; /* how much has ever been used */
    _Atomic uint32_t running;                              /* calls that have a slot */
    _Atomic uint32_t reach;   /* no slot from here on has ever been used */
    _Atomic uint64_t refused; /* calls, endings and queries that found no room */
    _Atomic uint64_t ending_head, ending_tail;
    _Atomic uint64_t repeat_head, repeat_tail;
    _Atomic uint32_t query_count; /* of texts */
    atomic_bool has_new_queries;

    _Atomic uint64_t taken[LF_SLOTS / 64]; /* a bit for each slot */
    lf_pair pairs[LF_MAX_PAIRS];
    lf_slot slots[LF_SLOTS];
    _Atomic uint64_t renamings[LF_RENAMINGS]; /* by serial: the serial, above its latest name */
    lf_call_ending endings[LF_ENDINGS];       /* a ring, of the slowest and the watched */
    lf_counter counters[LF_MAX_OPERATIONS + 1];
    char texts[LF_MAX_PAIRS][LF_MAX_LABEL_SIZE];
    lf_repeat repeats[LF_REPEATS]; /* a ring */
    lf_query_total query_totals[LF_QUERY_TOTALS];
    lf_query_text queries[LF_MAX_QUERIES];
    /* The queries that run now, by their `contextvars` context. A bucket is one cache line. */
    _Alignas(64) _Atomic uint64_t running_queries[LF_RUN_BUCKETS][LF_RUNS_PER_BUCKET];
} lf_scoreboard;

static inline int64_t lf_scoreboard_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Cheaper, and good to a few milliseconds. */
static inline int64_t lf_scoreboard_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A number that was read from the program's memory may be junk or stale: it then gives `[other]`.
 */
static inline const lf_pair *lf_scoreboard_pair(const lf_scoreboard *scoreboard, uint16_t number) {
    uint32_t index = number % LF_PAIR_GENERATION;
    bool is_valid =
        index && index < scoreboard->pair_count && scoreboard->pairs[index].number == number;
    return &scoreboard->pairs[is_valid ? index : LF_OTHER_KEY];
}

static inline lf_bytes lf_scoreboard_text(const lf_scoreboard *scoreboard, const lf_pair *pair) {
    return (lf_bytes){scoreboard->texts[pair - scoreboard->pairs], pair->size};
}

static inline lf_bytes lf_scoreboard_value(const lf_scoreboard *scoreboard, uint16_t number) {
    const lf_pair *pair = lf_scoreboard_pair(scoreboard, number);
    return pair->key == pair->number ? lf_bytes_of(LF_OTHER) : lf_scoreboard_text(scoreboard, pair);
}

static inline lf_bytes lf_scoreboard_key(const lf_scoreboard *scoreboard, uint16_t number) {
    return lf_scoreboard_text(
        scoreboard, lf_scoreboard_pair(scoreboard, lf_scoreboard_pair(scoreboard, number)->key));
}

/* NULL for a number that is junk or stale. */
static inline const lf_query_text *lf_scoreboard_query_text(const lf_scoreboard *scoreboard,
                                                            uint16_t number) {
    uint32_t index = number % LF_QUERY_GENERATION;
    bool is_valid =
        number && index < scoreboard->query_count && scoreboard->queries[index].number == number;
    return is_valid ? &scoreboard->queries[index] : NULL;
}

static inline lf_bytes lf_scoreboard_query(const lf_scoreboard *scoreboard, uint16_t number) {
    const lf_query_text *entry = lf_scoreboard_query_text(scoreboard, number);
    return entry ? (lf_bytes){entry->text, entry->size} : lf_bytes_of(LF_OTHER);
}

static inline uint64_t lf_running_query_entry(uintptr_t context, uint16_t query) {
    return (uint64_t)context << 16 | query;
}

static inline size_t lf_running_query_bucket(uintptr_t context) {
    return lf_hash_word(0, context) % LF_RUN_BUCKETS;
}

/* 0 if none runs in that context. */
static inline uint16_t lf_scoreboard_running_query(const lf_scoreboard *scoreboard,
                                                   uintptr_t context) {
    size_t bucket = lf_running_query_bucket(context);
    for (size_t i = 0; scoreboard->query_count && i < LF_RUNS_PER_BUCKET; i++) {
        uint64_t entry = scoreboard->running_queries[bucket][i];
        if (entry == lf_running_query_entry(context, (uint16_t)entry)) {
            return (uint16_t)entry;
        }
    }
    return 0;
}

/* NULL if the call is over, or has none. */
static inline lf_slot *lf_slot_of(lf_scoreboard *scoreboard, lf_call_ref call) {
    bool runs =
        call.serial && call.slot < LF_SLOTS && scoreboard->slots[call.slot].serial == call.serial;
    return runs ? &scoreboard->slots[call.slot] : NULL;
}

/* Leaves `trace_id` as it is if the call has none, or is over. */
static inline void lf_copy_trace_id(lf_scoreboard *scoreboard, lf_call_ref call,
                                    uint8_t trace_id[16]) {
    const lf_slot *slot = lf_slot_of(scoreboard, call);
    if (slot && slot->has_trace) {
        uint8_t copy[sizeof slot->trace_id];
        memcpy(copy, slot->trace_id, sizeof copy);
        atomic_thread_fence(memory_order_acquire);
        if (slot->serial == call.serial) {
            memcpy(trace_id, copy, sizeof copy);
        }
    }
}

#endif
