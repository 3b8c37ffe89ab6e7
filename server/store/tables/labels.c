#include "store/tables/labels.h"

#include "base/utf8.h"
#include "model/operation_record.h"
#include "store/state.h"

/* A set, a pair, and a value of an ordinary length. */
enum { SET_BYTES = 192, FEWEST_SETS = 16 };

/* No flood of other labels shuts this one out. */
static const char operation_key[] = "operation";

bool lf_labels_init(lf_label_table *labels, lf_budget *budget) {
    *labels = (lf_label_table){
        .keys = lf_table_of(budget, sizeof(lf_key_row), sizeof(uint32_t)),
        .pairs = lf_table_of(budget, sizeof(lf_pair_row), 2 * sizeof(uint32_t)),
        .sets = lf_table_of(budget, sizeof(lf_set_row), sizeof(lf_pairs)),
    };
    return lf_labels_overflow_pair(labels, LF_OVERFLOW_TEXT) == LF_FOLDED_PAIR &&
           labels->pairs.rows.count &&
           lf_table_add(&labels->sets, &(lf_pairs){0}) == LF_NO_LABELS &&
           lf_table_add(&labels->sets, &(lf_pairs){1, {LF_FOLDED_PAIR}}) == LF_FOLDED_LABELS;
}

void lf_labels_release(lf_label_table *labels) {
    lf_table_release(&labels->keys);
    lf_table_release(&labels->pairs);
    lf_table_release(&labels->sets);
}

lf_label_caps lf_labels_caps(const lf_store *store) {
    size_t sets = lf_store_sixteenths(store, 1) / SET_BYTES;
    sets = sets < FEWEST_SETS ? FEWEST_SETS : sets < LF_MAX_SETS ? sets : LF_MAX_SETS;
    return (lf_label_caps){sets / 2 < LF_MAX_VALUES ? sets / 2 : LF_MAX_VALUES, sets};
}

uint32_t lf_labels_overflow_pair(lf_label_table *labels, uint32_t key) {
    uint32_t pair = lf_table_intern(&labels->pairs, (uint32_t[]){key, LF_OVERFLOW_TEXT});
    return pair == LF_NO_ROW ? LF_FOLDED_PAIR : pair;
}

void lf_pairs_add(lf_pairs *pairs, const lf_label_table *labels, uint32_t pair) {
    for (uint32_t i = 0; i < pairs->count; i++) {
        if (lf_labels_pair(labels, pairs->of[i])->key == lf_labels_pair(labels, pair)->key) {
            return;
        }
    }
    pairs->of[pairs->count++] = pair;
}

/* Text that is over a cap is not interned, or a flood of it would fill the store. */
static uint32_t string_of(lf_stacks *stacks, const char *text, bool may_add) {
    return may_add ? lf_stacks_string(stacks, lf_bytes_of(text))
                   : lf_stacks_find_string(stacks, text);
}

static uint32_t intern_pair(lf_store *store, const char *key_text, const char *value_text,
                            bool *folded) {
    lf_label_table *labels = &store->labels;
    lf_label_caps caps = lf_labels_caps(store);
    bool is_operation = !strcmp(key_text, operation_key);
    bool may_add = is_operation || labels->keys.rows.count < LF_MAX_KEYS;
    uint32_t name = string_of(&store->stacks, key_text, may_add);
    uint32_t index =
        name == LF_NONE ? LF_NO_ROW : lf_table_intern_if(&labels->keys, &name, may_add);
    if (index == LF_NO_ROW) {
        *folded = true;
        return LF_FOLDED_PAIR;
    }
    lf_key_row *key = lf_table_at(&labels->keys, index);
    may_add = key->values < caps.values && (is_operation || labels->pairs.rows.count < caps.sets);
    uint32_t strings[] = {name, string_of(&store->stacks, value_text, may_add)};
    if (strings[1] == LF_OVERFLOW_TEXT) {
        return lf_labels_overflow_pair(labels, name);
    }
    uint32_t pair = lf_table_find(&labels->pairs, strings);
    if (pair == LF_NO_ROW && may_add && strings[1] != LF_NONE) {
        pair = lf_table_add(&labels->pairs, strings);
        key->values += pair != LF_NO_ROW;
    }
    *folded |= pair == LF_NO_ROW;
    return pair == LF_NO_ROW ? lf_labels_overflow_pair(labels, name) : pair;
}

static uint32_t intern_set(lf_label_table *labels, const lf_pairs *pairs, uint32_t cap) {
    return lf_table_intern_if(&labels->sets, pairs, labels->sets.rows.count < cap);
}

uint32_t lf_labels_fallback(lf_store *store, lf_pairs pairs) {
    lf_label_table *labels = &store->labels;
    uint32_t operation = lf_stacks_find_string(&store->stacks, operation_key);
    lf_pairs fewer = {0};
    for (uint32_t i = 0; i < pairs.count; i++) {
        uint32_t key = lf_labels_pair(labels, pairs.of[i])->key;
        lf_pairs_add(&fewer, labels,
                     key == operation ? pairs.of[i] : lf_labels_overflow_pair(labels, key));
    }
    uint32_t set = intern_set(labels, &fewer, lf_labels_caps(store).sets / 4 * 5);
    return set == LF_NO_ROW ? LF_FOLDED_LABELS : set;
}

