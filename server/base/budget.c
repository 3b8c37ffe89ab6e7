#include "base/budget.h"

#include <stdint.h>
#include <stdlib.h>

/* Precedes each block, so that callers need not remember sizes. */
typedef struct {
    _Alignas(16) size_t charged;
} header;

/* What malloc itself spends on a block, so that many small ones are not undercounted. */
enum { MALLOC_OVERHEAD = 16 };

void lf_budget_init(lf_budget *budget, size_t limit) {
    atomic_init(&budget->limit, limit);
    atomic_init(&budget->used, 0);
}

bool lf_budget_take(lf_budget *budget, size_t size) {
    size_t limit = budget->limit;
    size_t used = budget->used;
    do {
        if (size > limit || used > limit - size) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
    return true;
}

void lf_budget_give(lf_budget *budget, size_t size) {
    budget->used -= size;
}

static size_t charge_for(size_t size) {
    return size > SIZE_MAX / 2 ? SIZE_MAX : size + sizeof(header) + MALLOC_OVERHEAD;
}

void *lf_alloc(lf_budget *budget, size_t size) {
    size_t charge = charge_for(size);
    if (!lf_budget_take(budget, charge)) {
        return NULL;
    }
    header *head = calloc(1, charge - MALLOC_OVERHEAD);
    if (!head) {
        lf_budget_give(budget, charge);
        return NULL;
    }
    head->charged = charge;
    return head + 1;
}

void *lf_realloc(lf_budget *budget, void *block, size_t size) {
    header *old = block ? (header *)block - 1 : NULL;
    size_t before = old ? old->charged : 0;
    size_t after = charge_for(size);
    size_t growth = after > before ? after - before : 0;
    if (growth && !lf_budget_take(budget, growth)) {
        return NULL;
    }
    header *head = realloc(old, after - MALLOC_OVERHEAD);
    if (!head) {
        lf_budget_give(budget, growth);
        return NULL;
    }
    lf_budget_give(budget, before + growth - after);
    head->charged = after;
    return head + 1;
}

void lf_free(lf_budget *budget, void *block) {
    if (block) {
        header *head = (header *)block - 1;
        lf_budget_give(budget, head->charged);
        free(head);
    }
}
