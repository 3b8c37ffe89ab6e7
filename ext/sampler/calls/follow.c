/* Which calls are followed. The slowest are those that become the oldest, so it is the oldest few
 * of each name, however many there are. */
#include "sampler/calls/state.h"

#include "base/sort.h"
#include "os/greenlet_set.h"
#include "sampler/calls/queries.h"
#include "sampler/capture/watchdog.h"

enum { FOLLOWED_PER_NAME = 16, MAX_FOLLOWED = 512, ADMITTED_AT_ONCE = 64 };

lf_followed_call *lf_followed_find(const lf_calls *calls, uint32_t serial) {
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        if (lf_followed_at(calls, i)->ref.serial == serial) {
            return lf_followed_at(calls, i);
        }
    }
    return NULL;
}

/* As `lf_followed_find`, without a search, but only while the call runs. */
static lf_followed_call *find_running(const lf_calls *calls, lf_call_ref ref) {
    const lf_slot *slot = lf_slot_of(lf_py_scoreboard, ref);
    lf_followed_call *call = slot && slot->followed < calls->followed.count
                                 ? lf_followed_at(calls, slot->followed)
                                 : NULL;
    return call && call->ref.serial == ref.serial ? call : NULL;
}

void lf_followed_remove(lf_calls *calls, lf_followed_call *call) {
    *call = *lf_followed_at(calls, --calls->followed.count);
    lf_slot *slot = lf_slot_of(lf_py_scoreboard, call->ref);
    if (slot) {
        slot->followed = (uint16_t)(call - lf_followed_at(calls, 0));
    }
}

static void add_task(lf_followed_call *call, lf_address address, lf_task_kind kind) {
    for (size_t i = 0; i < call->task_count; i++) {
        if (call->tasks[i].address == address) {
            return;
        }
    }
    if (address && call->task_count < LF_CALL_TASKS) {
        call->tasks[call->task_count++] =
            (lf_call_task){.address = address, .location = LF_NONE, .kind = (uint8_t)kind};
        call->next_poll = 0;
        call->polled_runs = 0;
    }
}

/* Adds each of the slot's tasks only once: a task that has ended must not come back. */
static void add_posted_tasks(lf_followed_call *call, const lf_slot *slot) {
    for (size_t i = 0; i < 2; i++) {
        uintptr_t task = slot->tasks[i];
        if (task != call->posted[i] && slot->serial == call->ref.serial) {
            call->posted[i] = task;
            add_task(call, task & ~(uintptr_t)1, task & 1 ? LF_TASK_GREENLET : LF_TASK_ASYNCIO);
        }
    }
}

typedef struct {
    lf_call_ref ref;
    lf_time start;
} call_candidate;

static uint16_t counter_of(lf_call_ref ref) {
    return lf_scoreboard_pair(lf_py_scoreboard, ref.name)->counter;
}

static bool is_older(const void *one, const void *other, const void *unused) {
    (void)unused;
    return ((const call_candidate *)one)->start < ((const call_candidate *)other)->start;
}

/* The oldest calls whose names have room, oldest first. */
static size_t find_candidates(const lf_calls *calls, const uint8_t *counts, lf_time now,
                              call_candidate found[ADMITTED_AT_ONCE]) {
    lf_scoreboard *scoreboard = lf_py_scoreboard;
    uint32_t count = 0;
    for (uint32_t word = 0; word * 64 < scoreboard->reach; word++) {
        for (uint64_t bits = scoreboard->taken[word]; bits; bits &= bits - 1) {
            uint16_t index = (uint16_t)(word * 64 + (uint32_t)__builtin_ctzll(bits));
            const lf_slot *slot = &scoreboard->slots[index];
            call_candidate next = {{slot->serial, index, 0}, 0};
            next.ref.name = slot->name;
            next.start = lf_calls_time(calls, slot->start_ns);
            uint16_t counter = counter_of(next.ref);
            if (counts[counter] < FOLLOWED_PER_NAME &&
                now - next.start >= calls->least_age[counter] && lf_slot_of(scoreboard, next.ref) &&
                !find_running(calls, next.ref)) {
                count = lf_rank(found, count, ADMITTED_AT_ONCE, sizeof next, &next, is_older, NULL);
            }
        }
    }
    return count;
}

static bool admit(lf_calls *calls, call_candidate next, lf_time now) {
    lf_slot *slot = &lf_py_scoreboard->slots[next.ref.slot];
    size_t most =
        lf_time_min(MAX_FOLLOWED, calls->shared->budget->limit / 16 / sizeof(lf_followed_call));
    if (calls->followed.count >= most || !lf_array_reserve(&calls->followed, 1)) {
        return false;
    }
    slot->watched = next.ref.serial;
    if (slot->serial != next.ref.serial) {
        return false;
    }
    /* The first poll stands for the time since the one before it, which passed the call over. */
    lf_time since = lf_time_max(next.start, calls->polled);
    lf_followed_call call = {next.ref, next.start, lf_time_min(since, now), .is_new = true};
    add_posted_tasks(&call, slot);
    slot->followed = (uint16_t)calls->followed.count;
    /* Its other tasks are found by a scan. */
    lf_tasks_request_scan(calls->tasks, false);
    return lf_array_append(&calls->followed, &call, 1);
}

