/* The threads that a library keeps for itself, and that never run Python. Without native frames
 * they are not sampled, but their clocks are read. Their CPU time goes under the Python call that
 * waits for them or works beside them, if there is only one such call; and otherwise to their name
 * alone.
 */
#include "sampler/threads/state.h"

#include <stdio.h>

enum {
    PAUSE_PER_COST = 1000, /* of listing the kernel's threads */
    IDLE_PART = 50,        /* pools that use less than this part of a core are idle */
    BUSY_PART = 4,         /* of a core; or on a crowded machine, of what the process gets */
    CALLER_PERIODS = 4,    /* for so long after a call was seen, a pool's time goes to it */
    UNNAMED = 1,           /* the first pool */
    NAMED_WITHIN_NS =
        500000000, /* of CPU time: a thread often gets its name after it has started */
};

#define COUNT_PAUSE (50 * LF_MILLISECOND)

typedef struct {
    lf_row row;
    int tid;      /* the key */
    uint8_t pool; /* from 1; 0 until it has a name */
    bool is_new;  /* it may yet turn out to be a Python thread that is starting or ending */
    int64_t booked_ns;
} pool_thread;

static void visit_tid(void *context, int tid) {
    lf_threads *self = context;
    lf_table *members = &self->pools.members;
    if (lf_is_own_thread(self->shared.own, tid) || lf_thread_table_find(&self->table, tid) ||
        lf_table_find(members, &tid) != LF_NO_ROW || !lf_has_spare_memory(&self->shared, 0)) {
        return;
    }
    int64_t cpu_ns = lf_cpu_ns_of(tid);
    pool_thread *member = cpu_ns < 0 ? NULL : lf_table_get(members, lf_table_add(members, &tid));
    if (member) {
        /* What it used before the last count has been booked in some other way. */
        int64_t recent_ns = lf_time_min(cpu_ns, (lf_clock_now() - self->pools.counted) * 1000);
        member->booked_ns = cpu_ns - recent_ns;
        member->is_new = true;
        self->pools.owed_ns += recent_ns;
    }
}

static void find_members(lf_threads *self, lf_time now) {
    size_t known = self->shared.thread_count + LF_OWN_THREADS + self->pools.members.rows.count;
    if (now >= self->pools.not_before && lf_kernel_count_threads() != known) {
        int64_t began_ns = lf_this_thread_cpu_ns();
        lf_kernel_list_threads(visit_tid, self);
        int64_t cost_ns = lf_this_thread_cpu_ns() - began_ns;
        self->pools.not_before = now + cost_ns / 1000 * PAUSE_PER_COST;
    }
    self->pools.counted = now;
}

/* A pool's threads have one name but for a number. Those that nobody has named have the name of the
 * thread that made them, and share the first pool. */
static uint8_t pool_of(lf_threads *self, int tid) {
    char name[LF_POOL_NAME_SIZE] = "";
    char process[LF_POOL_NAME_SIZE] = "";
    size_t size = lf_kernel_thread_name(tid, name, sizeof name);
    lf_kernel_thread_name(self->events.pid, process, sizeof process);
    size = strcmp(name, process) ? size : 0;
    while (size && strchr("0123456789-_:/#. ", name[size - 1])) {
        size--;
    }
    name[size] = '\0';
    for (size_t i = 1; size && i < LF_MAX_POOLS; i++) {
        lf_pool *pool = &self->pools.named[i];
        if (!*pool->name || !strcmp(pool->name, name)) {
            memcpy(pool->name, name, sizeof name);
            return (uint8_t)(i + 1);
        }
    }
    return UNNAMED;
}

/* Adds what each thread has used to its pool. Returns the sum. The clocks of idle pools are not
 * read on every poll, and a call that is seen now may have begun as late as the last one. */
