#include "operations/label_pairs.h"

#include "base/hash.h"
#include "base/utf8.h"

/* A value is filed under the entry of its key, and a key under this one, which has no pair. */
enum { ROOT = 0 };
enum { CHAINS = 4096, REFUSALS = 4096, FLOOD_MS = 1000, SEARCH_PAUSE_MS = 100 };

_Static_assert((int)LF_MAX_PAIRS <= (int)LF_PAIR_GENERATION, "an index fits below the generation");

/* What the sampler need not know of a pair. A key counts as used whenever a value of its is. */
typedef struct {
    int64_t used_ms;
    uint32_t holders;
    uint16_t parent;
    uint16_t next; /* in its hash chain, or among the free entries */
    uint16_t generation;
    bool has_other_use; /* than for a job */

    /* Of what is filed under it. */
    uint16_t children;
    int64_t flooded_until_ms;
    int64_t next_search_ms;
} pair_entry;

lf_scoreboard lf_the_scoreboard;

static pair_entry entries[LF_MAX_PAIRS];
static uint16_t chains[CHAINS];
static uint16_t first_free;
static unsigned value_count;       /* of all keys but `operation` */
static uint32_t refused[REFUSALS]; /* the hashes of the texts that lately found no room */

static lf_bytes clean(lf_bytes text, char into[LF_MAX_LABEL_SIZE + 8]) {
    static const char ellipsis[] = "\xe2\x80\xa6";
    size_t size = lf_utf8_clean(into, LF_MAX_LABEL_SIZE + 8, text);
    if (size > LF_MAX_LABEL_SIZE) {
        size = lf_utf8_clean(into, LF_MAX_LABEL_SIZE + 2 - sizeof ellipsis, text);
        size = (size_t)(stpcpy(into + size, ellipsis) - into);
    }
    return (lf_bytes){into, size};
}

static bool is_unrouted(lf_bytes name) {
    size_t size = strlen(LF_UNROUTED);
    return name.size >= size && !memcmp(name.data + name.size - size, LF_UNROUTED, size);
}

static uint16_t index_of(uint16_t number) {
    return number % LF_PAIR_GENERATION;
}

static uint64_t hash_of(uint16_t parent, lf_bytes text) {
    return lf_hash_bytes(parent, text.data, text.size);
}

static lf_bytes text_of(uint16_t index) {
    return lf_scoreboard_text(&lf_the_scoreboard, &lf_the_scoreboard.pairs[index]);
}

/* 0 if there is none. */
static uint16_t find(uint16_t parent, lf_bytes text) {
    uint16_t index = text.size <= LF_MAX_LABEL_SIZE ? chains[hash_of(parent, text) % CHAINS] : 0;
    while (index && (entries[index].parent != parent || text_of(index).size != text.size ||
                     memcmp(text_of(index).data, text.data, text.size) != 0)) {
        index = entries[index].next;
    }
    return index;
}

