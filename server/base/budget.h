/* Allocation under a cap: the way that everything we keep is counted.
 * Any thread may use a budget; the signal handler may not. */
#ifndef LF_BASE_BUDGET_H
#define LF_BASE_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    atomic_size_t limit; /* may be changed at any time, even to less than `used` */
    atomic_size_t used;
    bool is_private; /* no forked child reads its blocks, so the large ones are left out of it */
} lf_budget;

void lf_budget_init(lf_budget *budget, size_t limit);

/* How many more bytes fit. */
static inline size_t lf_budget_room(const lf_budget *budget) {
    size_t limit = budget->limit;
    size_t used = budget->used;
    return limit > used ? limit - used : 0;
}

/* Counts memory that someone else allocates. False, and nothing counted, if it does not fit. */
bool lf_budget_take(lf_budget *budget, size_t size);
void lf_budget_give(lf_budget *budget, size_t size);

/* Zeroed memory, or NULL. */
void *lf_alloc(lf_budget *budget, size_t size);

/* As realloc: on NULL the old block is intact. Added bytes are not zeroed. */
void *lf_realloc(lf_budget *budget, void *block, size_t size);

/* Returns a block to the budget that it came from. Accepts NULL. */
void lf_free(lf_budget *budget, void *block);

/* What the blocks of all budgets take together. */
size_t lf_budget_total(void);

/* For a forked child, which shares its parent's blocks. */
void lf_budget_forget_total(void);

/* True if a sanitizer is loaded, and so has replaced malloc. */
bool lf_is_sanitized(void);

#endif
