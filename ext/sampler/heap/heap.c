#include "sampler/heap/heap.h"

#include "sampler/capture/capture.h"
#include "sampler/heap/blocks.h"
#include "sampler/heap/breakdown.h"
#include "sampler/heap/hook_bypass.h"
#include "sampler/heap/hook_keeper.h"
#include "sampler/heap/intake.h"

enum {
    MIN_SLOTS = 512,
    MAX_SLOTS = 16384,
    BUDGET_PER_SLOT = 384, /* most of it is for stacks */
    MIN_RING = 128 << 10,
    RING_PER_SLOT = 32,
};

enum {
    FROM_PYTHON = 1 << LF_FROM_PYTHON,
    FROM_ANY = (1 << LF_ORIGINS) - 1,
    FROM_LIBRARIES = FROM_ANY - FROM_PYTHON,
    FROM_PRIVATE = FROM_ANY - (1 << LF_FROM_SHARED_MMAP),
};

static const char NOTE_MEMORY[] =
    "There is too little room to sample allocations. Raise --profiler-memory.";
static const char NOTE_FOREIGN_HOOK[] =
    "Another tool has hooked Python's allocators. Objects of up to "
    "512 bytes are not sampled until it stops.";

struct lf_heap_sampler {
    const lf_shared_state *shared;
    lf_native *native;
    lf_budget *budget;
    lf_blocks *blocks; /* NULL until it first samples */
    lf_heap_hooks hooks;
    bool lacks_memory;
    lf_time check_due;
    uint64_t runs; /* the threads' count of runs, at the last MEMORY record */
    lf_breakdown breakdown;
};

lf_heap_sampler *lf_heap_new(const lf_shared_state *shared, lf_native *native, lf_budget *budget) {
    lf_heap_sampler *self = lf_alloc(shared->budget, sizeof *self);
    if (self) {
        *self = (lf_heap_sampler){shared, native, .budget = budget};
    }
    return self;
}

static bool is_drained(void) {
    return !lf_ring_used(lf_intake->ring);
}

static bool make_ready(lf_heap_sampler *self) {
    if (self->blocks) {
        return true;
    }
    uint32_t slots = MAX_SLOTS;
    while (slots > MIN_SLOTS && slots > self->budget->limit / BUDGET_PER_SLOT) {
        slots /= 2;
    }
    size_t ring_size = slots * RING_PER_SLOT > MIN_RING ? slots * RING_PER_SLOT : MIN_RING;
    lf_heap_intake *intake = lf_alloc(self->budget, sizeof *intake);
    lf_ring *ring = intake ? lf_ring_new(self->budget, ring_size) : NULL;
    lf_live_set *set = ring ? lf_live_set_new(self->budget, slots) : NULL;
    self->blocks =
        set ? lf_blocks_new(self->budget, self->shared->batch, set, &intake->thresholds) : NULL;
    if (!self->blocks) {
        lf_free(self->budget, set);
        lf_free(self->budget, ring);
        lf_free(self->budget, intake);
        return false;
    }
    intake->ring = ring;
    intake->ring_size = ring_size;
    intake->own = self->shared->own;
    lf_draw_seed((uint64_t)lf_clock_now() << 22 ^ lf_batch_pid(self->shared->batch));
    lf_intake = intake;
    lf_live = set;
    lf_capture_add_heap(is_drained, lf_bypass_on_sample);
    return true;
}

/* The native frames begin with those of our hook. */
static void drop_own_frames(lf_stack *stack) {
    lf_bytes ours = stack->depth ? stack->frames->file : (lf_bytes){0};
    while (stack->depth && stack->frames->first_line == LF_NATIVE_LINE &&
           stack->frames->file.size == ours.size &&
           !memcmp(stack->frames->file.data, ours.data, ours.size)) {
        stack->frames++;
        stack->depth--;
    }
}

static void take_event(lf_heap_sampler *self, const lf_allocation_event *event) {
    lf_stack stack;
    lf_stack mixed;
    if (lf_stack_resolve(self->shared->reader, &event->stack, &stack) && event->snapshot) {
        lf_native_mix(self->native, event->snapshot, &stack, &mixed);
        drop_own_frames(&mixed);
        stack = mixed;
    }
    lf_blocks_take(self->blocks, event->slot, event->tid, &stack);
}

void lf_heap_poll(lf_heap_sampler *self) {
    if (!self->blocks) {
        return;
    }
    lf_heap_intake *intake = lf_intake;
    lf_live_set *set = lf_live;
    intake->takes_snapshots = lf_native_is_on(self->native) && lf_native_is_ready(self->native);
    /* This loop ends: each event holds a slot, and only `lf_blocks_reap` releases slots. */
    for (const void *event; (event = lf_ring_peek(intake->ring).data); lf_ring_drop(intake->ring)) {
        take_event(self, event);
    }
    lf_ring_rewind(intake->ring, intake->ring_size / 16);
    for (uint32_t slot = 0; (slot = lf_live_set_next(set, LF_MARK_STACKLESS, slot)) != LF_NO_SAMPLE;
         slot++) {
        lf_live_set_unmark(set, LF_MARK_STACKLESS, slot);
        lf_blocks_take(self->blocks, slot, LF_NO_THREAD, &(lf_stack){0});
    }
    lf_batch_count_loss(self->shared->batch, LF_LOSS_BUFFER_FULL,
                        atomic_exchange(&intake->refused, 0));
    lf_time now = lf_clock_now();
    lf_blocks_reap(self->blocks, now);
    lf_bypass_check(now, self->shared->period);
}