/* `spare` is the entry of an operation that has just been removed, or 0. Its counter is reused. */
static uint16_t add(uint16_t parent, lf_bytes text, uint16_t spare) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    uint16_t index = first_free               ? first_free
                     : scoreboard->pair_count ? (uint16_t)scoreboard->pair_count
                                              : 1;
    pair_entry *entry = &entries[index];
    uint16_t *chain = &chains[hash_of(parent, text) % CHAINS];
    first_free = first_free ? entry->next : 0;
    uint16_t generation = index <= LF_OPERATION_KEY ? 0 : entry->generation % 15 + 1;
    *entry = (pair_entry){.parent = parent, .next = *chain, .generation = generation};
    *chain = index;
    entries[parent].children++;
    value_count += parent > LF_OPERATION_KEY;

    lf_pair *pair = &scoreboard->pairs[index];
    uint16_t number = (uint16_t)(generation * LF_PAIR_GENERATION + index);
    atomic_thread_fence(memory_order_release); /* after the old number was withdrawn */
    memcpy(scoreboard->texts[index], text.data, text.size);
    pair->size = (uint16_t)text.size;
    pair->key = parent == ROOT ? number : scoreboard->pairs[parent].number;
    pair->is_job = false;
    pair->is_unrouted = parent == LF_OPERATION_KEY && is_unrouted(text);
    if (parent == LF_OPERATION_KEY || index == LF_OPERATION_KEY) {
        pair->counter =
            spare ? scoreboard->pairs[spare].counter : (uint16_t)scoreboard->counter_count;
        scoreboard->counters[pair->counter].name = number;
        memset(scoreboard->counters[pair->counter].longest_ns, 0,
               sizeof scoreboard->counters->longest_ns);
        scoreboard->counter_count += !spare;
    } else {
        pair->counter = 0;
    }
    pair->number = number;
    if (index >= scoreboard->pair_count) {
        scoreboard->pair_count = index + 1U;
        scoreboard->text_size = scoreboard->pair_count * LF_MAX_LABEL_SIZE;
    }
    return index;
}

static void remove_entry(uint16_t index) {
    pair_entry *entry = &entries[index];
    for (uint16_t child = 1; entry->children; child++) {
        if (lf_the_scoreboard.pairs[child].number && entries[child].parent == index) {
            remove_entry(child);
        }
    }
    uint16_t *link = &chains[hash_of(entry->parent, text_of(index)) % CHAINS];
    while (*link != index) {
        link = &entries[*link].next;
    }
    *link = entry->next;
    entries[entry->parent].children--;
    value_count -= entry->parent > LF_OPERATION_KEY;
    lf_the_scoreboard.pairs[index].number = 0;
    entry->next = first_free;
    first_free = index;
}

/* The sampler takes a count off only after it has read the name. */
static bool has_unread_counts(uint16_t index) {
    const lf_counter *counter = &lf_the_scoreboard.counters[lf_the_scoreboard.pairs[index].counter];
    bool found = counter->has_new_counts;
    for (size_t bin = 0; !found && bin < LF_BINS; bin++) {
        found = counter->bins[bin];
    }
    return found;
}

/* The longest unused under `parent`, or with `any_value` among the values of all labels; or 0. */
static uint16_t find_unused(uint16_t parent, bool any_value, int64_t now_ms) {
    uint16_t oldest = 0;
    int64_t latest_ms = now_ms - LF_PAIR_GRACE_MS;
    for (uint32_t index = LF_OPERATION_KEY + 1; index < lf_the_scoreboard.pair_count; index++) {
        const pair_entry *entry = &entries[index];
        if ((any_value ? entry->parent > LF_OPERATION_KEY : entry->parent == parent) &&
            !entry->holders && entry->used_ms <= latest_ms &&
            lf_the_scoreboard.pairs[index].number &&
            (parent != LF_OPERATION_KEY || !has_unread_counts((uint16_t)index))) {
            oldest = (uint16_t)index;
            latest_ms = entry->used_ms - 1;
        }
    }
    return oldest;
}

/* While a flood lasts, only a text that comes a second time may take another's entry. Otherwise
 * the flood would take each entry as soon as it could be had. */
static uint16_t add_or_replace(uint16_t parent, lf_bytes text, int64_t now_ms) {
    pair_entry *above = &entries[parent];
    unsigned cap = parent == ROOT               ? 2 + LF_MAX_POSTED_KEYS
                   : parent == LF_OPERATION_KEY ? LF_MAX_OPERATIONS
                                                : LF_MAX_POSTED_VALUES;
    bool is_full = above->children >= cap;
    if (!is_full && (parent <= LF_OPERATION_KEY || value_count < LF_MAX_POSTED_VALUES_IN_ALL)) {
        return add(parent, text, 0);
    }
    uint64_t hash = hash_of(parent, text);
    uint32_t *refusal = &refused[hash % REFUSALS];
    bool may_replace = now_ms >= above->flooded_until_ms || *refusal == hash >> 32;
    if (may_replace && now_ms >= above->next_search_ms) {
        uint16_t unused = find_unused(parent, !is_full, now_ms);
        if (unused) {
            remove_entry(unused);
            return add(parent, text, unused);
        }
        above->next_search_ms = now_ms + SEARCH_PAUSE_MS;
    }
    *refusal = (uint32_t)(hash >> 32);
    above->flooded_until_ms = now_ms + FLOOD_MS;
    return 0;
}