static int64_t read_clocks(lf_threads *self, lf_time since_last_poll) {
    lf_table *members = &self->pools.members;
    int64_t sum_ns = 0;
    bool has_stale = false;
    self->pools.owed_ns = 0;
    for (uint32_t i = 0; i < members->rows.count; i++) {
        pool_thread *member = lf_table_at(members, i);
        int64_t used_ns = lf_cpu_ns_of(member->tid) - member->booked_ns;
        member->row.mark = used_ns >= 0 && !lf_thread_table_find(&self->table, member->tid);
        has_stale = has_stale || !member->row.mark;
        if (member->row.mark && member->is_new) {
            self->pools.owed_ns += used_ns;
        } else if (member->row.mark && used_ns >= 1000) {
            bool may_be_named = member->pool == UNNAMED && member->booked_ns < NAMED_WITHIN_NS;
            member->pool =
                member->pool && !may_be_named ? member->pool : pool_of(self, member->tid);
            member->booked_ns += used_ns / 1000 * 1000;
            lf_pool *pool = &self->pools.named[member->pool - 1];
            lf_time lately = lf_time_min(used_ns / 1000, since_last_poll);
            pool->used += lately;
            pool->used_earlier += used_ns / 1000 - lately;
            sum_ns += used_ns;
        }
        member->is_new = false;
    }
    if (has_stale) {
        lf_table_sweep(members);
    }
    return sum_ns;
}

static bool waits_in_library(const lf_shared_thread *thread) {
    return thread->python.state && lf_thread_futex_use(thread) == LF_FUTEX_OF_LIBRARY;
}

/* Where there is no GIL, a call into C cannot be told from Python. */
static bool may_work_in_library(const lf_threads *self, const lf_shared_thread *thread) {
    return thread->python.state && !lf_thread_was_asleep(thread) && self->idle.gil.version;
}

static bool read_in_library(lf_threads *self, lf_sampled_thread *thread, lf_stack *stack) {
    return lf_read_thread_stack(self, thread, LF_THREAD_MOVING, stack) == LF_STACK_READ &&
           stack->depth && (waits_in_library(&thread->shared) || !stack->holds_gil);
}

/* Returns how many threads may be the pools' caller, and leaves one of them in `found`. A wait that
 * began while the pools were idle is for something else. */
static size_t find_callers(lf_threads *self, bool is_busy, lf_sampled_thread **found) {
    size_t count = 0;
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        const lf_shared_thread *shared = &thread->shared;
        lf_stack stack;
        bool is_caller = waits_in_library(shared) ? shared->position.time >= self->pools.idle_at ||
                                                        shared->tid == self->pools.caller
                                                  : is_busy && may_work_in_library(self, shared) &&
                                                        read_in_library(self, thread, &stack);
        *found = is_caller ? thread : *found;
        count += is_caller;
    }
    return count;
}

/* `caller` has no frames if there is none. */
static lf_record_activity activity_of(lf_threads *self, const lf_pool *pool, uint32_t thread,
                                      const lf_stack *caller) {
    char name[sizeof LF_LIBRARY_THREADS "]" + LF_POOL_NAME_SIZE];
    (void)snprintf(name, sizeof name, LF_LIBRARY_THREADS "%s]",
                   *pool->name ? pool->name : "unnamed");
    lf_stack_frame frames[LF_MAX_DEPTH];
    lf_stack stack = {.frames = frames, .depth = 1};
    frames[0] = (lf_stack_frame){.name = lf_bytes_of(name), .file = lf_bytes_of("")};
    for (; stack.depth <= caller->depth && stack.depth < LF_MAX_DEPTH; stack.depth++) {
        frames[stack.depth] = caller->frames[stack.depth - 1];
    }
    stack.is_own = !strncmp(pool->name, "liveflame", strlen("liveflame"));
    return (lf_record_activity){
        .time = lf_clock_now(),
        .thread = stack.is_own ? LF_NO_THREAD : thread,
        .stack = lf_batch_stack(self->shared.batch, &stack),
        .labels = stack.is_own ? 0 : lf_batch_labels(self->shared.batch, &caller->labels),
    };
}

