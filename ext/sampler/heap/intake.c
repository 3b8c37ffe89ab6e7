#include "sampler/heap/intake.h"

#include "base/hash.h"
#include "python/allocator.h"
#include "sampler/capture/capture.h"
#include "sampler/capture/watchdog.h"

#include <errno.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    SIXTEENTHS = 16,
    RING_TO_WAKE = 2,     /* sixteenths, as are the next two */
    RING_TO_PRESS = 6,    /* each one more doubles the threshold */
    SLOTS_TO_PRESS = 11,  /* each one more multiplies it by four */
    SMALL_SIZE_CLASS = 9, /* sizes up to 512 bytes are one class, and then each power of two */
    STEADY_SIZE_PARTS = 32,
    SNAPSHOT_SIZE = 16 << 10,
};

lf_heap_intake *_Atomic lf_intake;
lf_live_set *_Atomic lf_live;

static unsigned ring_fullness(const lf_heap_intake *intake) {
    size_t used = lf_ring_used(intake->ring);
    return used < intake->ring_size ? (unsigned)(used * SIXTEENTHS / intake->ring_size)
                                    : SIXTEENTHS;
}

/* When the sampler falls behind, samples get fewer and heavier, and none is lost. */
static unsigned pressure(const lf_heap_intake *intake, const lf_live_set *set) {
    unsigned ring = ring_fullness(intake);
    unsigned slots = set->used * SIXTEENTHS / set->capacity;
    unsigned of_ring = ring > RING_TO_PRESS ? ring - RING_TO_PRESS : 0;
    unsigned of_slots = slots > SLOTS_TO_PRESS ? 2 * (slots - SLOTS_TO_PRESS) : 0;
    return of_ring > of_slots ? of_ring : of_slots;
}

lf_heap_draw lf_intake_draw(uint64_t weight, size_t size, const void *caller) {
    const lf_live_set *set = lf_live;
    lf_heap_intake *intake = lf_intake;
    if (!weight || !set || !intake->is_sampling) {
        return (lf_heap_draw){0};
    }
    uint64_t size_class = (uint64_t)__builtin_clzll(size | 1 << SMALL_SIZE_CLASS);
    uint64_t place = lf_py_allocation_site();
    place = place ? place : (lf_address)__builtin_dwarf_cfa();
    uint32_t site = (uint32_t)lf_hash_word(place + size_class, (lf_address)caller);
    lf_candidate candidate = {site, weight, !caller && size <= 1 << SMALL_SIZE_CLASS};
    return (lf_heap_draw){lf_draw_keep(&intake->thresholds, candidate, pressure(intake, set)),
                          site};
}

/* musl has no getcontext. */
__attribute__((noinline)) static const lf_snapshot *take_snapshot(lf_snapshot *volatile into) {
#ifdef __GLIBC__
    ucontext_t context = {0};
    if (!getcontext(&context)) {
        lf_snapshot_take(into, SNAPSHOT_SIZE, &context);
        return into;
    }
#endif
    (void)into;
    return NULL;
}

static void post(void *argument, const lf_captured_stack *stack) {
    const lf_allocation_event *event = argument;
    lf_heap_intake *intake = lf_intake;
    size_t snapshot_size = intake->takes_snapshots ? SNAPSHOT_SIZE : 0;
    size_t size = sizeof *event + snapshot_size + lf_stack_captured_size(stack);
    lf_allocation_event *copy = lf_ring_claim(intake->ring, size);
    if (!copy) {
        lf_live_set_mark(lf_live, LF_MARK_STACKLESS, event->slot);
        return;
    }
    *copy = *event;
    copy->stack = *stack;
    lf_stack_move_captured(&copy->stack, (char *)(copy + 1) + snapshot_size);
    copy->snapshot = snapshot_size ? take_snapshot((lf_snapshot *)(copy + 1)) : NULL;
    lf_ring_publish(copy, size);
}

static void record(lf_heap_intake *intake, const lf_heap_sample *sample) {
    lf_allocation_event event = {.tid = (int)syscall(SYS_gettid)};
    if (lf_is_own_thread(intake->own, event.tid)) {
        return;
    }
    event.slot = lf_live_set_add(lf_live, sample);
    if (event.slot == LF_NO_SAMPLE) {
        intake->refused++;
    } else {
        lf_read_often(event.tid);
        lf_capture_here(post, &event);
        lf_read_often(0);
    }
    if (ring_fullness(intake) >= RING_TO_WAKE) {
        lf_watchdog_wake();
    }
}

void *lf_intake_record(void *block, size_t size, lf_heap_draw draw, lf_heap_origin origin) {
    if (!block || !draw.weight || !lf_live) {
        return block;
    }
    int saved_errno = errno;
    sigset_t before = lf_block_signals();
    record(lf_intake, &(lf_heap_sample){(lf_address)block, size, draw.weight, lf_clock_now(),
                                        draw.site, .origin = (uint8_t)origin});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return block;
}

void lf_intake_forget(const void *block) {
    uint32_t slot = lf_intake_begin_move(block);
    if (slot != LF_NO_SAMPLE) {
        lf_live_set_mark(lf_live, LF_MARK_FREED, slot);
    }
}

uint32_t lf_intake_begin_move(const void *block) {
    return lf_intake_may_have(block) ? lf_live_set_detach(lf_live, (lf_address)block)
                                     : LF_NO_SAMPLE;
}

bool lf_intake_end_move(uint32_t slot, const void *moved, size_t size) {
    lf_live_set *set = lf_live;
    if (slot == LF_NO_SAMPLE || !set) {
        return false;
    }
    const lf_heap_sample *sample = &set->samples[slot];
    uint64_t before = sample->size;
    /* A realloc to no bytes frees, and gives NULL. */
    bool has_failed = !moved && size;
    bool is_steady = moved && sample->weight == before &&
                     (size > before ? size - before : before - size) < before / STEADY_SIZE_PARTS;
    if (has_failed || is_steady) {
        lf_live_set_attach(set, slot, moved ? (lf_address)moved : sample->address);
    } else {
        lf_live_set_mark(set, LF_MARK_FREED, slot);
    }
    return has_failed || is_steady;
}
