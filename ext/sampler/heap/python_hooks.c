#include "sampler/heap/python_hooks.h"

#include "python/allocator.h"
#include "sampler/heap/hook_bypass.h"
#include "sampler/heap/intake.h"

typedef void *calloc_call(void *context, size_t count, size_t size);
typedef void *realloc_call(void *context, void *block, size_t size);
typedef void free_call(void *context, void *block);

static lf_py_allocator_hook hooks[LF_DOMAINS][LF_ALLOCATOR_CALLS];

/* As in lf_py_allocator_kind. They change only while no hook is set. */
static _Atomic size_t largest_kept;
static _Atomic size_t enlarged_size; /* or 0 */
static bool allows_bypass;

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline)) static

ALWAYS_INLINE lf_function chained(lf_py_domain domain, lf_allocator_call call) {
    return lf_py_allocator_chained(&hooks[domain][call]);
}

ALWAYS_INLINE size_t counted(lf_py_domain domain, size_t size) {
    return domain == LF_DOMAIN_RAW ? size : size * lf_bypass_scale();
}

ALWAYS_INLINE bool passes(lf_py_domain domain, lf_countdown *countdown, size_t size) {
    bool is_large = size > atomic_load_explicit(&largest_kept, memory_order_relaxed);
    /* The raw domain takes a request of the enlarged size for one that has been counted here. */
    bool is_passed_on =
        domain != LF_DOMAIN_RAW && __builtin_expect(is_large, false) && size != enlarged_size;
    return is_passed_on || lf_draw_passes(countdown, counted(domain, size));
}

/* Sets `*size` to what must be asked for. A block that has been made larger is sampled already. */
static lf_heap_draw draw(lf_py_domain domain, lf_countdown *countdown, size_t *size) {
    size_t enlarged = enlarged_size;
    uint64_t weight = lf_draw_candidate(countdown, counted(domain, *size));
    lf_heap_draw drawn = lf_intake_draw(weight, *size, NULL);
    if (domain == LF_DOMAIN_RAW) {
        return *size == enlarged ? (lf_heap_draw){0} : drawn;
    }
    *size = drawn.weight && enlarged ? enlarged : *size;
    return drawn;
}

COLD void *sample_malloc(void *context, size_t size, lf_py_domain domain, lf_countdown *countdown) {
    size_t asked = size;
    lf_heap_draw drawn = draw(domain, countdown, &asked);
    void *block = ((lf_py_malloc *)chained(domain, LF_MALLOC))(context, asked);
    return lf_intake_record(block, size, drawn, LF_FROM_PYTHON);
}

COLD void *sample_calloc(void *context, size_t size, lf_py_domain domain, lf_countdown *countdown) {
    size_t asked = size;
    lf_heap_draw drawn = draw(domain, countdown, &asked);
    void *block = ((calloc_call *)chained(domain, LF_CALLOC))(context, 1, asked);
    return lf_intake_record(block, size, drawn, LF_FROM_PYTHON);
}

COLD void *sample_realloc(void *context, void *block, size_t size, lf_py_domain domain,
                          lf_countdown *countdown) {
    size_t asked = size;
    lf_heap_draw drawn = countdown ? draw(domain, countdown, &asked) : (lf_heap_draw){0};
    uint32_t slot = lf_intake_begin_move(block);
    void *moved = ((realloc_call *)chained(domain, LF_REALLOC))(context, block, asked);
    /* Python's realloc never frees, so NULL is a failure at any size. */
    return lf_intake_end_move(slot, moved, size ? size : 1)
               ? moved
               : lf_intake_record(moved, size, drawn, LF_FROM_PYTHON);
}

COLD void free_sample(void *context, void *block, lf_py_domain domain) {
    lf_intake_forget(block);
    ((free_call *)chained(domain, LF_FREE))(context, block);
}

ALWAYS_INLINE void *on_malloc(lf_py_domain domain, void *context, size_t size) {
    lf_countdown *countdown = lf_own_countdown();
    return passes(domain, countdown, size)
               ? ((lf_py_malloc *)chained(domain, LF_MALLOC))(context, size)
               : sample_malloc(context, size, domain, countdown);
}

ALWAYS_INLINE void *on_calloc(lf_py_domain domain, void *context, size_t count, size_t each) {
    lf_countdown *countdown = lf_own_countdown();
    size_t size;
    return __builtin_mul_overflow(count, each, &size) || passes(domain, countdown, size)
               ? ((calloc_call *)chained(domain, LF_CALLOC))(context, count, each)
               : sample_calloc(context, size, domain, countdown);
}

/* An enlarged block is the raw domain's, whichever domain it is handed to. */
ALWAYS_INLINE bool sees_frees(lf_py_domain domain) {
    return domain == LF_DOMAIN_RAW || !atomic_load_explicit(&enlarged_size, memory_order_relaxed);
}

