/* Sorting in place: qsort allocates outside any budget. Callable anywhere. */
#ifndef LF_BASE_SORT_H
#define LF_BASE_SORT_H

#include <stddef.h>
#include <string.h>

enum { LF_SORT_MAX_SIZE = 256 };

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

#endif
