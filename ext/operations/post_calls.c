/* The beginning and the end of a call. */
#include "operations/post_calls.h"

#include "operations/queries.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WORDS = LF_SLOTS / 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t generation = 1;
static uint32_t last_serial;
static size_t first_open_word;
static _Thread_local int own_tid;

void lf_post_lock(void) {
    pthread_mutex_lock(&lock);
}

void lf_post_unlock(void) {
    pthread_mutex_unlock(&lock);
}

/* The calls that run, and the counts so far, are the parent's to report. The labels stay. */
static void after_fork_in_child(void) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    pthread_mutex_init(&lock, NULL);
    own_tid = 0;
    generation++;
    first_open_word = 0;
    scoreboard->counts = scoreboard->follows_greenlets = false;
    scoreboard->on_begin = NULL;
    scoreboard->on_repeat = NULL;
    scoreboard->repeat_tail = scoreboard->repeat_head;
    for (size_t i = 0; scoreboard->has_new_queries && i < LF_QUERY_TOTALS; i++) {
        if (scoreboard->query_totals[i].count) {
            scoreboard->query_totals[i].count = 0;
            scoreboard->query_totals[i].ns = 0;
        }
    }
    for (size_t i = 0; scoreboard->query_count && i < LF_RUN_BUCKETS; i++) {
        for (size_t j = 0; j < LF_RUNS_PER_BUCKET; j++) {
            if (scoreboard->running_queries[i][j]) {
                scoreboard->running_queries[i][j] = 0;
            }
        }
    }
    scoreboard->running = 0;
    scoreboard->refused = 0;
    scoreboard->ending_tail = scoreboard->ending_head;
    scoreboard->round++;
    for (size_t i = 0; i < scoreboard->reach; i++) {
        scoreboard->taken[i / 64] = 0;
        scoreboard->slots[i].serial = 0;
    }
    for (lf_counter *counter = scoreboard->counters;
         counter < scoreboard->counters + scoreboard->counter_count; counter++) {
        for (size_t i = 0; i < LF_BINS; i++) {
            if (counter->bins[i]) { /* a write would copy the page */
                counter->bins[i] = 0;
            }
        }
    }
}

static void prepare(void) {
    /* A pid may come again, and its calls must not have the ids of the last one's. */
    last_serial = (uint32_t)(lf_scoreboard_now_ns() / 1000);
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

void lf_post_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
}

/* For what only the lock's holder writes: a full barrier would be most of a call's cost. */
#define PUBLISH(place, value) atomic_store_explicit(&(place), value, memory_order_release)

/* The lowest, so that the sampler's search is short. */
static uint16_t take_slot(lf_scoreboard *scoreboard) {
    while (first_open_word < WORDS && scoreboard->taken[first_open_word] == UINT64_MAX) {
        first_open_word++;
    }
    if (first_open_word == WORDS) {
        scoreboard->refused += scoreboard->counts;
        return LF_NO_SLOT;
    }
    uint64_t word = scoreboard->taken[first_open_word];
    uint32_t slot = (uint32_t)first_open_word * 64 + (uint32_t)__builtin_ctzll(~word);
    PUBLISH(scoreboard->taken[first_open_word], word | (word + 1));
    PUBLISH(scoreboard->running, scoreboard->running + 1);
    if (slot >= scoreboard->reach) {
        scoreboard->reach = slot + 1;
    }
    return (uint16_t)slot;
}

lf_posted_call lf_post_begin(uint16_t name, lf_call_origin origin, uintptr_t task) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    lf_pairs_mark_used(name, origin == LF_BY_JOB);
    last_serial = last_serial % INT32_MAX + 1;
    own_tid = own_tid ? own_tid : (int)syscall(SYS_gettid);
    lf_posted_call call = {
        {last_serial, take_slot(scoreboard), name}, lf_scoreboard_now_ns(), generation};
    if (call.ref.slot != LF_NO_SLOT) {
        lf_slot *slot = &scoreboard->slots[call.ref.slot];
        PUBLISH(slot->start_ns, call.start_ns);
        PUBLISH(slot->tasks[0], task);
        PUBLISH(slot->tasks[1], 0);
        PUBLISH(slot->tid, own_tid);
        PUBLISH(slot->name, name);
        slot->origin = (uint8_t)origin;
        PUBLISH(slot->has_trace, false);
        PUBLISH(slot->serial, call.ref.serial);
    }
    return call;
}

