#include "sampler/heap/native_hooks.h"

#include "sampler/heap/intake.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

/* The C++ library builds these on malloc and free, but a preloaded allocator has its own. Some take
 * an alignment, a size or a tag as well, in registers that the hooks pass on. */
#define NEW_OPERATORS(X)                                                                           \
    X(Znwm)                                                                                        \
    X(Znam)                                                                                        \
    X(ZnwmRKSt9nothrow_t) X(ZnamRKSt9nothrow_t) X(ZnwmSt11align_val_t) X(ZnamSt11align_val_t)
#define DELETE_OPERATORS(X)                                                                        \
    X(ZdlPv)                                                                                       \
    X(ZdaPv)                                                                                       \
    X(ZdlPvm)                                                                                      \
    X(ZdaPvm)                                                                                      \
    X(ZdlPvRKSt9nothrow_t)                                                                         \
    X(ZdaPvRKSt9nothrow_t)                                                                         \
    X(ZdlPvSt11align_val_t)                                                                        \
    X(ZdaPvSt11align_val_t) X(ZdlPvmSt11align_val_t) X(ZdaPvmSt11align_val_t)

#define NUMBER_OF(name) OPERATOR_##name,
enum {
    FREE, /* first: hook_keeper.c watches it for another tool's hook */
    MALLOC,
    CALLOC,
    REALLOC,
    POSIX_MEMALIGN,
    ALIGNED_ALLOC,
    MEMALIGN,
    MMAP,
    MMAP64,
    MREMAP,
    MUNMAP,
    DLSYM,
    NEW_OPERATORS(NUMBER_OF) DELETE_OPERATORS(NUMBER_OF) IMPORTS,
};

static lf_import imports[IMPORTS];
static lf_original originals[IMPORTS];
static lf_address_range interpreter, allocator, c_library, ours;
static void (*before_lookup)(void);

#define ORIGINAL(number, result, ...) ((result(*)(__VA_ARGS__))originals[number].function)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE void forget(const void *block) {
    if (lf_intake_may_have(block)) {
        lf_intake_forget(block);
    }
}

/* A library may free through a pointer that it took before we came. Such a sample ends when its
 * address is handed out again. */
ALWAYS_INLINE void *allocated(void *block, size_t size, const void *caller) {
    forget(block);
    lf_countdown *countdown = lf_own_countdown();
    if (!block || lf_draw_passes(countdown, size)) {
        return block;
    }
    lf_heap_draw drawn = lf_intake_draw(lf_draw_candidate(countdown, size), size, caller);
    return lf_intake_record(block, size, drawn, LF_FROM_MALLOC);
}

#define CALLER __builtin_return_address(0)

static void *on_malloc(size_t size) {
    return allocated(ORIGINAL(MALLOC, void *, size_t)(size), size, CALLER);
}

static void *on_calloc(size_t count, size_t each) {
    return allocated(ORIGINAL(CALLOC, void *, size_t, size_t)(count, each), count * each, CALLER);
}

static void *on_realloc(void *block, size_t size) {
    uint32_t slot = lf_intake_begin_move(block);
    void *moved = ORIGINAL(REALLOC, void *, void *, size_t)(block, size);
    return lf_intake_end_move(slot, moved, size) ? moved : allocated(moved, size, CALLER);
}

static int on_posix_memalign(void **block, size_t alignment, size_t size) {
    int error = ORIGINAL(POSIX_MEMALIGN, int, void **, size_t, size_t)(block, alignment, size);
    allocated(error ? NULL : *block, size, CALLER);
    return error;
}

static void *on_aligned_alloc(size_t alignment, size_t size) {
    return allocated(ORIGINAL(ALIGNED_ALLOC, void *, size_t, size_t)(alignment, size), size,
                     CALLER);
}

static void *on_memalign(size_t alignment, size_t size) {
    return allocated(ORIGINAL(MEMALIGN, void *, size_t, size_t)(alignment, size), size, CALLER);
}

static void on_free(void *block) {
    forget(block);
    ORIGINAL(FREE, void, void *)(block);
}

#define DEFINE_NEW(name)                                                                           \
    static void *on_##name(size_t size, size_t more) {                                             \
        return allocated(ORIGINAL(OPERATOR_##name, void *, size_t, size_t)(size, more), size,      \
                         CALLER);                                                                  \
    }
#define DEFINE_DELETE(name)                                                                        \
    static void on_##name(void *block, size_t second, size_t third) {                              \
        forget(block);                                                                             \
        ORIGINAL(OPERATOR_##name, void, void *, size_t, size_t)(block, second, third);             \
    }
NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

static size_t in_whole_pages(size_t size) {
    return (size + (size_t)getpagesize() - 1) & -(size_t)getpagesize();
}

static bool unmapped(const void *start, size_t size) {
    lf_live_set *set = lf_live;
    return set && lf_live_set_unmap(set, (lf_address)start, in_whole_pages(size));
}