static void forget(lf_heap_sampler *self, unsigned origins) {
    if (self->blocks && origins) {
        lf_heap_poll(self);
        lf_blocks_forget(self->blocks, origins);
    }
}

static uint64_t live_bytes(const lf_heap_sampler *self, unsigned origins) {
    return self->blocks ? lf_blocks_total(self->blocks, origins) : 0;
}

static void set_hooks(lf_heap_sampler *self, lf_heap_hooks hooks) {
    bool was_unhooked = self->hooks == LF_HOOKS_NONE;
    bool was_sampling = self->hooks == LF_HOOKS_ALL;
    self->hooks = hooks;
    if (self->blocks) {
        lf_intake->is_sampling = false;
    }
    lf_hook_keeper_set(hooks);
    /* A sample can have come in after the hooks went. */
    forget(self, was_unhooked || hooks == LF_HOOKS_NONE ? FROM_ANY : 0);
    if (hooks == LF_HOOKS_ALL) {
        lf_heap_poll(self);
        lf_intake->is_sampling = true;
    }
    if (hooks == LF_HOOKS_ALL && !was_sampling) {
        lf_breakdown_begin(&self->breakdown, live_bytes(self, FROM_PRIVATE));
    }
    self->breakdown.due = 0;
}

void lf_heap_start(lf_heap_sampler *self, bool is_on) {
    self->lacks_memory = is_on && !make_ready(self);
    set_hooks(self, is_on && !self->lacks_memory ? LF_HOOKS_ALL : LF_HOOKS_NONE);
}

static void check_hooks(lf_heap_sampler *self) {
    lf_missed_frees missed = lf_hook_keeper_check();
    forget(self, (missed.of_python ? FROM_PYTHON : 0) | (missed.of_libraries ? FROM_LIBRARIES : 0));
    if (missed.of_python) {
        lf_breakdown_begin(&self->breakdown, live_bytes(self, FROM_PRIVATE));
    }
}

static void write_memory(lf_heap_sampler *self, bool is_asked) {
    uint64_t floor = self->blocks ? lf_intake->thresholds.floor : 0;
    lf_record_memory memory = {
        .allocated = live_bytes(self, FROM_ANY),
        .heap = live_bytes(self, FROM_PRIVATE),
        .interval = self->hooks != LF_HOOKS_ALL ? 0
                    : floor                     ? floor
                                                : LF_HEAP_INTERVAL,
    };
    lf_breakdown_measure(&self->breakdown, is_asked, &memory);
    lf_batch_write(self->shared->batch, LF_RECORD_MEMORY, &memory, sizeof memory, (lf_bytes){0});
    self->runs = self->shared->runs;
}

void lf_heap_stop(lf_heap_sampler *self) {
    lf_heap_poll(self);
    write_memory(self, false);
    set_hooks(self, self->hooks == LF_HOOKS_NONE ? LF_HOOKS_NONE : LF_HOOKS_ON_FREES);
}

void lf_heap_collect(lf_heap_sampler *self, lf_wanted wanted) {
    lf_time now = lf_clock_now();
    lf_heap_poll(self);
    if (now >= self->check_due || wanted.memory) {
        self->check_due = now + LF_SECOND / 5;
        check_hooks(self);
    }
    if (self->blocks) {
        lf_blocks_write(self->blocks, now, wanted.afresh);
    }
    /* A whole profile, as for an export or an ending, must have the process's present size. */
    bool is_due = wanted.tasks == LF_TASKS_NOW ||
                  (now >= self->breakdown.due && self->runs != self->shared->runs);
    if (wanted.memory || wanted.afresh || (self->shared->is_sampling && is_due)) {
        write_memory(self, wanted.memory);
    }
}

bool lf_heap_has_backlog(const lf_heap_sampler *self) {
    return self->blocks && lf_blocks_have_backlog(self->blocks);
}

bool lf_heap_has_changes(const lf_heap_sampler *self) {
    return lf_heap_has_backlog(self) ||
           (self->blocks &&
            (!is_drained() || lf_live_set_next(lf_live, LF_MARK_FREED, 0) != LF_NO_SAMPLE));
}

const char *lf_heap_note(const lf_heap_sampler *self) {
    return self->lacks_memory             ? NOTE_MEMORY
           : self->hooks != LF_HOOKS_ALL  ? NULL
           : lf_bypass_has_foreign_hook() ? NOTE_FOREIGN_HOOK
                                          : lf_hook_keeper_note();
}

void lf_heap_forget(void) {
    lf_live = NULL;
    lf_intake = NULL;
    lf_bypass_forget();
    lf_hook_keeper_forget();
}