bool lf_post_merge(lf_call_ref other, uint16_t name, lf_call_origin origin) {
    lf_slot *slot = lf_slot_of(&lf_the_scoreboard, other);
    if (!slot || slot->name != name || name == LF_OPERATION_KEY || slot->origin == LF_BY_BOTH ||
        (slot->origin == LF_BY_USER) == (origin == LF_BY_USER)) {
        return false;
    }
    slot->origin = LF_BY_BOTH;
    lf_pairs_mark_used(name, false);
    return true;
}

void lf_post_trace(const lf_labels *labels) {
    size_t depth = lf_is_trace_id(labels->trace.trace_id) ? lf_labels_depth(labels) : 0;
    lf_slot *slot = depth ? lf_slot_of(&lf_the_scoreboard, labels->calls[depth - 1]) : NULL;
    if (slot && !slot->has_trace) {
        memcpy(slot->trace_id, labels->trace.trace_id, sizeof slot->trace_id);
        PUBLISH(slot->has_trace, true);
    }
}

void lf_post_rename(lf_posted_call *call, uint16_t name, uintptr_t task) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    call->ref.name = name;
    PUBLISH(scoreboard->renamings[call->ref.serial % LF_RENAMINGS],
            (uint64_t)call->ref.serial << 16 | name);
    if (call->generation == generation && call->ref.slot != LF_NO_SLOT) {
        PUBLISH(scoreboard->slots[call->ref.slot].name, name);
        PUBLISH(scoreboard->slots[call->ref.slot].tasks[1], task);
    }
}

/* True if it is among the slowest of this round. It must beat them by a margin, so that durations
 * that keep growing cannot all be. */
static bool count(lf_scoreboard *scoreboard, const lf_call_ending *ending) {
    lf_counter *counter =
        &scoreboard->counters[lf_scoreboard_pair(scoreboard, ending->name)->counter];
    int64_t duration_ns = ending->end_ns - ending->start_ns + 1;
    counter->bins[lf_bin_of((duration_ns + 500) / 1000)]++;
    if (!counter->has_new_counts) {
        counter->has_new_counts = true;
    }
    uint32_t round = scoreboard->round;
    if (counter->round != round) {
        counter->round = round;
        memset(counter->longest_ns, 0, sizeof counter->longest_ns);
    }
    int64_t *longest = counter->longest_ns;
    size_t at = LF_SLOWEST_CALLS - 1;
    if (duration_ns <= longest[at] + longest[at] / 128) {
        return false;
    }
    for (; at && longest[at - 1] < duration_ns; at--) {
        longest[at] = longest[at - 1];
    }
    longest[at] = duration_ns;
    return true;
}

static void announce(lf_scoreboard *scoreboard, lf_call_ending ending) {
    uint64_t head = scoreboard->ending_head;
    if (head - scoreboard->ending_tail >= LF_ENDINGS) {
        scoreboard->refused++;
    } else {
        scoreboard->endings[head % LF_ENDINGS] = ending;
        scoreboard->ending_head = head + 1;
    }
}

/* The sampler sets `watched`, and then checks `serial`. So either it finds the call gone, and the
 * ending of a slow one there already; or `watched` is seen here. */
void lf_post_end(lf_posted_call *call, bool counts) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    bool is_ours = call->generation == generation;
    call->generation = 0;
    if (!is_ours) {
        return;
    }
    lf_call_ref ref = call->ref;
    lf_call_ending ending = {call->start_ns, 0, ref.serial, ref.name, .is_watched = false};
    lf_copy_trace_id(scoreboard, ref, ending.trace_id);
    if (counts && scoreboard->counts) {
        ending.end_ns = lf_scoreboard_now_ns();
        if (count(scoreboard, &ending)) {
            announce(scoreboard, ending);
        }
    }
    if (ref.slot == LF_NO_SLOT) {
        return;
    }
    if (counts && scoreboard->counts) {
        lf_queries_end_call(ref);
    }
    scoreboard->slots[ref.slot].serial = 0;
    if (scoreboard->slots[ref.slot].watched == ref.serial) {
        ending.end_ns = ending.end_ns ? ending.end_ns : lf_scoreboard_now_ns();
        ending.is_watched = true;
        announce(scoreboard, ending);
    }
    size_t word = ref.slot / 64;
    PUBLISH(scoreboard->taken[word], scoreboard->taken[word] & ~((uint64_t)1 << ref.slot % 64));
    PUBLISH(scoreboard->running, scoreboard->running - 1);
    first_open_word = word < first_open_word ? word : first_open_word;
}
