#include "sampler/heap/breakdown.h"

#include "base/budget.h"
#include "base/cgroup.h"
#include "os/malloc_stats.h"
#include "os/resident_memory.h"
#include "python/allocator.h"
#include "sampler/accounting/measure.h"
#include "sampler/heap/allocation_draw.h"

#include <string.h>

#define RECORD_EVERY (5 * LF_SECOND)
#define FIRST_WALK_AFTER (60 * LF_SECOND)

enum {
    /* A measure is made again after this many times its cost: if asked for, and if not. */
    ASKED_PAUSE = 20,
    UNASKED_PAUSE = 10000,
    POOL_PROBES = 1024,
    MAX_PROBES = 8 * POOL_PROBES,
    LARGEST_GUARD = 64 << 10,
    USUAL_STACK = 8 << 20,
};

static uint64_t less(uint64_t amount, uint64_t taken) {
    return amount > taken ? amount - taken : 0;
}

void lf_breakdown_begin(lf_breakdown *self, uint64_t sampled) {
    self->baseline = less(lf_resident_totals().anonymous, sampled + lf_budget_total());
}

typedef struct {
    lf_breakdown *found;
    lf_address guard_end;
    uint64_t step; /* between the pools that are probed; a multiple of their size */
    uint64_t next; /* how far into the next region */
    unsigned probes;
} page_walk;

/* No list of pymalloc's arenas can be had without the GIL, but one of its pools is known by its
 * header. */
static void probe_pools(page_walk *walk, const lf_memory_region *region) {
    size_t pool = lf_py_pool_size();
    lf_address at = (region->start + pool - 1) / pool * pool + walk->next;
    for (; at < region->end && walk->probes < MAX_PROBES; at += walk->step, walk->probes++) {
        char header[LF_POOL_HEADER_SIZE];
        /* Reading a page that is not there would bring it in. */
        if (lf_resident_bytes(at, 1) && lf_read(header, at, sizeof header)) {
            walk->found->python_free += lf_py_pool_free_bytes(header) * (walk->step / pool);
        }
    }
    walk->next = at > region->end ? (at - region->end) / pool * pool : 0;
}

static void visit_region(void *context, const lf_memory_region *region) {
    page_walk *walk = context;
    uint64_t size = region->end - region->start;
    bool follows_guard = region->start == walk->guard_end;
    walk->guard_end = !region->is_accessible && size <= LARGEST_GUARD ? region->end : 0;
    if (!region->is_private_anonymous || !region->resident) {
        return;
    }
    walk->found->shared_anonymous += region->shared;
    /* The kernel may have joined a thread's stack with the mapping above it. */
    uint64_t stack_size = region->is_main_stack ? size : follows_guard ? USUAL_STACK : 0;
    if (stack_size) {
        uint64_t resident =
            size <= stack_size ? region->resident : lf_resident_bytes(region->start, stack_size);
        walk->found->stacks += less(resident, region->shared);
    }
    /* Arenas are filled as they are made, so a region that is nearly empty has none. */
    if (size > stack_size && region->resident > size / 8) {
        probe_pools(walk, region);
    }
}

static void walk_pages(lf_breakdown *self, uint64_t anonymous) {
    size_t pool = lf_py_pool_size();
    /* An odd number of pools, or the probes would meet the same place in each arena. */
    page_walk walk = {self, .step = (anonymous / pool / POOL_PROBES | 1) * pool};
    walk.next = lf_draw_random(walk.step / pool) * pool;
    self->python_free = self->stacks = self->shared_anonymous = 0;
    lf_resident_visit(visit_region, &walk);
}

static void refresh(lf_breakdown *self, bool is_asked, lf_time now, uint64_t anonymous) {
    self->measured = self->measured ? self->measured : now;
    lf_time pause = is_asked ? self->cost * ASKED_PAUSE
                             : lf_time_max(self->cost * UNASKED_PAUSE, FIRST_WALK_AFTER);
    if (now - self->measured >= pause) {
        int64_t began_ns = lf_this_thread_cpu_ns();
        walk_pages(self, anonymous);
        self->measured = now;
        self->cost = (lf_this_thread_cpu_ns() - began_ns) / 1000;
    }
    /* mallinfo2 holds the allocator's locks while it counts, so it is never done unasked. */
    if (is_asked && now - self->malloc_measured >= self->malloc_cost * ASKED_PAUSE * 5) {
        int64_t began_ns = lf_this_thread_cpu_ns();
        self->malloc_free = lf_malloc_free_bytes();
        self->malloc_measured = now;
        self->malloc_cost = (lf_this_thread_cpu_ns() - began_ns) / 1000;
    }
}

static uint64_t take(uint64_t *rest, uint64_t wanted) {
    uint64_t taken = wanted < *rest ? wanted : *rest;
    *rest -= taken;
    return taken;
}

void lf_breakdown_measure(lf_breakdown *self, bool is_asked, lf_record_memory *memory) {
    lf_time now = lf_clock_now();
    lf_resident_counts totals = lf_resident_totals();
    lf_memory_group group = lf_memory_group_of(0);
    refresh(self, is_asked, now, totals.anonymous);
    self->due = now + RECORD_EVERY;

    memory->time = now;
    memory->resident = totals.anonymous + totals.files + totals.shared;
    memory->peak = totals.peak > memory->resident ? totals.peak : memory->resident;
    memory->limit = group.limit;
    memory->limit_used = group.used;
    memory->files = totals.files;

    /* The estimates overlap, and the later ones get what the surer ones leave. What a forked worker
     * had at its start is shared until it writes to it. */
    uint64_t rest = totals.anonymous;
    memory->stacks = take(&rest, self->stacks);
    memory->heap = take(&rest, memory->heap);
    memory->profiler = take(&rest, lf_budget_total());
    memory->python_free = take(&rest, self->python_free);
    memory->malloc_free = take(&rest, self->malloc_free);
    uint64_t shared = take(&rest, self->shared_anonymous);
    memory->shared = totals.shared + shared;
    memory->before_start = take(&rest, memory->interval ? less(self->baseline, shared) : rest);
    memory->unexplained = rest;
}
