/* What the hooks on Python's allocators and on the C library's have in common: from a candidate to
 * a sample in the live set, and its stack in a ring. There is one intake in a process, and it is
 * never freed. For any thread, inside the allocator: nothing here waits, allocates or changes
 * errno. */
#ifndef LF_SAMPLER_HEAP_INTAKE_H
#define LF_SAMPLER_HEAP_INTAKE_H

#include "os/native/snapshot.h"
#include "sampler/capture/ring.h"
#include "sampler/heap/allocation_draw.h"
#include "sampler/heap/live_set.h"
#include "sampler/shared/shared_state.h"

#include <signal.h>

/* What the ring carries. */
typedef struct {
    uint32_t slot;
    int tid;
    lf_captured_stack stack;
    const lf_snapshot *snapshot; /* or NULL */
} lf_allocation_event;

typedef struct {
    lf_ring *ring;
    size_t ring_size;
    const lf_own_threads *own; /* what these allocate is not the program's */
    atomic_bool is_sampling, takes_snapshots;
    _Atomic uint64_t refused; /* samples that found no slot */
    lf_thresholds thresholds;
} lf_heap_intake;

/* Both are NULL until heap sampling first starts in this process. The set is published last. */
extern __attribute__((visibility("hidden"))) lf_heap_intake *_Atomic lf_intake;
extern __attribute__((visibility("hidden"))) lf_live_set *_Atomic lf_live;

typedef struct {
    uint64_t weight; /* 0 if it is not to be sampled */
    uint32_t site;
} lf_heap_draw;

/* The second step of allocation_draw.h, for an allocation that `lf_draw_candidate` has given this
 * weight. `caller` tells apart the sites in native code, or is NULL. */
lf_heap_draw lf_intake_draw(uint64_t weight, size_t size, const void *caller);

/* Returns `block`, and does nothing if that is NULL or the draw has no weight. */
void *lf_intake_record(void *block, size_t size, lf_heap_draw draw, lf_heap_origin origin);

static inline bool lf_intake_may_have(const void *block) {
    const lf_live_set *set = atomic_load_explicit(&lf_live, memory_order_acquire);
    return __builtin_expect(set && lf_live_set_may_have(set, (lf_address)block), false);
}

/* Blocks every signal, and returns the mask to restore. A handler of the host's could otherwise
 * jump out of a hook, and leave the ring or a lock claimed for ever. */
static inline sigset_t lf_block_signals(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

/* Before a block that `lf_intake_may_have` is freed. */
void lf_intake_forget(const void *block);

/* Before and after a realloc. The second is true if the block keeps its sample, and then needs no
 * draw: so it is if the call has failed, or has hardly changed the size of a large block. */
uint32_t lf_intake_begin_move(const void *block);
bool lf_intake_end_move(uint32_t slot, const void *moved, size_t size);

#endif
