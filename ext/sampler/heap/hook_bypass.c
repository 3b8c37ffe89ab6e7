#include "sampler/heap/hook_bypass.h"

#include "sampler/heap/duty_cycle.h"
#include "sampler/heap/intake.h"

enum { SMALL_DOMAINS = 2, SMALLEST_ARENA = 256 << 10 /* a chunk of frame memory is smaller */ };

_Atomic size_t lf_small_scale = 1;

static struct {
    /* Guards the cycle and the allocators' tables. The program's threads never wait for it: if one
     * finds it taken, the next sample does the work. */
    atomic_flag is_busy;
    const lf_py_allocator_hook *hooks[SMALL_DOMAINS]; /* NULL while stopped */
    lf_duty_cycle cycle;
    _Atomic int64_t arena_bytes; /* taken since the cycle was last told */
    bool is_out;
    atomic_bool has_foreign_hook;
} bypass;

static bool try_lock(void) {
    return !atomic_flag_test_and_set_explicit(&bypass.is_busy, memory_order_acquire);
}

static void unlock(void) {
    atomic_flag_clear_explicit(&bypass.is_busy, memory_order_release);
}

/* Under the lock: sets or removes the hooks as the cycle says. A hook that cannot be removed runs
 * with a scale of 0, so it adds no bias. */
static void follow_cycle(void) {
    int64_t taken = atomic_exchange(&bypass.arena_bytes, 0);
    lf_heap_intake *intake = lf_intake;
    if (lf_duty_cycle_on_arenas(&bypass.cycle, taken) && intake) {
        lf_thresholds_on_growth(&intake->thresholds, taken);
    }
    size_t scale = lf_duty_cycle_scale(&bypass.cycle);
    atomic_store_explicit(&lf_small_scale, scale, memory_order_relaxed);
    if (!bypass.hooks[0] || (!scale && bypass.is_out)) {
        return;
    }
    bool is_done = true;
    for (size_t domain = 0; domain < SMALL_DOMAINS; domain++) {
        for (size_t call = 0; call < LF_FREE; call++) {
            is_done = lf_py_allocator_bypass(&bypass.hooks[domain][call], !scale) && is_done;
        }
    }
    bypass.has_foreign_hook = bypass.is_out && !is_done;
    bypass.is_out = is_done ? !scale : bypass.is_out;
}

static lf_py_malloc take_arena;
static lf_py_arena_free give_arena;

static lf_py_allocator_hook arena_hooks[] = {
    {LF_DOMAIN_ARENAS, LF_MALLOC, .function = (lf_function)take_arena},
    {LF_DOMAIN_ARENAS, LF_FREE, .function = (lf_function)give_arena},
};

static void count_arena(size_t size, int sign) {
    if (size < SMALLEST_ARENA) {
        return;
    }
    bypass.arena_bytes += sign * (int64_t)size;
    sigset_t before = lf_block_signals();
    if (try_lock()) {
        follow_cycle();
        unlock();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *take_arena(void *context, size_t size) {
    count_arena(size, 1);
    return ((lf_py_malloc *)lf_py_allocator_chained(&arena_hooks[0]))(context, size);
}

static void give_arena(void *context, void *arena, size_t size) {
    count_arena(size, -1);
    ((lf_py_arena_free *)lf_py_allocator_chained(&arena_hooks[1]))(context, arena, size);
}

static void restart(const lf_py_allocator_hook *mem, const lf_py_allocator_hook *object) {
    while (!try_lock()) {
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    bypass.cycle = (lf_duty_cycle){0};
    follow_cycle();
    bypass.hooks[0] = mem;
    bypass.hooks[1] = object;
    unlock();
}

void lf_bypass_start(const lf_py_allocator_hook *mem, const lf_py_allocator_hook *object) {
    lf_py_allocator_turn(&arena_hooks[0], true);
    lf_py_allocator_turn(&arena_hooks[1], true);
    restart(mem, object);
}

void lf_bypass_stop(void) {
    restart(NULL, NULL);
    lf_py_allocator_turn(&arena_hooks[0], false);
    lf_py_allocator_turn(&arena_hooks[1], false);
}

void lf_bypass_on_sample(void) {
    if (!try_lock()) {
        return;
    }
    if (bypass.hooks[0]) {
        lf_duty_cycle_on_slice(&bypass.cycle, (unsigned)lf_draw_random(LF_DUTY_CYCLE));
        follow_cycle();
    }
    unlock();
}

void lf_bypass_check(lf_time now, lf_time period) {
    if (try_lock()) {
        lf_duty_cycle_check(&bypass.cycle, now, period);
        unlock();
    }
}

bool lf_bypass_has_foreign_hook(void) {
    return bypass.has_foreign_hook;
}

void lf_bypass_forget(void) {
    bypass.cycle = (lf_duty_cycle){0};
    unlock();
}
