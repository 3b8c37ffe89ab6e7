#include "store/retention/evict_labels.h"

#include "store/query/subscription.h"
#include "store/retention/coarsen.h"
#include "store/retention/garbage_collect.h"

/* A set may be evicted once it has been unused for as long as it was in use, within these bounds.
 * So the ids of a flood make room at once, and the labels that keep coming back stay. */
static lf_time expiry_of(const lf_set_row *set) {
    return set->used_at +
           lf_time_clamp(set->used_at - set->first_used_at, 1500 * LF_MILLISECOND, 60 * LF_SECOND);
}

/* Which caps are nearly reached. A key is marked if its values are to go. */
typedef struct {
    lf_label_table *labels;
    bool keys;
    bool sets;
} shortage;

static bool is_near(uint32_t count, uint32_t cap) {
    return count > cap - cap / 8;
}

static bool find_shortage(lf_store *store, shortage *self) {
    lf_label_table *labels = &store->labels;
    lf_label_caps caps = lf_labels_caps(store);
    *self = (shortage){
        labels,
        is_near(labels->keys.rows.count, LF_MAX_KEYS),
        is_near(labels->sets.rows.count, caps.sets) || is_near(labels->pairs.rows.count, caps.sets),
    };
    uint32_t widest = 0;
    for (uint32_t i = 0; i < labels->keys.rows.count; i++) {
        const lf_key_row *key = lf_table_at(&labels->keys, i);
        widest = key->values > widest ? key->values : widest;
    }
    for (uint32_t i = 0; i < labels->keys.rows.count; i++) {
        lf_key_row *key = lf_table_at(&labels->keys, i);
        key->row.mark =
            is_near(key->values, caps.values) || (self->sets && key->values > widest / 2);
        key->expires_at = 0;
    }
    return self->keys || self->sets || is_near(widest, caps.values);
}

/* NULL for that of LF_FOLDED_PAIR. */
static lf_key_row *key_of(const lf_label_table *labels, uint32_t pair) {
    uint32_t index = lf_table_find(&labels->keys, &lf_labels_pair(labels, pair)->key);
    return pair == LF_FOLDED_PAIR ? NULL : lf_table_get(&labels->keys, index);
}

static void date_pairs_and_keys(lf_store *store) {
    lf_label_table *labels = &store->labels;
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_live_thread(store, i);
        lf_labels_use(labels, thread->parked ? thread->span.key.labels : 0, store->watermark);
    }
    for (uint32_t i = 0; i < labels->pairs.rows.count; i++) {
        lf_labels_pair(labels, i)->expires_at = 0;
    }
    for (uint32_t i = 0; i < labels->sets.rows.count; i++) {
        const lf_set_row *set = lf_labels_set(labels, i);
        for (uint32_t k = 0; k < set->pairs.count; k++) {
            lf_pair_row *pair = lf_labels_pair(labels, set->pairs.of[k]);
            lf_key_row *key = key_of(labels, set->pairs.of[k]);
            pair->expires_at = lf_time_max(pair->expires_at, expiry_of(set));
            if (key) {
                key->expires_at = lf_time_max(key->expires_at, expiry_of(set));
            }
        }
    }
}

/* When this label of the set may be evicted; LF_FOREVER if that would relieve no shortage. */
static lf_time label_expiry(const shortage *self, const lf_set_row *set, uint32_t place) {
    const lf_pair_row *pair = lf_labels_pair(self->labels, set->pairs.of[place]);
    const lf_key_row *key = key_of(self->labels, set->pairs.of[place]);
    if (key && key->row.mark && pair->value != LF_OVERFLOW_TEXT) {
        return self->sets ? expiry_of(set) : pair->expires_at;
    }
    return key && self->keys ? key->expires_at : LF_FOREVER;
}

/* The mean of the expiries that are no later than `latest`; negative if there are none. */
static lf_time find_horizon(const shortage *self, lf_time latest) {
    double ages = 0;
    size_t count = 0;
    for (uint32_t i = 0; i < self->labels->sets.rows.count; i++) {
        const lf_set_row *set = lf_labels_set(self->labels, i);
        for (uint32_t k = 0; k < set->pairs.count; k++) {
            lf_time since = label_expiry(self, set, k);
            ages += since <= latest ? (double)(latest - since) : 0;
            count += since <= latest;
        }
    }
    return count ? latest - (lf_time)(ages / (double)count * 0.999) : -1;
}

static uint32_t replacement_for(const shortage *self, uint32_t index, lf_time horizon) {
    lf_label_table *labels = self->labels;
    const lf_set_row set = *lf_labels_set(labels, index);
    lf_pairs pairs = {0};
    for (uint32_t k = 0; k < set.pairs.count; k++) {
        uint32_t pair = set.pairs.of[k];
        if (label_expiry(self, &set, k) <= horizon) {
            const lf_key_row *key = key_of(labels, pair);
            pair = self->keys && key->expires_at <= horizon
                       ? LF_FOLDED_PAIR
                       : lf_labels_overflow_pair(labels, key->name);
        }
        lf_pairs_add(&pairs, labels, pair);
    }
    uint32_t successor = lf_table_intern(&labels->sets, &pairs);
    successor = successor == LF_NO_ROW ? LF_FOLDED_LABELS : successor;
    lf_labels_use(labels, successor, set.first_used_at);
    lf_labels_use(labels, successor, set.used_at);
    return successor;
}

static void relabel(lf_store *store, lf_key *key) {
    lf_table_move(&store->labels.sets, &key->labels);
}

bool lf_evict_labels(lf_store *store) {
    shortage self;
    if (!find_shortage(store, &self)) {
        return false;
    }
    date_pairs_and_keys(store);
    lf_time horizon = find_horizon(&self, store->watermark);
    if (horizon < 0) {
        return false;
    }
    for (uint32_t i = 0, count = store->labels.sets.rows.count; i < count; i++) {
        uint32_t successor = replacement_for(&self, i, horizon);
        *lf_table_mark(&store->labels.sets, i) = successor + 1;
    }
    lf_subscriptions_invalidate(store, LF_FEEDS_BY_LABEL);
    lf_coarsen_keys(store, relabel);
    lf_collect_garbage(store, false);
    return true;
}
