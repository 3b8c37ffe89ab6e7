/* Hooks on Python's allocators. A hook replaces one function pointer and keeps the context, so a
 * thread that allocates meanwhile finds a working allocator either way. It goes beneath
 * tracemalloc, whose stop would otherwise take it out, and above any other tool's hook.
 * None of this needs the GIL, except where noted. One caller at a time, and not during a fork: from
 * 3.12, the interpreter takes a lock for it. */
#ifndef LF_PYTHON_ALLOCATOR_H
#define LF_PYTHON_ALLOCATOR_H

#include "os/symbol_imports.h"

#include <stdatomic.h>

typedef enum {
    LF_DOMAIN_RAW,
    LF_DOMAIN_MEM,
    LF_DOMAIN_OBJECT,
    LF_DOMAINS,
    /* The source of pymalloc's arenas and of frame memory. It has only a malloc and a free, and its
     * free takes the size too. */
    LF_DOMAIN_ARENAS = LF_DOMAINS,
} lf_py_domain;

typedef enum { LF_MALLOC, LF_CALLOC, LF_REALLOC, LF_FREE, LF_ALLOCATOR_CALLS } lf_allocator_call;

typedef void *lf_py_malloc(void *context, size_t size);
typedef void lf_py_arena_free(void *context, void *arena, size_t size);

typedef struct {
    lf_py_domain domain;
    lf_allocator_call call;
    lf_function function;
    _Atomic lf_function chained; /* what `function` must call, with the context that it is given */
    bool is_set;
} lf_py_allocator_hook;

/* For the hook itself. The interpreter has found the hook with a plain load, so on Arm `chained`
 * may not be visible yet. */
static inline lf_function lf_py_allocator_chained(const lf_py_allocator_hook *hook) {
    lf_function chained = atomic_load_explicit(&hook->chained, memory_order_relaxed);
#ifndef __x86_64__
    while (!chained) {
        chained = hook->chained;
    }
#endif
    return chained;
}

/* Before the rest. It takes the loader's lock. */
void lf_py_allocator_prepare(void);

/* Sets it or takes it out. It stays set if another tool's hook has been put above it. */
void lf_py_allocator_turn(lf_py_allocator_hook *hook, bool is_on);

/* Takes a hook that is set out of the path of calls, or puts it back. False if another tool's hook
 * is in the way. It takes no lock, so the signal handler may call it, if the allocator's kind
 * allows. Before 3.12 it writes a whole table, so a frequent caller must hold the GIL. */
bool lf_py_allocator_bypass(const lf_py_allocator_hook *hook, bool is_bypassed);

/* True if it was set, and a tool that came before us has taken it out with its own. It can then be
 * set again. */
bool lf_py_allocator_was_displaced(lf_py_allocator_hook *hook);

typedef struct {
    /* The mem and object domains pass larger requests on to the raw domain; or SIZE_MAX. */
    size_t largest_kept;
    /* They pass on unchanged the requests that a hook makes larger, and those blocks' frees. */
    bool passes_unchanged;
    bool allows_bypass;
} lf_py_allocator_kind;

lf_py_allocator_kind lf_py_allocator_describe(void);

/* For a hook, on any thread: a hash of where its Python code is, from a few plain loads. It is 0
 * unless the thread holds the GIL. */
uint64_t lf_py_allocation_site(void);

/* pymalloc keeps small blocks in pools, each aligned to its size. */
enum { LF_POOL_HEADER_SIZE = 48 };
size_t lf_py_pool_size(void);

/* From a copy of what may be a pool's header: the bytes that it has touched and holds free. */
size_t lf_py_pool_free_bytes(const void *header);

#endif
