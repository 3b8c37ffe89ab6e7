/* Interned sets of labels. Inside the store; server thread only.
 *
 *   set -> up to LF_MAX_LABELS pairs -> a key and a value, as strings
 *
 * Keys, the values of each key, pairs and sets are all capped, and what is over a cap reads
 * [overflow]. So that the caps do not fill for good, the history gives up the labels that have gone
 * unused for longest: see retention/evict_labels.h. */
#ifndef LF_STORE_TABLES_LABELS_H
#define LF_STORE_TABLES_LABELS_H

#include "model/stacks.h"
#include "store/store.h"

/* These sets are always there: the empty one, and [overflow]:[overflow] alone, which is pair 0. */
enum { LF_NO_LABELS, LF_FOLDED_LABELS };
enum { LF_FOLDED_PAIR, LF_MAX_KEYS = 64, LF_MAX_VALUES = 1024, LF_MAX_SETS = 8192 };

typedef struct {
    lf_row row;
    uint32_t name;      /* the key */
    uint32_t values;    /* but for [overflow] */
    lf_time expires_at; /* scratch */
} lf_key_row;

typedef struct {
    lf_row row;
    uint32_t key; /* these two strings are the key */
    uint32_t value;
    lf_time expires_at; /* scratch */
} lf_pair_row;

typedef struct {
    uint32_t count;
    uint32_t of[LF_MAX_LABELS]; /* the rest are 0 */
} lf_pairs;

typedef struct {
    lf_row row;
    lf_pairs pairs;        /* the key */
    bool passes;           /* a query's scratch */
    lf_time first_used_at; /* 0 until it is used */
    lf_time used_at;
} lf_set_row;

typedef struct {
    lf_table keys;
    lf_table pairs;
    lf_table sets;
} lf_label_table;

typedef struct {
    uint32_t values; /* of one key */
    uint32_t sets;   /* and as many pairs */
} lf_label_caps;

/* Release it even on failure. */
bool lf_labels_init(lf_label_table *labels, lf_budget *budget);
void lf_labels_release(lf_label_table *labels);

lf_label_caps lf_labels_caps(const lf_store *store);

static inline lf_set_row *lf_labels_set(const lf_label_table *labels, uint32_t set) {
    return lf_table_at(&labels->sets, set);
}

static inline lf_pair_row *lf_labels_pair(const lf_label_table *labels, uint32_t pair) {
    return lf_table_at(&labels->pairs, pair);
}

static inline void lf_labels_use(lf_label_table *labels, uint32_t set, lf_time time) {
    lf_set_row *row = lf_labels_set(labels, set);
    row->first_used_at = row->first_used_at ? lf_time_min(row->first_used_at, time) : time;
    row->used_at = lf_time_max(row->used_at, time);
}

/* The set in the tail of a LABELS record, or the nearest that the caps allow.
 * LF_NONE if the text makes no sense. If it `is_new`, that is not from a replay, the value
 * "[other]" is counted too: the program has met a cap of its own. */
uint32_t lf_labels_intern(lf_store *store, lf_bytes text, bool is_new);

/* The same keys, with [overflow] for all but the operation; without room, LF_FOLDED_LABELS. */
uint32_t lf_labels_fallback(lf_store *store, lf_pairs pairs);

/* The pair of that key with [overflow]; without room, LF_FOLDED_PAIR. */
uint32_t lf_labels_overflow_pair(lf_label_table *labels, uint32_t key);

/* Adds a pair, unless its key is there. */
void lf_pairs_add(lf_pairs *pairs, const lf_label_table *labels, uint32_t pair);

/* Valid until the next change. */
lf_label lf_labels_text(const lf_store *store, uint32_t pair);

/* Whether the set has a label that reads so, as "key:value". */
bool lf_labels_have(const lf_store *store, uint32_t set, const char *text);

/* The string that is the set's operation; the empty one if it has none. */
uint32_t lf_labels_operation(const lf_store *store, uint32_t set);

/* For garbage collection. Given marks on the sets in use, the first marks the strings that they
 * need and renumbers. The second comes when the strings have been renumbered, and before they are
 * swept. */
void lf_labels_renumber(lf_label_table *labels, lf_stacks *stacks);
void lf_labels_sweep(lf_label_table *labels, const lf_stacks *stacks);

#endif
