#include "sampler/heap/allocation_draw.h"

#include "base/hash.h"

enum {
    /* The samples a second that may go to memory which is freed again. */
    CHURN_RATE = 40,
    USUAL_RATE = 400,
    /* So that one small block that happens to be alive cannot stand for more than this. */
    MAX_THRESHOLD = 32 << 20,
    /* So a site is sampled in full if one in this many of its samples survives. */
    SURVIVOR_CREDIT = 16,
    /* Lent to a site while a young sample of it is live. Otherwise the site's temporaries would
       mark it as churning before its survivors reach LF_YOUNG_AGE. */
    HELD_CREDIT = 4,
    MAX_CREDIT = 1024,
    /* That credit only keeps a site out of `churning`. A site that is in it already is hardly
     * sampled, so growth exempts so many bytes for each one: building an object takes several times
     * its size in temporaries. */
    EXEMPT_PER_GROWTH = 8,
    MAX_EXEMPT = 16 << 20,
};

#define SHORTEST_WINDOW (50 * LF_MILLISECOND)
#define FADING (500 * LF_MILLISECOND) /* how long a threshold takes to halve */

lf_countdown lf_countdowns[LF_COUNTDOWNS];

static _Atomic uint64_t random_state;

uint64_t lf_draw_random(uint64_t bound) {
    return lf_hash_word(0, atomic_fetch_add_explicit(&random_state, 1, memory_order_relaxed)) %
           bound;
}

static size_t draw_gap(void) {
    return LF_HEAP_INTERVAL / 2 + lf_draw_random(LF_HEAP_INTERVAL);
}

void lf_draw_seed(uint64_t seed) {
    random_state = lf_hash_word(0, seed);
    for (size_t i = 0; i < LF_COUNTDOWNS; i++) {
        /* What is left of a gap at a random byte: a long gap is more likely to have that. */
        size_t left;
        do {
            left = lf_draw_random(LF_HEAP_INTERVAL / 2 * 3);
        } while (left >= draw_gap());
        atomic_store_explicit(&lf_countdowns[i].bytes, left, memory_order_relaxed);
    }
}

uint64_t lf_draw_candidate(lf_countdown *countdown, size_t size) {
    if (size >= LF_HEAP_INTERVAL / 2 * 3) {
        return size;
    }
    uint64_t weight = 0;
    size_t left = atomic_load_explicit(&countdown->bytes, memory_order_relaxed);
    for (; left <= size; left += draw_gap()) {
        weight += LF_HEAP_INTERVAL;
    }
    atomic_store_explicit(&countdown->bytes, left - size, memory_order_relaxed);
    return weight;
}

static uint16_t tag_of(uint32_t site) {
    return (uint16_t)(site >> 16 | 1);
}

static bool churns(const lf_thresholds *thresholds, uint32_t site) {
    return thresholds->churning[site % LF_SITES] == tag_of(site);
}

static uint64_t larger(uint64_t one, uint64_t other) {
    return one > other ? one : other;
}

void lf_thresholds_on_growth(lf_thresholds *thresholds, int64_t bytes) {
    int64_t exempt = thresholds->exempt + bytes * EXEMPT_PER_GROWTH;
    thresholds->exempt = lf_time_min(exempt, MAX_EXEMPT);
}

uint64_t lf_draw_keep(lf_thresholds *thresholds, lf_candidate candidate, unsigned pressure) {
    const uint64_t weight = candidate.weight;
    uint64_t threshold =
        churns(thresholds, candidate.site) ? thresholds->of_churn : thresholds->usual;
    if (candidate.is_small && thresholds->exempt > 0) {
        thresholds->exempt -= (int64_t)weight;
        threshold = 0;
    }
    threshold = larger(larger(threshold, thresholds->floor), LF_HEAP_INTERVAL) << pressure;
    if (weight >= threshold) {
        return weight;
    }
    return lf_draw_random(threshold) < weight ? threshold : 0;
}

static void add_credit(lf_thresholds *thresholds, uint32_t site, int amount) {
    int16_t *credit = &thresholds->credit[site % LF_SITES];
    *credit = (int16_t)lf_time_clamp(*credit + amount, -1, MAX_CREDIT);
    if (*credit > HELD_CREDIT && churns(thresholds, site)) {
        thresholds->churning[site % LF_SITES] = 0;
    }
}

void lf_thresholds_on_held(lf_thresholds *thresholds, uint32_t site) {
    add_credit(thresholds, site, HELD_CREDIT);
}

void lf_thresholds_on_free(lf_thresholds *thresholds, uint32_t site, uint64_t weight, lf_time age,
                           bool was_held) {
    add_credit(thresholds, site, was_held && age < LF_YOUNG_AGE ? -HELD_CREDIT : 0);
    /* Huge blocks are few, and would set the threshold for all the small ones. */
    weight = weight < MAX_THRESHOLD ? weight : MAX_THRESHOLD;
    if (churns(thresholds, site)) {
        thresholds->churned += weight;
        return;
    }
    /* Letting go of an old heap takes no new samples. */
    thresholds->freed += age < 10 * LF_YOUNG_AGE ? weight : 0;
    if (age < LF_YOUNG_AGE && thresholds->credit[site % LF_SITES]-- < 0) {
        thresholds->credit[site % LF_SITES] = 0;
        thresholds->churning[site % LF_SITES] = tag_of(site);
    }
}

void lf_thresholds_on_survival(lf_thresholds *thresholds, uint32_t site) {
    add_credit(thresholds, site, SURVIVOR_CREDIT - HELD_CREDIT);
}

/* An average over about a second, so that one burst of frees moves it little. */
static uint64_t next_threshold(uint64_t before, uint64_t bytes, lf_time window, unsigned rate) {
    double now = (double)bytes * LF_SECOND / (double)window / rate;
    double kept = (double)FADING / (double)(FADING + window);
    double average = kept * (double)before + (1 - kept) * now;
    return average < MAX_THRESHOLD ? (uint64_t)average : MAX_THRESHOLD;
}

void lf_thresholds_update(lf_thresholds *thresholds, lf_time now) {
    lf_time window = now - thresholds->since;
    if (window >= SHORTEST_WINDOW) {
        thresholds->usual =
            next_threshold(thresholds->usual, thresholds->freed, window, USUAL_RATE);
        thresholds->of_churn =
            next_threshold(thresholds->of_churn, thresholds->churned, window, CHURN_RATE);
        thresholds->freed = thresholds->churned = 0;
        thresholds->since = now;
    }
}