static void choose_calls(lf_calls *calls, lf_time now) {
    lf_report_endings(calls, now);
    uint8_t counts[LF_MAX_OPERATIONS + 1] = {0};
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_followed_call *call = lf_followed_at(calls, i);
        const lf_slot *slot = lf_slot_of(lf_py_scoreboard, call->ref);
        call->ref.name = lf_latest_name(lf_py_scoreboard, call->ref);
        if (slot) {
            counts[counter_of(call->ref)] += counts[counter_of(call->ref)] < FOLLOWED_PER_NAME;
            add_posted_tasks(call, slot);
        }
    }
    call_candidate found[ADMITTED_AT_ONCE];
    size_t count = find_candidates(calls, counts, now, found);
    for (size_t i = 0; i < count; i++) {
        uint8_t *of_name = &counts[counter_of(found[i].ref)];
        *of_name += *of_name < FOLLOWED_PER_NAME && admit(calls, found[i], now);
    }
    calls->polled = now;
}

static void poll(lf_calls *calls, lf_time now) {
    int64_t began_ns = lf_this_thread_cpu_ns();
    choose_calls(calls, now);
    lf_waits_poll(calls, now);
    lf_pacer_on_run(&calls->polls, (lf_paced_run){.now = now,
                                                  .period = calls->shared->period,
                                                  .cost_ns = lf_this_thread_cpu_ns() - began_ns});
}

void lf_calls_on_poll(lf_calls *calls, bool ends_batch) {
    if (!calls->shared->is_sampling || !lf_py_has_labels() ||
        !(lf_py_scoreboard->running || calls->followed.count)) {
        return;
    }
    lf_time now = lf_clock_now();
    if (now >= calls->polls.next_run) {
        poll(calls, now);
    } else if (ends_batch) {
        choose_calls(calls, now); /* so that a slow call is never overlooked */
    }
}

void lf_calls_on_labels(lf_calls *calls, const lf_shared_thread *thread, const lf_labels *labels) {
    for (size_t i = 0; i < lf_labels_depth(labels); i++) {
        lf_slot *slot = lf_slot_of(lf_py_scoreboard, labels->calls[i]);
        lf_followed_call *call = find_running(calls, labels->calls[i]);
        if (slot && slot->tid != thread->tid) {
            slot->helper = thread->tid;
        }
        if (slot && call && call->is_slow &&
            (thread->tid != slot->tid || !call->has_thread_sample ||
             call->thread_sample.thread == thread->position.thread)) {
            call->has_thread_sample = true;
            call->thread_sample = thread->position;
        }
    }
}

static void on_task_in_call(void *calls, const lf_task_probe *probe) {
    for (size_t i = 0; i < lf_labels_depth(&probe->labels); i++) {
        lf_followed_call *call = find_running(calls, probe->labels.calls[i]);
        if (call) {
            add_task(call, probe->task.address, probe->task.kind);
        }
    }
}

const lf_shared_thread *lf_followed_thread(const lf_calls *calls, const lf_followed_call *call,
                                           bool or_its_own) {
    const lf_slot *slot = lf_slot_of(lf_py_scoreboard, call->ref);
    for (int i = 0; slot && i <= or_its_own; i++) {
        const lf_shared_thread *thread =
            calls->shared->find_thread(calls->shared, i ? slot->tid : slot->helper);
        lf_labels labels = thread ? lf_py_thread_labels(thread->python) : (lf_labels){0};
        if (lf_labels_have_call(&labels, call->ref.serial)) {
            return thread;
        }
    }
    return NULL;
}

void lf_calls_start(lf_calls *calls) {
    lf_scoreboard *scoreboard = lf_py_scoreboard;
    calls->polled = lf_clock_now();
    calls->polls = (lf_pacer){0};
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_followed_call *call = lf_followed_at(calls, i);
        call->accounted = calls->polled;
        call->is_new = true;
        call->next_poll = 0;
        call->polled_runs = 0;
        call->reported_tid = 0;
    }
    lf_queries_start(calls->shared);
    if (scoreboard) {
        scoreboard->follows_greenlets = lf_greenlet_set_count();
        scoreboard->on_begin = lf_watchdog_expect_work;
        scoreboard->counts = true;
    }
    lf_calls_on_poll(calls, true);
}

void lf_calls_stop(lf_calls *calls) {
    lf_time now = lf_clock_now();
    if (lf_py_has_labels()) {
        poll(calls, now);
    }
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_waits_extend(calls, lf_followed_at(calls, i), now);
    }
    if (lf_py_scoreboard) {
        lf_py_scoreboard->counts = false;
    }
}

static void visit_locations(void *owner, const lf_table *table, lf_table_action *action) {
    lf_calls *calls = owner;
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_followed_call *call = lf_followed_at(calls, i);
        for (size_t j = 0; j < call->task_count; j++) {
            action(table, &call->tasks[j].location);
        }
        for (size_t j = 0; j < call->wait_count; j++) {
            action(table, &call->waits[j].location);
        }
    }
}

lf_calls *lf_calls_new(const lf_shared_state *shared, lf_tasks *tasks,
                       lf_budget *scoreboard_budget) {
    /* Not from the tasks' budget, which a full scoreboard or a crowd can use up. */
    lf_calls *calls = lf_alloc(shared->budget, sizeof *calls);
    if (calls) {
        lf_time now = lf_clock_now();
        struct timespec origin = lf_clock_deadline(now);
        calls->shared = shared;
        calls->tasks = tasks;
        calls->locations = lf_tasks_locations(tasks);
        calls->scoreboard_budget = scoreboard_budget;
        calls->followed = lf_array_of(shared->budget, sizeof(lf_followed_call));
        calls->offset_ns = now * 1000 - ((int64_t)origin.tv_sec * 1000000000 + origin.tv_nsec);
        lf_tasks_observe(tasks, (lf_task_observer){calls, on_task_in_call, visit_locations});
    }
    return calls;
}
