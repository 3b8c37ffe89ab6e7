#include "base/budget.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Precedes each block, so that callers need not remember sizes. */
typedef struct {
    _Alignas(16) size_t charged;
} header;

/* What malloc itself spends on a block, so that many small ones are not undercounted. */
enum { MALLOC_OVERHEAD = 16 };

static atomic_size_t total;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */
__attribute__((weak, visibility("default"))) void __sanitizer_print_stack_trace(void);

bool lf_is_sanitized(void) {
    return __sanitizer_print_stack_trace != NULL;
}

/* A large block is a mapping of its own. Given back to malloc, it would stay resident in an arena,
 * and our threads may get another arena after a fork. It would also raise the size from which
 * malloc maps the host's blocks. A sanitizer must see every block. */
static bool is_mapped(size_t charge) {
    return !lf_is_sanitized() && charge >= 64 << 10;
}

/* Zeroed. */
static header *obtain(const lf_budget *budget, size_t charge) {
    size_t size = charge - MALLOC_OVERHEAD;
    if (!is_mapped(charge)) {
        return calloc(1, size);
    }
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) {
        return NULL;
    }
    if (budget->is_private) {
        madvise(mapped, size, MADV_DONTFORK);
    }
    return mapped;
}

static void release(header *head) {
    if (is_mapped(head->charged)) {
        munmap(head, head->charged - MALLOC_OVERHEAD);
    } else {
        free(head);
    }
}

static header *resize(const lf_budget *budget, header *old, size_t charge) {
    size_t size = charge - MALLOC_OVERHEAD;
    size_t old_size = old->charged - MALLOC_OVERHEAD;
    if (!is_mapped(old->charged) && !is_mapped(charge)) {
        return realloc(old, size);
    }
    if (is_mapped(old->charged) && is_mapped(charge)) {
        void *moved = mremap(old, old_size, size, MREMAP_MAYMOVE);
        return moved == MAP_FAILED ? NULL : moved;
    }
    header *head = obtain(budget, charge);
    if (head) {
        memcpy(head, old, size < old_size ? size : old_size);
        release(old);
    }
    return head;
}

void lf_budget_init(lf_budget *budget, size_t limit) {
    atomic_init(&budget->limit, limit);
    atomic_init(&budget->used, 0);
    budget->is_private = false;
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

size_t lf_budget_total(void) {
    size_t now = total;
    return now > SIZE_MAX / 2 ? 0 : now; /* a child may free what its parent allocated */
}

void lf_budget_forget_total(void) {
    total = 0;
}

void lf_budget_give(lf_budget *budget, size_t size) {
    budget->used -= size;
}

static size_t charge_for(size_t size) {
    return size > SIZE_MAX / 2 ? SIZE_MAX : size + sizeof(header) + MALLOC_OVERHEAD;
}

void *lf_realloc(lf_budget *budget, void *block, size_t size) {
    header *old = block ? (header *)block - 1 : NULL;
    size_t before = old ? old->charged : 0;
    size_t after = charge_for(size);
    size_t growth = after > before ? after - before : 0;
    if (growth && !lf_budget_take(budget, growth)) {
        return NULL;
    }
    header *head = old ? resize(budget, old, after) : obtain(budget, after);
    if (!head) {
        lf_budget_give(budget, growth);
        return NULL;
    }
    if (after < before) {
        lf_budget_give(budget, before - after);
    }
    head->charged = after;
    total += after - before;
    return head + 1;
}

void *lf_alloc(lf_budget *budget, size_t size) {
    return lf_realloc(budget, NULL, size);
}

void lf_free(lf_budget *budget, void *block) {
    if (block) {
        header *head = (header *)block - 1;
        lf_budget_give(budget, head->charged);
        total -= head->charged;
        release(head);
    }
}
