#include "store/compact.h"

#include "store/coarsen.h"
#include "store/collect.h"
#include "store/watch.h"

/* Seconds that stay in one-second buckets: always, and then under growing pressure. Each is a
 * little more than a window that people ask for. */
static const lf_time fine_seconds[] = {3660, 960, 330, 70};

#define AGEING_PERIOD (60 * LF_SECOND)
#define RECENT (10 * LF_SECOND) /* its stacks are the last to go */

/* No step repeats more often than this, which bounds a compaction whatever the data. */
enum { MAX_ROUNDS = 24 };

static bool above_goal(const lf_store *store) {
    return store->budget->used > lf_store_sixteenths(store, 10);
}

static bool crowded(const lf_store *store) {
    return store->budget->used > lf_store_sixteenths(store, 13);
}

/* Forgets dead threads, about the older half at a time, while their rows take over `share`. */
static void forget_threads(lf_store *store, size_t share) {
    for (int round = 0; round < MAX_ROUNDS && above_goal(store); round++) {
        size_t dead = 0;
        double ages = 0;
        for (uint32_t i = 0; i < store->threads.rows.count; i++) {
            const lf_thread_entry *thread = lf_store_thread(store, i);
            dead += thread->exit_number != 0;
            ages += thread->exit_number ? (double)(store->watermark - thread->last) : 0;
        }
        if (!dead || dead * sizeof(lf_thread_entry) <= share) {
            break;
        }
        lf_coarsen_threads(store, store->watermark - (lf_time)(ages / (double)dead));
        lf_store_collect(store, false);
    }
}

typedef struct {
    size_t rows;
    lf_time third; /* the bound before which a third of them lie */
} census;

static bool counts(const lf_key *key, bool stripped) {
    return (key->stack == LF_OVERFLOW) == stripped;
}

/* Each counts rows from the oldest until it has `enough`, and says where it stopped. */
static census count_entries(const lf_history *history, bool stripped, size_t enough) {
    census found = {0, 0};
    for (uint32_t i = 0; i < history->buckets.count && found.rows < enough; i++) {
        const lf_bucket *bucket = lf_history_bucket(history, i);
        for (uint32_t k = 0; k < bucket->entries.count; k++) {
            found.rows += counts(&((lf_entry *)bucket->entries.items)[k].key, stripped);
        }
        found.third = bucket->end;
    }
    return found;
}

static census count_spans(const lf_history *history, bool stripped, size_t enough) {
    census found = {0, 0};
    for (uint32_t i = 0; i < history->spans.count && found.rows < enough; i++) {
        const lf_span *span = lf_array_at(&history->spans, i);
        found.rows += counts(&span->key, stripped);
        found.third = lf_time_max(found.third, span->end);
    }
    found.third = lf_history_ceiling(history, found.third);
    return found;
}

/* Of the rows that have lost their stack, or of those that have not. */
static census take_census(const lf_history *history, bool stripped) {
    size_t entries = count_entries(history, stripped, SIZE_MAX).rows;
    size_t spans = count_spans(history, stripped, SIZE_MAX).rows;
    census older = entries >= spans ? count_entries(history, stripped, entries / 3 + 1)
                                    : count_spans(history, stripped, spans / 3 + 1);
    return (census){entries + spans, older.third};
}

/* Strips the oldest stacks, but none after `horizon`, for as long as `needed`. */
static void strip_stacks(lf_store *store, lf_time horizon, bool (*needed)(const lf_store *)) {
    for (int round = 0; round < MAX_ROUNDS && needed(store); round++) {
        census stripped = take_census(&store->history, true);
        census detailed = take_census(&store->history, false);
        bool erase = stripped.rows * sizeof(lf_entry) > lf_store_sixteenths(store, 2);
        if (!erase && !detailed.rows) {
            break;
        }
        lf_time end = erase ? stripped.third : detailed.third;
        lf_coarsen_stacks(store, lf_time_min(end, horizon), erase);
        lf_store_collect(store, true);
        if (end >= horizon) {
            break;
        }
    }
}