/* Without room, or for `[other]` itself, the entry that stands for `[other]` under `parent`. */
static uint16_t intern(uint16_t parent, lf_bytes text, int64_t now_ms) {
    /* All that is known is clean, so the usual text, which is known, need not be cleaned. */
    uint16_t index = find(parent, text);
    char buffer[LF_MAX_LABEL_SIZE + 8];
    if (!index) {
        text = clean(text, buffer);
        index = find(parent, text);
    }
    if (!index && (text.size != strlen(LF_OTHER) || memcmp(text.data, LF_OTHER, text.size) != 0)) {
        index = add_or_replace(parent, text, now_ms);
    }
    index = index ? index : parent == ROOT ? LF_OTHER_KEY : parent;
    entries[index].used_ms = now_ms;
    return index;
}

void lf_pairs_prepare(void) {
    if (!lf_the_scoreboard.is_used) {
        add(ROOT, lf_bytes_of(LF_OTHER), 0);
        add(ROOT, lf_bytes_of("operation"), 0);
        lf_the_scoreboard.is_used = true;
    }
}

uint16_t lf_pairs_intern(lf_bytes key_text, lf_bytes value, int64_t now_ms) {
    lf_pairs_prepare();
    uint16_t key = key_text.data ? intern(ROOT, key_text, now_ms) : LF_OPERATION_KEY;
    return lf_the_scoreboard.pairs[key == LF_OTHER_KEY ? key : intern(key, value, now_ms)].number;
}

uint16_t lf_pairs_intern_job(lf_bytes name, int64_t now_ms) {
    entries[LF_OPERATION_KEY].flooded_until_ms = 0;
    return lf_pairs_intern((lf_bytes){0}, name, now_ms);
}

void lf_pairs_mark_used(uint16_t name, bool is_job) {
    pair_entry *entry = &entries[index_of(name)];
    entry->has_other_use = entry->has_other_use || !is_job;
    atomic_store_explicit(&lf_the_scoreboard.pairs[index_of(name)].is_job, !entry->has_other_use,
                          memory_order_relaxed);
}

void lf_pairs_hold(uint16_t pair) {
    for (uint16_t index = index_of(pair); index != ROOT; index = entries[index].parent) {
        entries[index].holders++;
    }
}

void lf_pairs_release(uint16_t pair, int64_t now_ms) {
    for (uint16_t index = index_of(pair); index != ROOT; index = entries[index].parent) {
        entries[index].holders--;
        entries[index].used_ms = now_ms;
    }
}

static uint16_t key_of(uint16_t pair) {
    return pair ? lf_the_scoreboard.pairs[index_of(pair)].key : 0;
}

void lf_pairs_apply(lf_labels *labels, uint16_t pair) {
    uint16_t key = key_of(pair);
    size_t at = 0;
    size_t others = 0; /* the labels that are neither `[other]` nor `operation` */
    for (; at < LF_MAX_LABELS - 1 && labels->pairs[at] && key_of(labels->pairs[at]) != key; at++) {
        others += key_of(labels->pairs[at]) > LF_OPERATION_KEY;
    }
    uint16_t found = key_of(labels->pairs[at]);
    others += found > LF_OPERATION_KEY;
    if (found == key || key <= LF_OPERATION_KEY || others < LF_MAX_LABELS - 2) {
        labels->pairs[at] = pair;
    } else {
        lf_pairs_apply(labels, LF_OTHER_KEY);
    }
}