ALWAYS_INLINE void *on_realloc(lf_py_domain domain, void *context, void *block, size_t size) {
    lf_countdown *countdown = lf_own_countdown();
    /* pymalloc passes on a small request too if the block is not its own. That has been counted. */
    size_t kept = largest_kept;
    bool is_counted = domain == LF_DOMAIN_RAW && kept != SIZE_MAX && size <= kept;
    bool is_candidate = !is_counted && !passes(domain, countdown, size);
    return is_candidate || (sees_frees(domain) && lf_intake_may_have(block))
               ? sample_realloc(context, block, size, domain, is_candidate ? countdown : NULL)
               : ((realloc_call *)chained(domain, LF_REALLOC))(context, block, size);
}

ALWAYS_INLINE void on_free(lf_py_domain domain, void *context, void *block) {
    if (lf_intake_may_have(block)) {
        free_sample(context, block, domain);
    } else {
        ((free_call *)chained(domain, LF_FREE))(context, block);
    }
}

/* The context is the allocator's own, so each domain needs its own functions. */
#define DEFINE_HOOKS(name, domain)                                                                 \
    static void *name##_malloc(void *context, size_t size) {                                       \
        return on_malloc(domain, context, size);                                                   \
    }                                                                                              \
    static void *name##_calloc(void *context, size_t count, size_t each) {                         \
        return on_calloc(domain, context, count, each);                                            \
    }                                                                                              \
    static void *name##_realloc(void *context, void *block, size_t size) {                         \
        return on_realloc(domain, context, block, size);                                           \
    }                                                                                              \
    static void name##_free(void *context, void *block) {                                          \
        on_free(domain, context, block);                                                           \
    }

DEFINE_HOOKS(raw, LF_DOMAIN_RAW)
DEFINE_HOOKS(mem, LF_DOMAIN_MEM)
DEFINE_HOOKS(object, LF_DOMAIN_OBJECT)

#define HOOK(domain, call, name)                                                                   \
    { domain, call, .function = (lf_function)(name) }
#define HOOKS(name, domain)                                                                        \
    {                                                                                              \
        HOOK(domain, LF_MALLOC, name##_malloc), HOOK(domain, LF_CALLOC, name##_calloc),            \
            HOOK(domain, LF_REALLOC, name##_realloc), HOOK(domain, LF_FREE, name##_free)           \
    }

static lf_py_allocator_hook hooks[LF_DOMAINS][LF_ALLOCATOR_CALLS] = {
    HOOKS(raw, LF_DOMAIN_RAW),
    HOOKS(mem, LF_DOMAIN_MEM),
    HOOKS(object, LF_DOMAIN_OBJECT),
};

static bool is_wanted(const lf_py_allocator_hook *hook, lf_heap_hooks wanted) {
    return hook->call >= LF_REALLOC && sees_frees(hook->domain)
               ? wanted != LF_HOOKS_NONE
               : wanted == LF_HOOKS_ALL && hook->call != LF_FREE;
}

static bool is_any_set(void) {
    for (size_t i = 0; i < (size_t)LF_DOMAINS * LF_ALLOCATOR_CALLS; i++) {
        if (hooks[i / LF_ALLOCATOR_CALLS][i % LF_ALLOCATOR_CALLS].is_set) {
            return true;
        }
    }
    return false;
}

void lf_python_hooks_set(lf_heap_hooks wanted) {
    lf_bypass_stop();
    if (wanted != LF_HOOKS_NONE && !is_any_set()) {
        lf_py_allocator_kind kind = lf_py_allocator_describe();
        largest_kept = kind.largest_kept;
        enlarged_size = kind.passes_unchanged ? kind.largest_kept + 1 : 0;
        allows_bypass = kind.passes_unchanged && kind.allows_bypass;
    }
    for (size_t call = LF_ALLOCATOR_CALLS; call-- > 0;) {
        for (size_t domain = 0; domain < LF_DOMAINS; domain++) {
            lf_py_allocator_turn(&hooks[domain][call], is_wanted(&hooks[domain][call], wanted));
        }
    }
    if (wanted == LF_HOOKS_ALL && allows_bypass) {
        lf_bypass_start(hooks[LF_DOMAIN_MEM], hooks[LF_DOMAIN_OBJECT]);
    }
}

bool lf_python_hooks_were_displaced(void) {
    bool was_any = false;
    /* A bypass puts back its own. */
    for (size_t domain = 0; domain < (allows_bypass ? LF_DOMAIN_RAW + 1 : LF_DOMAINS); domain++) {
        /* A tool puts back all of a domain's functions at once. */
        if (lf_py_allocator_was_displaced(&hooks[domain][LF_REALLOC])) {
            was_any = true;
            for (size_t call = 0; call < LF_ALLOCATOR_CALLS; call++) {
                lf_py_allocator_was_displaced(&hooks[domain][call]);
            }
        }
    }
    return was_any;
}
