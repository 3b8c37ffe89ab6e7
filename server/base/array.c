#include "base/array.h"

#include <string.h>

enum { MAX_ITEMS = 1 << 30, SMALL = 32 };

static bool resize(lf_array *array, size_t capacity) {
    void *items = lf_realloc(array->budget, array->items, capacity * array->item_size);
    if (!items) {
        return false;
    }
    array->items = items;
    array->capacity = (uint32_t)capacity;
    return true;
}

bool lf_array_reserve(lf_array *array, size_t more) {
    if (more > MAX_ITEMS - array->count) {
        return false;
    }
    size_t needed = array->count + more;
    size_t spare = needed < SMALL ? needed : SMALL + needed / 16;
    return needed <= array->capacity || resize(array, needed + spare) ||
           resize(array, needed + spare / 16);
}

bool lf_array_append(lf_array *array, const void *items, size_t count) {
    if (!count) {
        return true;
    }
    if (!lf_array_reserve(array, count)) {
        return false;
    }
    void *added = lf_array_at(array, array->count);
    if (items) {
        memcpy(added, items, count * array->item_size);
    } else {
        memset(added, 0, count * array->item_size);
    }
    array->count += (uint32_t)count;
    return true;
}

void *lf_array_insert(lf_array *array, uint32_t index, const void *item) {
    if (!lf_array_reserve(array, 1)) {
        return NULL;
    }
    memmove(lf_array_at(array, index + 1), lf_array_at(array, index),
            (size_t)(array->count++ - index) * array->item_size);
    return memcpy(lf_array_at(array, index), item, array->item_size);
}

void lf_array_remove(lf_array *array, uint32_t index, uint32_t count) {
    if (count) {
        array->count -= count;
        memmove(lf_array_at(array, index), lf_array_at(array, index + count),
                (size_t)(array->count - index) * array->item_size);
    }
}

void lf_array_trim(lf_array *array) {
    if (!array->count) {
        lf_array_release(array);
    } else if (array->count < array->capacity) {
        resize(array, array->count);
    }
}

void lf_array_release(lf_array *array) {
    lf_free(array->budget, array->items);
    *array = lf_array_of(array->budget, array->item_size);
}
