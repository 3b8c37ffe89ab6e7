/* Another tool's hook on Python's object allocator, for ctypes.PyDLL to load. It counts calls. */
#include <signal.h>
#include <stddef.h>

/* PyMemAllocatorEx and its functions, so that this builds without Python's headers. */
typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *calloc, *realloc, *free;
} allocator;

enum { OBJECT_DOMAIN = 2 };
void PyMem_GetAllocator(int domain, allocator *into);
void PyMem_SetAllocator(int domain, allocator *from);

static allocator wrapped;
long calls;

static void *counting_malloc(void *context, size_t size) {
    calls++;
    return wrapped.malloc(context, size);
}

/* Hooks the allocator, unless its malloc is `avoided` just now. Returns whether it did. */
int hook_unless(void *(*avoided)(void *, size_t)) {
    /* liveflame's signal handler changes the allocator. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    PyMem_GetAllocator(OBJECT_DOMAIN, &wrapped);
    allocator hooked = wrapped;
    hooked.malloc = counting_malloc;
    if (wrapped.malloc != avoided) {
        PyMem_SetAllocator(OBJECT_DOMAIN, &hooked);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return wrapped.malloc != avoided;
}

void unhook(void) {
    PyMem_SetAllocator(OBJECT_DOMAIN, &wrapped);
}
