/* Interns keys and values. They are kept for the life of the process, which the caps allow. */
#include "operations/post.h"

#include "base/hash.h"
#include "base/utf8.h"

enum { INDEX_SIZE = 8192, KEY_OF_KEYS = 0 };

_Static_assert(INDEX_SIZE > 2 * (LF_MAX_PAIRS + LF_MAX_KEYS), "a search soon meets a free place");

/* Open addressing. A key is found under KEY_OF_KEYS, and a value under its key. */
static struct { uint16_t pair, under; } known[INDEX_SIZE];

static uint16_t value_counts[LF_MAX_PAIRS];
static unsigned key_count, value_count;

static lf_bytes clean(lf_bytes text, char into[LF_MAX_LABEL_SIZE + 8]) {
    static const char ellipsis[] = "\xe2\x80\xa6";
    size_t size = lf_utf8_clean(into, LF_MAX_LABEL_SIZE + 8, text);
    if (size > LF_MAX_LABEL_SIZE) {
        size = lf_utf8_clean(into, LF_MAX_LABEL_SIZE + 2 - sizeof ellipsis, text);
        size = (size_t)(stpcpy(into + size, ellipsis) - into);
    }
    return (lf_bytes){into, size};
}

/* Where it is in the index, or would go. */
static size_t search(uint16_t under, lf_bytes text) {
    size_t at = lf_hash_bytes(under, text.data, text.size) % INDEX_SIZE;
    for (; known[at].pair; at = (at + 1) % INDEX_SIZE) {
        lf_bytes other = under == KEY_OF_KEYS ? lf_board_key(&lf_the_board, known[at].pair)
                                              : lf_board_value(&lf_the_board, known[at].pair);
        if (known[at].under == under && other.size == text.size &&
            !memcmp(other.data, text.data, text.size)) {
            break;
        }
    }
    return at;
}

/* All that is known is clean, so the usual text, which is known, need not be cleaned. */
static uint16_t find(uint16_t under, lf_bytes text) {
    return text.size <= LF_MAX_LABEL_SIZE ? known[search(under, text)].pair : 0;
}

static uint32_t keep(lf_bytes text) {
    uint32_t at = atomic_fetch_add(&lf_the_board.text_size, (uint32_t)text.size);
    memcpy(lf_the_board.text + at, text.data, text.size);
    return at;
}

static bool is_unrouted(lf_bytes name) {
    size_t size = strlen(LF_UNROUTED);
    return name.size >= size && !memcmp(name.data + name.size - size, LF_UNROUTED, size);
}

/* With KEY_OF_KEYS for `key`, the pair of a new key that is named `key_text`. */
static uint16_t add(uint16_t key, lf_bytes key_text, lf_bytes value) {
    lf_board *board = &lf_the_board;
    uint16_t number = board->pair_count ? (uint16_t)board->pair_count : LF_OTHER_KEY;
    lf_pair *pair = &board->pairs[number];
    *pair = (lf_pair){keep(value), (uint16_t)value.size, .key = key ? key : number};
    if (key == KEY_OF_KEYS) {
        pair->key_at = keep(key_text);
        pair->key_size = (uint16_t)key_text.size;
    }
    if (pair->key == LF_OPERATION_KEY) {
        pair->is_unrouted = is_unrouted(value);
        pair->counter = (uint16_t)board->counter_count;
        board->counters[pair->counter].name = number;
        board->counter_count++;
    }
    board->pair_count = number + 1U;
    size_t at = search(pair->key, value);
    known[at].under = pair->key;
    known[at].pair = number;
    return number;
}

static uint16_t key_of(lf_bytes text) {
    uint16_t key = known[search(KEY_OF_KEYS, text)].pair;
    if (!key && key_count < 2 + LF_MAX_KEYS) {
        key_count++;
        key = add(KEY_OF_KEYS, text, lf_bytes_of(LF_OTHER));
        known[search(KEY_OF_KEYS, text)].pair = key;
    }
    return key ? key : LF_OTHER_KEY;
}

uint16_t lf_post_pair(lf_bytes key_text, lf_bytes value) {
    if (!key_count) {
        key_of(lf_bytes_of(LF_OTHER));
        key_of(lf_bytes_of("operation"));
        lf_the_board.is_used = true;
    }
    char buffer[LF_MAX_LABEL_SIZE + 8];
    uint16_t key = key_text.data ? find(KEY_OF_KEYS, key_text) : LF_OPERATION_KEY;
    key = key ? key : key_of(clean(key_text, buffer));
    uint16_t pair = find(key, value);
    if (!pair) {
        value = clean(value, buffer);
        pair = find(key, value);
    }
    if (pair) {
        return pair;
    }
    bool has_room = key == LF_OPERATION_KEY
                        ? value_counts[key] < LF_MAX_OPERATIONS
                        : value_counts[key] < LF_MAX_VALUES && value_count < LF_MAX_ALL_VALUES;
    if (!has_room || key == LF_OTHER_KEY) {
        return key;
    }
    value_counts[key]++;
    value_count += key != LF_OPERATION_KEY;
    return add(key, (lf_bytes){0}, value);
}

void lf_post_apply(lf_labels *labels, uint16_t pair) {
    uint16_t key = lf_the_board.pairs[pair].key;
    size_t at = 0;
    size_t own = 0; /* the labels that are neither of our two */
    for (; at < LF_MAX_LABELS - 1 && labels->pairs[at]; at++) {
        uint16_t other = lf_the_board.pairs[labels->pairs[at]].key;
        if (other == key) {
            break;
        }
        own += other > LF_OPERATION_KEY;
    }
    bool is_there = labels->pairs[at] && lf_the_board.pairs[labels->pairs[at]].key == key;
    own += labels->pairs[at] && lf_the_board.pairs[labels->pairs[at]].key > LF_OPERATION_KEY;
    if (is_there || key <= LF_OPERATION_KEY || own < LF_MAX_LABELS - 2) {
        labels->pairs[at] = pair;
    } else {
        lf_post_apply(labels, LF_OTHER_KEY);
    }
}