static bool take_text(lf_bytes *text, char clean[LF_MAX_LABEL_SIZE + 1]) {
    lf_bytes raw;
    if (!lf_take_text(text, &raw)) {
        return false;
    }
    lf_utf8_clean(clean, LF_MAX_LABEL_SIZE + 1, raw);
    return true;
}

uint32_t lf_labels_intern(lf_store *store, lf_bytes text, bool is_new) {
    lf_pairs pairs = {0};
    bool folded = false;
    for (int count = 0; text.size; count++) {
        char key[LF_MAX_LABEL_SIZE + 1];
        char value[LF_MAX_LABEL_SIZE + 1];
        if (count == LF_MAX_LABELS || !take_text(&text, key) || !*key || !take_text(&text, value)) {
            return LF_NONE;
        }
        lf_pairs_add(&pairs, &store->labels, intern_pair(store, key, value, &folded));
        folded |= is_new && !strcmp(value, LF_OTHER);
    }
    uint32_t set = intern_set(&store->labels, &pairs, lf_labels_caps(store).sets);
    store->counters.labels_folded += folded || set == LF_NO_ROW;
    return set == LF_NO_ROW ? lf_labels_fallback(store, pairs) : set;
}

lf_label lf_labels_text(const lf_store *store, uint32_t pair) {
    const lf_pair_row *row = lf_labels_pair(&store->labels, pair);
    return (lf_label){lf_stacks_text(&store->stacks, row->key),
                      lf_stacks_text(&store->stacks, row->value)};
}

bool lf_labels_have(const lf_store *store, uint32_t set, const char *text) {
    const lf_pairs *pairs = &lf_labels_set(&store->labels, set)->pairs;
    for (uint32_t i = 0; i < pairs->count; i++) {
        if (lf_label_matches(lf_labels_text(store, pairs->of[i]), text)) {
            return true;
        }
    }
    return false;
}

uint32_t lf_labels_operation(const lf_store *store, uint32_t set) {
    const lf_pairs *pairs = &lf_labels_set(&store->labels, set)->pairs;
    for (uint32_t i = 0; i < pairs->count; i++) {
        const lf_pair_row *pair = lf_labels_pair(&store->labels, pairs->of[i]);
        if (!strcmp(lf_stacks_text(&store->stacks, pair->key), operation_key)) {
            return pair->value;
        }
    }
    return 0;
}

void lf_labels_renumber(lf_label_table *labels, lf_stacks *stacks) {
    *lf_table_mark(&labels->sets, LF_NO_LABELS) = 1;
    *lf_table_mark(&labels->sets, LF_FOLDED_LABELS) = 1;
    lf_table_mark_all(&labels->pairs, 0);
    for (uint32_t i = 0; i < labels->sets.rows.count; i++) {
        const lf_set_row *set = lf_labels_set(labels, i);
        for (uint32_t k = 0; set->row.mark && k < set->pairs.count; k++) {
            *lf_table_mark(&labels->pairs, set->pairs.of[k]) = 1;
        }
    }
    for (uint32_t i = 0; i < labels->keys.rows.count; i++) {
        lf_key_row *key = lf_table_at(&labels->keys, i);
        key->row.mark = key->values = 0;
    }
    for (uint32_t i = 0; i < labels->pairs.rows.count; i++) {
        const lf_pair_row *pair = lf_labels_pair(labels, i);
        if (!pair->row.mark) {
            continue;
        }
        *lf_table_mark(&stacks->strings, pair->key) = 1;
        *lf_table_mark(&stacks->strings, pair->value) = 1;
        uint32_t index = lf_table_find(&labels->keys, &pair->key);
        if (index != LF_NO_ROW) {
            lf_key_row *key = lf_table_at(&labels->keys, index);
            key->row.mark = 1;
            key->values += pair->value != LF_OVERFLOW_TEXT;
        }
    }
    lf_table_renumber(&labels->pairs);
    lf_table_renumber(&labels->sets);
}

void lf_labels_sweep(lf_label_table *labels, const lf_stacks *stacks) {
    for (uint32_t i = 0; i < labels->sets.rows.count; i++) {
        lf_pairs *pairs = &lf_labels_set(labels, i)->pairs;
        for (uint32_t k = 0; k < pairs->count; k++) {
            lf_table_move(&labels->pairs, &pairs->of[k]);
        }
    }
    for (uint32_t i = 0; i < labels->pairs.rows.count; i++) {
        lf_table_move(&stacks->strings, &lf_labels_pair(labels, i)->key);
        lf_table_move(&stacks->strings, &lf_labels_pair(labels, i)->value);
    }
    for (uint32_t i = 0; i < labels->keys.rows.count; i++) {
        lf_table_move(&stacks->strings, &((lf_key_row *)lf_table_at(&labels->keys, i))->name);
    }
    lf_table_sweep(&labels->sets);
    lf_table_sweep(&labels->pairs);
    lf_table_sweep(&labels->keys);
}