static void *mapped(void *start, size_t size, lf_heap_origin origin, const void *caller) {
    lf_countdown *countdown = lf_own_countdown();
    size = in_whole_pages(size);
    if (start == MAP_FAILED || lf_draw_passes(countdown, size)) {
        return start;
    }
    unmapped(start, size); /* by a call that no hook saw */
    lf_heap_draw drawn = lf_intake_draw(lf_draw_candidate(countdown, size), size, caller);
    return lf_intake_record(start, size, drawn, origin);
}

/* A fixed mapping lies in one that the library has reserved. */
static void *on_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
    void *start = ORIGINAL(MMAP, void *, void *, size_t, int, int, int,
                           off_t)(hint, size, protection, flags, file, offset);
    bool is_heap = (flags & (MAP_ANONYMOUS | MAP_FIXED | MAP_STACK)) == MAP_ANONYMOUS;
    lf_heap_origin origin = flags & MAP_SHARED ? LF_FROM_SHARED_MMAP : LF_FROM_MMAP;
    return is_heap ? mapped(start, size, origin, CALLER) : start;
}

static void *on_mremap(void *start, size_t size, size_t new_size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    /* First, since another thread may get the address at once. A mapping with no sample may be a
     * file's, so it gets none. */
    bool was_sampled = unmapped(start, size);
    void *moved = ORIGINAL(MREMAP, void *, void *, size_t, size_t, int, ...)(start, size, new_size,
                                                                             flags, wanted);
    if (was_sampled) {
        bool has_failed = moved == MAP_FAILED;
        mapped(has_failed ? start : moved, has_failed ? size : new_size, LF_FROM_MMAP, CALLER);
    }
    return moved;
}

static int on_munmap(void *start, size_t size) {
    unmapped(start, size);
    return ORIGINAL(MUNMAP, int, void *, size_t)(start, size);
}

/* What dlsym finds depends on who calls it, so this must end in a jump, in any build. */
#ifdef __clang__
#define ENDS_IN_JUMP
#define JUMP __attribute__((musttail)) return
#else
#define ENDS_IN_JUMP __attribute__((optimize("O2"), no_sanitize("address", "thread", "undefined")))
#define JUMP return
#endif

ENDS_IN_JUMP static void *on_dlsym(void *handle, const char *name) {
    before_lookup();
    JUMP ORIGINAL(DLSYM, void *, void *, const char *)(handle, name);
}

#define IMPORT(number, symbol) [number] = {#symbol, (lf_function)on_##symbol},
#define OPERATOR(name) [OPERATOR_##name] = {"_" #name, (lf_function)on_##name},

/* clang-format off */
static lf_import imports[IMPORTS] = {
    IMPORT(FREE, free)
    IMPORT(MALLOC, malloc)
    IMPORT(CALLOC, calloc)
    IMPORT(REALLOC, realloc)
    IMPORT(POSIX_MEMALIGN, posix_memalign)
    IMPORT(ALIGNED_ALLOC, aligned_alloc)
    IMPORT(MEMALIGN, memalign)
    IMPORT(MMAP, mmap)
    [MMAP64] = {"mmap64", (lf_function)on_mmap},
    IMPORT(MREMAP, mremap)
    IMPORT(MUNMAP, munmap)
    IMPORT(DLSYM, dlsym)
    NEW_OPERATORS(OPERATOR)
    DELETE_OPERATORS(OPERATOR)
};
/* clang-format on */

/* Python's own hooks count what the interpreter allocates. A preloaded library that defines one of
 * these functions may build it on the others. */
static uint64_t choose(lf_address_range object, const char *path) {
    const uint64_t lookups = (uint64_t)1 << DLSYM;
    if (object.start == interpreter.start) {
        return (uint64_t)1 << FREE | lookups;
    }
    for (size_t i = 0; i < IMPORTS && object.start != c_library.start; i++) {
        if (i != DLSYM && imports[i].target &&
            lf_range_has(object, (lf_address)originals[i].function)) {
            return 0;
        }
    }
    bool loads_libraries = strstr(path, "/_ctypes.") || strstr(path, "/_cffi_backend.");
    uint64_t all = ((uint64_t)1 << IMPORTS) - 1;
    return object.start == ours.start ? 0 : loads_libraries ? all : all & ~lookups;
}

void lf_native_hooks_prepare(lf_wrapping *wrapping, const void *in_interpreter,
                             void (*on_lookup)(void)) {
    before_lookup = on_lookup;
    interpreter = lf_imports_object_at(in_interpreter);
    c_library = lf_imports_object_at(dlsym(RTLD_DEFAULT, "__libc_current_sigrtmin"));
    ours = lf_imports_object_at(imports);
    for (size_t i = 0; i < IMPORTS; i++) {
        bool is_operator = i > DLSYM;
        if (!is_operator || allocator.start != c_library.start) {
            originals[i] = lf_imports_find_original(imports[i].name);
        }
        lf_address original = (lf_address)originals[i].function;
        allocator = i == FREE ? lf_imports_object_at((const void *)original) : allocator;
        if (!original || (is_operator && !lf_range_has(allocator, original))) {
            imports[i].target = NULL;
        }
    }
    *wrapping = (lf_wrapping){imports, originals, choose,
                              .are_from_c_library = allocator.start == c_library.start};
}
