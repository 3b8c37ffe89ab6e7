/* Turns labels that were read into text. For the sampler; the labels may be junk. */
#ifndef LF_SCOREBOARD_LABEL_TEXT_H
#define LF_SCOREBOARD_LABEL_TEXT_H

#include "scoreboard/scoreboard.h"

enum { LF_LABELS_TEXT = LF_MAX_LABELS * 2 * (LF_MAX_LABEL_SIZE + 1) };

/* No other process that lives has it. */
static inline uint64_t lf_call_id(uint32_t pid, uint32_t serial) {
    return serial ? (uint64_t)(pid & 0x3fffff) << 31 | (serial & INT32_MAX) : 0;
}

static inline uint16_t lf_latest_name(lf_scoreboard *scoreboard, lf_call_ref call) {
    const lf_slot *slot = lf_slot_of(scoreboard, call);
    uint16_t name = slot ? slot->name : 0;
    if (slot && slot->serial == call.serial) {
        return name;
    }
    uint64_t renaming = scoreboard->renamings[call.serial % LF_RENAMINGS];
    return renaming >> 16 == call.serial ? (uint16_t)renaming : call.name;
}

/* Gives the calls their latest names, and so the label that one of them has set. */
static inline void lf_labels_update(lf_scoreboard *scoreboard, lf_labels *labels) {
    size_t depth = lf_labels_depth(labels);
    for (size_t i = 0; i < depth; i++) {
        uint16_t name = lf_latest_name(scoreboard, labels->calls[i]);
        for (size_t j = 0; i + 1 == depth && j < LF_MAX_LABELS; j++) {
            labels->pairs[j] = labels->pairs[j] == labels->calls[i].name ? name : labels->pairs[j];
        }
        labels->calls[i].name = name;
    }
}

static inline int lf_compare_keys(const lf_scoreboard *scoreboard, uint16_t one, uint16_t other) {
    lf_bytes first = lf_scoreboard_key(scoreboard, one);
    lf_bytes second = lf_scoreboard_key(scoreboard, other);
    int order =
        memcmp(first.data, second.data, first.size < second.size ? first.size : second.size);
    return order ? order : (int)first.size - (int)second.size;
}

/* The most that `lf_labels_text` can give later: a call may be renamed, and a pair go stale. */
static inline size_t lf_labels_text_bound(const lf_scoreboard *scoreboard,
                                          const lf_labels *labels) {
    size_t depth = lf_labels_depth(labels);
    size_t size = 0;
    for (size_t i = 0; i < LF_MAX_LABELS && labels->pairs[i]; i++) {
        uint16_t pair = labels->pairs[i];
        bool is_name = depth && pair == labels->calls[depth - 1].name;
        size += 2 * sizeof LF_OTHER + lf_scoreboard_key(scoreboard, pair).size +
                (is_name ? LF_MAX_LABEL_SIZE : lf_scoreboard_value(scoreboard, pair).size);
    }
    return size;
}

static inline char *lf_label_copy(const lf_scoreboard *scoreboard, uint16_t pair, char *into) {
    lf_bytes parts[] = {lf_scoreboard_key(scoreboard, pair), lf_scoreboard_value(scoreboard, pair)};
    for (size_t i = 0; i < 2; i++) {
        into = mempcpy(into, parts[i].data, parts[i].size);
        *into++ = '\0';
    }
    return into;
}

/* The tail of a LABELS record. */
static inline lf_bytes lf_labels_text(const lf_scoreboard *scoreboard, const lf_labels *labels,
                                      char into[LF_LABELS_TEXT]) {
    char *end = into;
    uint16_t last = 0;
    for (size_t count = 0; count < LF_MAX_LABELS; count++) {
        uint16_t next = 0;
        for (size_t i = 0; i < LF_MAX_LABELS && labels->pairs[i]; i++) {
            uint16_t pair = labels->pairs[i];
            if ((!last || lf_compare_keys(scoreboard, pair, last) > 0) &&
                (!next || lf_compare_keys(scoreboard, pair, next) < 0)) {
                next = pair;
            }
        }
        if (!next) {
            break;
        }
        char *after = lf_label_copy(scoreboard, next, end);
        atomic_thread_fence(memory_order_acquire);
        bool is_intact = lf_scoreboard_pair(scoreboard, next)->number == next;
        end = is_intact ? after : lf_label_copy(scoreboard, LF_OTHER_KEY, end);
        last = next;
    }
    return (lf_bytes){into, (size_t)(end - into)};
}

#endif
