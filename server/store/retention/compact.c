#include "store/retention/compact.h"

#include "store/query/subscription.h"
#include "store/retention/coarsen.h"
#include "store/retention/evict_labels.h"
#include "store/retention/evict_stacks.h"
#include "store/retention/garbage_collect.h"
#include "store/retention/tiers.h"

#define AGEING_PERIOD (60 * LF_SECOND)
#define LABEL_EVICTION_PAUSE LF_SECOND /* an eviction rewrites the whole history */
/* The stacks of this much of the latest time are the last to go. */
#define RECENT (10 * LF_SECOND)

/* No step repeats more often than this, which bounds a compaction whatever the data. */
enum { MAX_ROUNDS = 24 };

enum { MOST_WORKERS = 128 };

static bool above_goal(const lf_store *store) {
    return store->budget->used > lf_store_sixteenths(store, 10);
}

/* Unless memory is this tight, the last hour is left alone. */
static bool tight(const lf_store *store) {
    return store->budget->used > lf_store_sixteenths(store, 12);
}

static bool crowded(const lf_store *store) {
    return store->budget->used > lf_store_sixteenths(store, 13);
}

/* Forgets the threads or processes that were dead by `latest`, about the older half at a time,
 * while they are more than `most`. */
static void forget(lf_store *store, bool processes, size_t most, lf_time latest,
                   lf_memory_test *needed) {
    for (int round = 0; round < MAX_ROUNDS && needed(store); round++) {
        size_t dead = 0;
        double ages = 0;
        for (uint32_t i = 0; i < store->threads.rows.count; i++) {
            lf_time last = lf_store_thread(store, i)->last;
            if (last <= latest && lf_thread_is_dead(store, i, processes)) {
                dead++;
                ages += (double)(latest - last);
            }
        }
        if (dead <= most ||
            !lf_coarsen_threads(store, latest - (lf_time)(ages / (double)dead), processes)) {
            break;
        }
        lf_collect_garbage(store, false);
    }
}

/* How many threads' rows fit in that many sixty-fourths of the store. */
static size_t rows_in(const lf_store *store, size_t sixty_fourths) {
    return lf_store_sixteenths(store, sixty_fourths) / 4 / sizeof(lf_thread_entry);
}

/* A process costs far more than its row: it has an entry of its own for each stack that it shares
 * with the others. So of a crowd of recycled workers, most give way before any stack does. */
static void forget_workers(lf_store *store, lf_time latest, lf_memory_test *needed) {
    size_t most = rows_in(store, 1) < MOST_WORKERS ? rows_in(store, 1) : MOST_WORKERS;
    forget(store, true, most, latest, needed);
}

/* What is older than an hour gives way first, but not once there is little of it left to gain. */
static bool old_is_over(const lf_store *store, size_t sixteenths) {
    return lf_bytes_before(store, store->watermark - LF_AN_HOUR) >
           lf_store_sixteenths(store, sixteenths);
}

static bool old_is_large(const lf_store *store) {
    return above_goal(store) && old_is_over(store, 4);
}

static bool old_is_in_the_way(const lf_store *store) {
    return tight(store) && old_is_over(store, 2);
}

static void free_old_history(lf_store *store, lf_memory_test *needed) {
    for (int level = 1; level < LF_LEVEL_LAST_HOUR && needed(store); level++) {
        lf_coarsen_time(store, level);
    }
    if (needed(store) && lf_coarsen_threads(store, store->watermark - LF_AN_HOUR, false)) {
        lf_collect_garbage(store, false);
    }
    if (needed(store) && lf_coarsen_threads(store, store->watermark - LF_A_DAY, true)) {
        lf_collect_garbage(store, false);
    }
    forget_workers(store, store->watermark - LF_AN_HOUR, needed);
    lf_evict_stacks(store, lf_window_start(store, LF_AN_HOUR), needed);
}

static void each_recorded_stack(lf_store *store, lf_table_action *act) {
    LF_EACH_SUBSCRIPTION(subscription, store) {
        for (uint32_t i = 0; !subscription->is_feed && i < subscription->sums.rows.count; i++) {
            act(&store->stacks.nodes,
                &((lf_subscription_row *)lf_table_at(&subscription->sums, i))->key.stack);
        }
    }
}

/* While all recordings' stacks exceed `share`, those that began by `latest` give up the lighter. */
static void thin_recordings(lf_store *store, lf_time latest, size_t share, lf_memory_test *needed) {
    for (int round = 0; round < MAX_ROUNDS && needed(store) &&
                        lf_pinned_bytes(store, each_recorded_stack) > share &&
                        lf_subscriptions_thin(store, latest);
         round++) {
        lf_collect_garbage(store, true);
    }
}

