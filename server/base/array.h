/* A growing array under a budget. Unlike lf_buffer it grows in small steps and can shrink, so it
 * suits data that lives close to the limit. One thread at a time; not for the signal handler. */
#ifndef LF_BASE_ARRAY_H
#define LF_BASE_ARRAY_H

#include "base/budget.h"

#include <stdint.h>

typedef struct {
    lf_budget *budget;
    void *items;    /* owned; moves when the array grows or is trimmed */
    uint32_t count; /* may be lowered directly */
    uint32_t capacity;
    uint32_t item_size;
} lf_array;

static inline lf_array lf_array_of(lf_budget *budget, size_t item_size) {
    return (lf_array){.budget = budget, .item_size = (uint32_t)item_size};
}

static inline void *lf_array_at(const lf_array *array, uint32_t index) {
    return (char *)array->items + (size_t)index * array->item_size;
}

/* Makes room for `more` items. */
bool lf_array_reserve(lf_array *array, size_t more);

/* Adds copies of `count` items, or zeros if `items` is NULL. All or none. */
bool lf_array_append(lf_array *array, const void *items, size_t count);

/* Adds a copy of `item` before the one at `index`. Returns the copy, or NULL without memory. */
void *lf_array_insert(lf_array *array, uint32_t index, const void *item);

/* Takes out `count` items from `index` on. The rest keep their order. */
void lf_array_remove(lf_array *array, uint32_t index, uint32_t count);

/* Binary search: the index of the first item that is not before `key`, or the number of items. */
static inline uint32_t lf_array_search(const lf_array *array, int64_t key,
                                       bool (*is_before)(const void *item, int64_t key)) {
    uint32_t low = 0;
    for (uint32_t high = array->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (is_before(lf_array_at(array, middle), key)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Gives back the room that is not in use. */
void lf_array_trim(lf_array *array);

/* Frees the memory. The array is then empty, and usable. */
void lf_array_release(lf_array *array);

#endif