/* About how much memory the recordings keep alive. */
static size_t pinned_bytes(const lf_store *store) {
    enum { STACK_BYTES = 160 }; /* a few nodes, and a frame of its own */
    size_t rows = 0;
    for (const lf_watch *watch = store->watches; watch; watch = watch->next) {
        rows += watch->is_view ? 0 : watch->tally.rows.count;
    }
    size_t most = store->stacks.nodes.rows.count / 2;
    return (rows < most ? rows : most) * STACK_BYTES;
}

static void thin_recordings(lf_store *store, size_t share, bool (*needed)(const lf_store *)) {
    for (int round = 0; round < MAX_ROUNDS && needed(store) && pinned_bytes(store) > share;
         round++) {
        lf_watches_shrink(store, true);
        lf_store_collect(store, true);
    }
}

/* Groups and findings give up their stacks, a part at a time, while those take over `share` each.
 */
static void thin_lists(lf_store *store, size_t share, bool (*needed)(const lf_store *)) {
    for (int round = 0; round < MAX_ROUNDS && needed(store); round++) {
        bool groups = lf_store_pinned(store, lf_groups_each_stack) > share;
        bool findings = lf_store_pinned(store, lf_findings_each_stack) > share;
        if (!groups && !findings) {
            break;
        }
        if (groups) {
            lf_groups_thin(store);
        }
        if (findings) {
            lf_findings_thin(store);
        }
        lf_store_collect(store, true);
    }
}

/* Only after the limit was lowered: even the stacks that threads are in now must go. */
static void strip_everything(lf_store *store) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_thread_entry *thread = lf_store_thread(store, lf_store_live(store, i));
        thread->span.key.stack = LF_OVERFLOW;
        thread->position.stack = thread->position.stack == LF_NONE ? LF_NONE : LF_OVERFLOW;
    }
    lf_steps_strip(&store->steps);
    store->counters.lost[LF_LOSS_MEMORY_LIMIT] += store->live.count;
    lf_coarsen_stacks(store, lf_history_ceiling(&store->history, store->watermark + 1), true);
    lf_store_collect(store, true);
}

static void relieve(lf_store *store) {
    lf_store_collect(store, false);
    forget_threads(store, lf_store_sixteenths(store, 3));
    for (size_t i = 1; i < sizeof fine_seconds / sizeof *fine_seconds && above_goal(store); i++) {
        lf_coarsen_time(store, fine_seconds[i] * LF_SECOND);
    }
    forget_threads(store, lf_store_sixteenths(store, 1) / 4);

    thin_recordings(store, lf_store_sixteenths(store, 3), above_goal);
    thin_lists(store, lf_store_sixteenths(store, 2), above_goal);
    strip_stacks(store, lf_window_start(store, RECENT), above_goal);
    thin_recordings(store, 0, crowded);
    strip_stacks(store, lf_history_ceiling(&store->history, store->watermark + 1), crowded);
    thin_lists(store, 0, crowded);
    if (store->budget->used > lf_store_sixteenths(store, 16)) {
        strip_everything(store);
    }
}

void lf_store_compact(lf_store *store) {
    uint64_t spills = store->history.spills;
    size_t ceiling = lf_store_sixteenths(store, 15);
    bool lowered = ceiling < store->stacks.ceiling;
    store->stacks.ceiling = ceiling;
    if (lowered) {
        lf_groups_fit(store);
        lf_findings_fit(store);
    }
    if (store->watermark >= store->next_ageing) {
        store->next_ageing = store->watermark + AGEING_PERIOD;
        lf_coarsen_time(store, fine_seconds[0] * LF_SECOND);
    }
    if (crowded(store) && (lowered || store->watermark >= store->next_relief)) {
        relieve(store);
        store->next_relief = crowded(store) ? store->watermark + RECENT : 0;
    }
    if (store->history.spills != spills) {
        lf_watches_spoil(store);
    }
}
