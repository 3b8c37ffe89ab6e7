#include "python/internals.h"

#include "python/thread_start.h"

/* Only one function pointer changes, and the context stays. So a thread that allocates without the
 * GIL while the hook is set sees a working allocator either way. */

static void (*notify)(void);
static void *(*chained)(void *, size_t);

static void *allocate(void *context, size_t size) {
    notify();
    return chained(context, size);
}

void lf_py_hook_thread_starts(void (*notice)(void)) {
    if (notify) {
        return;
    }
    notify = notice;
#if LF_PYTHON >= 11
    /* A thread's first frame needs a chunk of frame memory, which comes from here. */
    PyObjectArenaAllocator allocator;
    PyObject_GetArenaAllocator(&allocator);
    chained = allocator.alloc;
    allocator.alloc = allocate;
    PyObject_SetArenaAllocator(&allocator);
#else
    /* A threading.Thread begins by making a lock, which comes from here. */
    PyMemAllocatorEx allocator;
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &allocator);
    chained = allocator.malloc;
    allocator.malloc = allocate;
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &allocator);
#endif
}
