/* Sorting and ranking in place: qsort allocates outside any budget. Callable anywhere. */
#ifndef LF_BASE_SORT_H
#define LF_BASE_SORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { LF_SORT_MAX_SIZE = 256 };

/* -1, 0 or 1, for ascending order. */
#define LF_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int lf_compare_doubles(const void *left, const void *right) {
    return LF_COMPARE(*(const double *)left, *(const double *)right);
}

/* Shell's sort, with qsort's parameters, for items of at most LF_SORT_MAX_SIZE bytes. */
static inline void lf_sort(void *items, size_t count, size_t size,
                           int (*compare)(const void *, const void *)) {
    char *first = items;
    _Alignas(max_align_t) char moving[LF_SORT_MAX_SIZE];
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (size_t i = gap; i < count; i++) {
            memcpy(moving, first + i * size, size);
            size_t at = i;
            for (; at >= gap && compare(moving, first + (at - gap) * size) < 0; at -= gap) {
                memcpy(first + at * size, first + (at - gap) * size, size);
            }
            memcpy(first + at * size, moving, size);
        }
    }
}

/* Keeps the best `limit` items, best first: puts `item` in its place among the `count` that are
 * there, after its equals, and returns the new count. `context` goes to `outranks`. */
static inline uint32_t
lf_rank(void *items, uint32_t count, uint32_t limit, size_t size, const void *item,
        bool (*outranks)(const void *item, const void *other, const void *context),
        const void *context) {
    char *first = items;
    uint32_t at = count;
    for (; at && outranks(item, first + (at - 1) * size, context); at--) {
        if (at < limit) {
            memcpy(first + at * size, first + (at - 1) * size, size);
        }
    }
    if (at < limit) {
        memcpy(first + at * size, item, size);
    }
    return count + (count < limit);
}

#endif