static void book(lf_threads *self, lf_time now, bool is_busy) {
    lf_sampled_thread *caller = NULL;
    lf_stack stack = {0};
    size_t callers = find_callers(self, is_busy, &caller);
    if (callers != 1 || !read_in_library(self, caller, &stack)) {
        caller = NULL;
        stack = (lf_stack){0};
    }
    self->pools.caller = caller ? caller->shared.tid : 0;
    lf_time recent = lf_time_max(lf_batch_began(self->shared.batch),
                                 now - CALLER_PERIODS * self->policy.interval);
    for (lf_pool *pool = self->pools.named; pool < self->pools.named + LF_MAX_POOLS; pool++) {
        if (pool->used_earlier) {
            lf_ledger_cpu(&self->ledger, activity_of(self, pool, LF_NO_THREAD, &(lf_stack){0}),
                          pool->used_earlier);
            pool->used_earlier = 0;
        }
        if (!pool->used) {
            continue;
        }
        bool has_just_returned = !caller && callers <= 1 && pool->last_call.time > recent;
        lf_record_activity activity =
            has_just_returned
                ? pool->last_call
                : activity_of(self, pool, caller ? caller->account.thread : LF_NO_THREAD, &stack);
        pool->last_call = caller ? activity : pool->last_call;
        lf_ledger_cpu(&self->ledger, activity, pool->used);
        pool->used = 0;
    }
}

static bool has_possible_caller(const lf_threads *self) {
    for (size_t i = 0; i < self->shared.active_count; i++) {
        const lf_shared_thread *thread = self->shared.threads[i];
        if (waits_in_library(thread) ||
            (may_work_in_library(self, thread) && !thread->position.holds_gil)) {
            return true;
        }
    }
    return false;
}

void lf_pools_start(lf_threads *self) {
    lf_table_release(&self->pools.members);
    self->pools.members = lf_table_of(self->shared.budget, sizeof(pool_thread), sizeof(int));
    self->pools.counted = self->pools.read = self->pools.idle_at = lf_clock_now();
    self->pools.polled = self->pools.read;
    self->pools.not_before = 0;
    find_members(self, self->pools.counted);
}

void lf_pools_poll(lf_threads *self, bool ends_batch) {
    lf_time now = lf_clock_now();
    lf_time since_last_poll = now - self->pools.polled;
    self->pools.polled = now;
    if (ends_batch || now - self->pools.counted >= COUNT_PAUSE) {
        find_members(self, now);
    }
    bool were_idle = self->pools.idle_at == self->pools.read && !self->pools.owed_ns;
    if (!self->pools.members.rows.count) {
        self->pools.read = self->pools.idle_at = self->pools.counted;
    }
    if (!self->pools.members.rows.count ||
        (were_idle && !ends_batch && !has_possible_caller(self))) {
        return;
    }
    lf_time used = read_clocks(self, were_idle ? since_last_poll : INT64_MAX) / 1000;
    lf_time demand = used + self->pools.owed_ns / 1000;
    lf_time elapsed = now - self->pools.read;
    /* The process's clock is costly among many threads, and idle pools do not need it. */
    int64_t process_ns = demand ? lf_process_cpu_ns() : self->pools.process_ns;
    lf_time available = lf_time_min(elapsed, (process_ns - self->pools.process_ns) / 1000);
    bool is_idle = demand <= elapsed / IDLE_PART;
    bool is_busy = !is_idle && demand > available / BUSY_PART;
    self->pools.process_ns = process_ns;
    if (used) {
        book(self, now, is_busy);
    }
    if (is_busy) {
        lf_poll_policy_on_change(&self->policy, now);
    }
    self->pools.read = now;
    self->pools.idle_at = is_idle ? now : self->pools.idle_at;
}
