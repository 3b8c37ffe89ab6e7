#include "python/internals.h"

#include "python/allocator.h"
#include "python/thread_start.h"

typedef void *allocate_function(void *context, size_t size);

static void (*_Atomic notify)(void);
static allocate_function allocate;

/* Before 3.11, a threading.Thread begins by making a lock, which comes from the raw domain. */
static lf_py_allocator_hook hook = {LF_DOMAIN_RAW, LF_MALLOC, .function = (lf_function)allocate};

static void *allocate(void *context, size_t size) {
    void (*notice)(void) = notify;
    if (notice) {
        notice();
    }
    return ((allocate_function *)lf_py_allocator_chained(&hook))(context, size);
}

void lf_py_hook_thread_starts(void (*notice)(void)) {
    notify = notice;
#if LF_PYTHON >= 11
    /* A thread's first frame needs a chunk of frame memory, which comes from the arenas' allocator.
     */
    PyObjectArenaAllocator allocator;
    PyObject_GetArenaAllocator(&allocator);
    if (notice ? !hook.is_set : allocator.alloc == allocate) {
        hook.chained = notice ? (lf_function)allocator.alloc : hook.chained;
        allocator.alloc = notice ? allocate : (allocate_function *)hook.chained;
        PyObject_SetArenaAllocator(&allocator);
        hook.is_set = notice;
    }
#else
    lf_py_allocator_turn(&hook, notice);
#endif
}