/* Groups and findings each give up their stacks, a part at a time, while those exceed `share`. */
static void thin_lists(lf_store *store, size_t share, lf_memory_test *needed) {
    for (int round = 0; round < MAX_ROUNDS && needed(store); round++) {
        bool groups = lf_pinned_bytes(store, lf_groups_each_stack) > share;
        bool findings = lf_pinned_bytes(store, lf_findings_each_stack) > share;
        if (!groups && !findings) {
            break;
        }
        if (groups) {
            lf_groups_thin(store);
        }
        if (findings) {
            lf_findings_thin(store);
        }
        lf_collect_garbage(store, true);
    }
}

/* A table gives up a part at a time, while its stacks exceed that many sixteenths. */
static void thin_table(lf_store *store, void (*each_stack)(lf_store *, lf_table_action *),
                       bool (*thin)(lf_store *), size_t sixteenths, lf_memory_test *needed) {
    size_t share = lf_store_sixteenths(store, sixteenths);
    for (int round = 0; round < MAX_ROUNDS && needed(store) &&
                        lf_pinned_bytes(store, each_stack) > share && thin(store);
         round++) {
        lf_collect_garbage(store, true);
    }
}

/* Only after the limit was lowered: even the stacks that threads are in now must go. */
static void strip_everything(lf_store *store) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_thread_entry *thread = lf_store_live_thread(store, i);
        thread->span.key.stack = LF_OVERFLOW;
        thread->holder.stack = thread->holder.origin = LF_NONE;
        thread->position.stack = thread->position.stack == LF_NONE ? LF_NONE : LF_OVERFLOW;
    }
    lf_heaps_each_stack(store, lf_strip_stack);
    lf_traces_release(&store->traces);
    lf_table_release(&store->totals.rows);
    lf_stalls_strip(&store->stalls);
    store->counters.lost[LF_LOSS_MEMORY_LIMIT] += store->live.count;
    lf_coarsen_stacks(store, lf_history_ceiling(&store->history, store->watermark + 1), true);
    lf_collect_garbage(store, true);
}

static void free_memory(lf_store *store) {
    lf_collect_garbage(store, false);
    forget(store, false, rows_in(store, 12), store->watermark, above_goal);
    forget(store, true, rows_in(store, 4), store->watermark, above_goal);
    free_old_history(store, old_is_large);
    thin_recordings(store, store->watermark - RECENT, lf_store_sixteenths(store, 3), tight);
    thin_lists(store, lf_store_sixteenths(store, 2), tight);
    thin_table(store, lf_traces_each_stack, lf_traces_thin, 2, tight);
    thin_table(store, lf_totals_each_stack, lf_totals_thin, 3, tight);
    thin_table(store, lf_heaps_each_stack, lf_heaps_thin, 3, tight);
    free_old_history(store, old_is_in_the_way);
    for (int level = LF_LEVEL_LAST_HOUR; level < LF_HISTORY_LEVELS && tight(store); level++) {
        lf_coarsen_time(store, level);
    }
    if (!tight(store)) {
        return;
    }
    forget(store, false, rows_in(store, 1), store->watermark, above_goal);
    forget_workers(store, store->watermark, above_goal);
    lf_evict_stacks(store, lf_window_start(store, RECENT), above_goal);
    /* The history first: while it has the same stacks, a recording would give them up in vain. */
    lf_evict_stacks(store, lf_history_ceiling(&store->history, store->watermark + 1), crowded);
    thin_recordings(store, LF_FOREVER, 0, crowded);
    thin_table(store, lf_traces_each_stack, lf_traces_thin, 0, crowded);
    thin_table(store, lf_totals_each_stack, lf_totals_thin, 0, crowded);
    thin_table(store, lf_heaps_each_stack, lf_heaps_thin, 1, crowded); /* it must keep its total */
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
        lf_processes_end_inherited(store);
        lf_coarsen_time(store, 0);
        lf_timeline_age(store);
    }
    lf_timeline_fit(store);
    lf_heaps_fit(store);
    lf_traces_fit(store);
    lf_totals_fit(store);
    if (store->watermark >= store->next_label_eviction) {
        store->next_label_eviction =
            store->watermark + (lf_evict_labels(store) ? LABEL_EVICTION_PAUSE : 0);
    }
    if (crowded(store) && (lowered || store->watermark >= store->next_compaction)) {
        free_memory(store);
        store->next_compaction = crowded(store) ? store->watermark + RECENT : 0;
    }
    if (store->history.spills != spills) {
        lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    }
}
