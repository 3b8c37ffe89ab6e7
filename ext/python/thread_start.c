#include "python/internals.h"

#include "python/allocator.h"
#include "python/thread_start.h"

static void (*_Atomic notify)(void);
static lf_py_malloc allocate;

/* A thread's first frame needs a chunk of frame memory, which comes from the arenas' allocator.
 * Before 3.11, a threading.Thread begins by making a lock, which comes from the raw domain. */
static lf_py_allocator_hook hook = {LF_PYTHON >= 11 ? LF_DOMAIN_ARENAS : LF_DOMAIN_RAW, LF_MALLOC,
                                    .function = (lf_function)allocate};

static void *allocate(void *context, size_t size) {
    void (*notice)(void) = notify;
    if (notice) {
        notice();
    }
    return ((lf_py_malloc *)lf_py_allocator_chained(&hook))(context, size);
}

void lf_py_hook_thread_starts(void (*notice)(void)) {
    notify = notice;
    lf_py_allocator_turn(&hook, notice);
}
