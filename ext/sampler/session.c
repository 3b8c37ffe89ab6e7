#include "sampler/session.h"

#include "python/known_code.h"
#include "sampler/capture/capture.h"

/* A batch under one part in this many of the budget is small. Definitions may take a ninth, and
 * after a quiet batch the next may cover four times as long. */
enum { BUDGET_PER_SMALL_BATCH = 48 };

/* Even while the program does not run, the sampler's thread makes a batch now and then, for a
 * deadlock that is due, a renamed thread or the gauges. The pause is one part in this many of the
 * time for which the program has been still. */
enum { STILL_PER_PAUSE = 4 };
#define LONGEST_PAUSE (10 * LF_SECOND)

/* Threads need their readers and their ring however little there is. */
#define MIN_THREAD_MEMORY ((size_t)2304 << 10)

/* A crowd of tasks may borrow up to half of a share, and up to two thirds of what the lender has
 * not used. */
static size_t lend(lf_budget *lender, size_t share, bool is_needed) {
    size_t spare = is_needed && share > lender->used ? (share - lender->used) / 3 * 2 : 0;
    size_t loan = spare < share / 2 ? spare : share / 2;
    lender->limit = share - loan;
    return loan;
}

void lf_session_share_memory(lf_session *self) {
    size_t limit = self->memory_limit;
    size_t for_threads = limit / 8 * 3 > MIN_THREAD_MEMORY ? limit / 8 * 3 : MIN_THREAD_MEMORY;
    for_threads = for_threads < limit ? for_threads : limit;
    /* Heap samples have about a fifth, and the others share what they leave. */
    size_t rest = limit - for_threads;
    self->heap_budget.limit = rest / 3;
    limit -= self->heap_budget.used < rest ? self->heap_budget.used : rest;
    size_t for_native = (limit - for_threads) / 3;
    size_t for_tasks = limit - for_threads - for_native;
    bool is_needed = self->task_budget.used > for_tasks / 2;
    self->task_budget.limit =
        for_tasks + lend(&self->native_budget, for_native, is_needed) +
        lend(&self->budget, for_threads, is_needed && for_threads > 2 * MIN_THREAD_MEMORY);
}

bool lf_session_init(lf_session *self) {
    lf_observers *parts = &self->parts;
    self->threads = lf_threads_new(&self->budget, parts, &self->own);
    if (!self->threads) {
        return false;
    }
    self->shared = lf_threads_shared_state(self->threads);
    parts->native = lf_native_new(&self->budget, &self->native_budget);
    parts->tasks = lf_tasks_new(self->shared, &self->task_budget);
    parts->calls =
        parts->tasks ? lf_calls_new(self->shared, parts->tasks, &self->task_budget) : NULL;
    parts->stalls = parts->tasks ? lf_stalls_new(self->shared, parts->tasks) : NULL;
    parts->deadlocks = lf_deadlocks_new(self->shared);
    parts->contention = lf_contention_new(self->shared);
    self->heap = lf_heap_new(self->shared, parts->native, &self->heap_budget);
    if (!parts->native || !parts->calls || !parts->stalls || !parts->deadlocks ||
        !parts->contention || !self->heap || !lf_capture_prepare(&self->budget)) {
        lf_free(&self->budget, parts->contention);
        lf_free(&self->budget, self->heap);
        lf_free(&self->budget, parts->deadlocks);
        lf_free(&self->budget, parts->stalls);
        lf_free(&self->budget, parts->calls);
        lf_tasks_free(parts->tasks);
        lf_free(&self->budget, parts->native);
        lf_threads_free(self->threads);
        return false;
    }
    lf_known_code_charge(&self->budget);
    return true;
}

static void write_gauges(lf_session *self) {
    size_t ours = (self->own.sampler->tid != 0) + (self->own.server->tid != 0);
    size_t all = lf_kernel_count_threads();
    lf_gauges_write(&self->gauges, self->shared->batch,
                    all > ours ? all - ours : self->shared->thread_count,
                    lf_tasks_count(self->parts.tasks));
}

void lf_session_start(lf_session *self) {
    lf_tasks_prepare(self->parts.tasks);
    lf_threads_start(self->threads);
    lf_calls_start(self->parts.calls);
    lf_tasks_start(self->parts.tasks);
    lf_gauges_start(&self->gauges);
    write_gauges(self);
}

void lf_session_stop(lf_session *self) {
    lf_heap_stop(self->heap);
    lf_threads_stop(self->threads);
    write_gauges(self);
}

lf_bytes lf_session_collect(lf_session *self, lf_wanted wanted) {
    bool is_sampling = self->shared->is_sampling;
    lf_session_share_memory(self);
    lf_heap_poll(self->heap);
    lf_threads_collect(self->threads, wanted);
    if (is_sampling) {
        lf_stalls_on_poll(self->parts.stalls, true);
        lf_deadlocks_check(self->parts.deadlocks);
    }
    lf_calls_on_poll(self->parts.calls, true);
    lf_tasks_collect(self->parts.tasks, wanted);
    lf_calls_report(self->parts.calls, wanted.afresh);
    if (is_sampling && (wanted.afresh || lf_gauges_are_due(&self->gauges))) {
        write_gauges(self);
    }
    lf_heap_collect(self->heap, wanted);
    lf_time now = lf_clock_now();
    self->still_since = self->runs == self->shared->runs ? self->still_since : now;
    self->runs = self->shared->runs;
    self->check_due = now + lf_time_min((now - self->still_since) / STILL_PER_PAUSE, LONGEST_PAUSE);
    return lf_threads_end_batch(self->threads);
}

static bool has_finding_under_way(const lf_session *self) {
    return lf_stalls_need_polls(self->parts.stalls) ||
           lf_contention_is_under_way(self->parts.contention) ||
           lf_deadlocks_have_backlog(self->parts.deadlocks);
}

bool lf_session_collect_if_still(lf_session *self, lf_wanted wanted, lf_bytes *batch) {
    bool wants_more =
        lf_wants_positions(wanted) || wanted.tasks != LF_TASKS_AS_THEY_ARE || wanted.memory;
    if (wants_more || !self->shared->is_sampling || self->runs != self->shared->runs ||
        lf_clock_now() >= self->check_due || lf_calls_are_busy(self->parts.calls) ||
        lf_tasks_exist(self->parts.tasks) || has_finding_under_way(self) ||
        lf_heap_has_changes(self->heap) || !lf_threads_collect_if_still(self->threads)) {
        return false;
    }
    if (lf_gauges_are_due(&self->gauges)) {
        lf_gauges_repeat(&self->gauges, self->shared->batch);
    }
    *batch = lf_threads_end_batch(self->threads);
    return true;
}

bool lf_session_is_quiet(const lf_session *self, lf_bytes batch) {
    /* Only a batch empties the operations' scoreboard, and finds new threads that have no Python.
     */
    return batch.size < self->budget.limit / BUDGET_PER_SMALL_BATCH &&
           !lf_calls_are_urgent(self->parts.calls) && !lf_heap_has_backlog(self->heap) &&
           !lf_native_is_on(self->parts.native) && !has_finding_under_way(self);
}
