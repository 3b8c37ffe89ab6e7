/* Which calls are followed. The slowest are those that become the oldest, so it is the oldest few
 * of each name, however many there are. */
#include "sampler/calls/followed.h"

#include "os/object_set.h"
#include "sampler/threads/tickless.h"

enum { FOLLOWED_PER_NAME = 16, MAX_FOLLOWED = 512, ADMITTED_AT_ONCE = 64 };

lf_calls *lf_calls_of(lf_sampler_state *watch) {
    lf_tasks *tasks = watch->tasks;
    if (!tasks->calls && lf_py_has_labels()) {
        /* Not from the tasks' budget, which a full board or a crowd can use up. */
        tasks->calls = lf_alloc(watch->budget, sizeof(lf_calls));
        if (tasks->calls) {
            tasks->calls->followed = lf_array_of(watch->budget, sizeof(lf_followed));
            lf_time now = lf_clock_now();
            struct timespec origin = lf_clock_deadline(now);
            int64_t origin_ns = (int64_t)origin.tv_sec * 1000000000 + origin.tv_nsec;
            tasks->calls->offset_ns = now * 1000 - origin_ns;
        }
    }
    return tasks->calls;
}

lf_followed *lf_followed_find(const lf_calls *calls, uint32_t serial) {
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        if (lf_followed_at(calls, i)->ref.serial == serial) {
            return lf_followed_at(calls, i);
        }
    }
    return NULL;
}

/* Likewise, and at once; but only while the call runs. */
static lf_followed *find_running(const lf_calls *calls, lf_call_ref ref) {
    const lf_slot *slot = calls ? lf_slot_of(lf_py_board, ref) : NULL;
    lf_followed *call = slot && slot->followed < calls->followed.count
                            ? lf_followed_at(calls, slot->followed)
                            : NULL;
    return call && call->ref.serial == ref.serial ? call : NULL;
}

void lf_followed_remove(lf_calls *calls, lf_followed *call) {
    *call = *lf_followed_at(calls, --calls->followed.count);
    lf_slot *slot = lf_slot_of(lf_py_board, call->ref);
    if (slot) {
        slot->followed = (uint16_t)(call - lf_followed_at(calls, 0));
    }
}

static void add_task(lf_followed *call, lf_address address, lf_task_kind kind) {
    for (size_t i = 0; i < call->task_count; i++) {
        if (call->tasks[i].address == address) {
            return;
        }
    }
    if (address && call->task_count < LF_CALL_TASKS) {
        call->tasks[call->task_count++] =
            (lf_call_task){.address = address, .place = LF_NONE, .kind = (uint8_t)kind};
        call->due = 0;
        call->stirs = 0;
    }
}

/* Each only once: one that has ended must not come back. */
static void add_posted_tasks(lf_followed *call, const lf_slot *slot) {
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
} candidate;

static uint16_t counter_of(lf_call_ref ref) {
    return lf_board_pair(lf_py_board, ref.name)->counter;
}

/* The oldest calls whose names have room, oldest first. */
static size_t find_candidates(const lf_calls *calls, const uint8_t *counts, lf_time now,
                              candidate found[ADMITTED_AT_ONCE + 1]) {
    lf_board *board = lf_py_board;
    size_t count = 0;
    for (uint32_t word = 0; word * 64 < board->reach; word++) {
        for (uint64_t bits = board->taken[word]; bits; bits &= bits - 1) {
            uint16_t index = (uint16_t)(word * 64 + (uint32_t)__builtin_ctzll(bits));
            const lf_slot *slot = &board->slots[index];
            candidate next = {{slot->serial, index, 0}, 0};
            next.ref.name = slot->name;
            next.start = lf_calls_time(calls, slot->start_ns);
            uint16_t counter = counter_of(next.ref);
            if (counts[counter] >= FOLLOWED_PER_NAME || now - next.start < calls->gates[counter] ||
                !lf_slot_of(board, next.ref) || find_running(calls, next.ref)) {
                continue;
            }
            size_t at = count;
            for (; at && found[at - 1].start > next.start; at--) {
                found[at] = found[at - 1];
            }
            found[at] = next;
            count += count < ADMITTED_AT_ONCE;
        }
    }
    return count;
}

static bool admit(lf_sampler_state *watch, candidate next, lf_time now) {
    lf_calls *calls = watch->tasks->calls;
    lf_slot *slot = &lf_py_board->slots[next.ref.slot];
    size_t most = lf_time_min(MAX_FOLLOWED, watch->budget->limit / 16 / sizeof(lf_followed));
    if (calls->followed.count >= most || !lf_array_reserve(&calls->followed, 1)) {
        return false;
    }
    slot->watched = next.ref.serial;
    if (slot->serial != next.ref.serial) {
        return false;
    }
    /* The first look stands for the time since the one before it, which passed the call over. */
    lf_time looked = lf_time_max(next.start, lf_time_max(calls->looked, watch->tasks->began));
    lf_followed call = {next.ref, next.start, lf_time_min(looked, now), .is_new = true};
    add_posted_tasks(&call, slot);
    slot->followed = (uint16_t)calls->followed.count;
    /* Its other tasks are found by a round that reads them. */
    watch->tasks->is_sought = true;
    return lf_array_append(&calls->followed, &call, 1);
}

bool lf_calls_are_running(const lf_sampler_state *watch) {
    const lf_calls *calls = watch->tasks->calls;
    return lf_py_has_labels() && (lf_py_board->running || (calls && calls->followed.count));
}

void lf_calls_poll(lf_sampler_state *watch, lf_time now) {
    lf_calls *calls = lf_calls_of(watch);
    if (!calls) {
        return;
    }
    lf_report_endings(watch, now);
    uint8_t counts[LF_MAX_OPERATIONS + 1] = {0};
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_followed *call = lf_followed_at(calls, i);
        const lf_slot *slot = lf_slot_of(lf_py_board, call->ref);
        call->ref.name = lf_latest_name(lf_py_board, call->ref);
        if (slot) {
            counts[counter_of(call->ref)] += counts[counter_of(call->ref)] < FOLLOWED_PER_NAME;
            add_posted_tasks(call, slot);
        }
    }
    candidate found[ADMITTED_AT_ONCE + 1];
    size_t count = find_candidates(calls, counts, now, found);
    for (size_t i = 0; i < count; i++) {
        uint8_t *of_name = &counts[counter_of(found[i].ref)];
        *of_name += *of_name < FOLLOWED_PER_NAME && admit(watch, found[i], now);
    }
    lf_waits_poll(watch, now);
    calls->looked = now;
}

void lf_calls_see(lf_sampler_state *watch, const lf_sampled_thread *thread,
                  const lf_labels *labels) {
    for (size_t i = 0; i < lf_labels_depth(labels); i++) {
        lf_slot *slot = lf_slot_of(lf_py_board, labels->calls[i]);
        lf_followed *call = find_running(watch->tasks->calls, labels->calls[i]);
        if (slot && slot->tid != thread->tid) {
            slot->helper = thread->tid;
        }
        if (slot && call && call->is_slow &&
            (thread->tid != slot->tid || !call->has_thread_sample ||
             call->thread_sample.thread == thread->row.thread)) {
            call->has_thread_sample = true;
            call->thread_sample = thread->row;
        }
    }
}

void lf_calls_meet(lf_tasks *tasks, lf_address task, lf_task_kind kind, const lf_labels *labels) {
    for (size_t i = 0; i < lf_labels_depth(labels); i++) {
        lf_followed *call = find_running(tasks->calls, labels->calls[i]);
        if (call) {
            add_task(call, task, kind);
        }
    }
}

lf_sampled_thread *lf_followed_thread(lf_sampler_state *watch, const lf_followed *call,
                                      bool or_its_own) {
    const lf_slot *slot = lf_slot_of(lf_py_board, call->ref);
    for (int i = 0; slot && i <= or_its_own; i++) {
        lf_sampled_thread *thread =
            lf_thread_table_find(&watch->thread_table, i ? slot->tid : slot->helper);
        lf_labels labels = thread ? lf_py_thread_labels(thread->python) : (lf_labels){0};
        if (lf_labels_have_call(&labels, call->ref.serial)) {
            return thread;
        }
    }
    return NULL;
}

void lf_calls_start(lf_sampler_state *watch) {
    lf_board *board = lf_py_board;
    lf_calls *calls = lf_calls_of(watch);
    for (uint32_t i = 0; calls && i < calls->followed.count; i++) {
        lf_followed *call = lf_followed_at(calls, i);
        call->looked = watch->tasks->began;
        call->is_new = true;
        call->due = 0;
        call->stirs = 0;
        call->reported_tid = 0;
    }
    if (board) {
        board->follows_greenlets = lf_object_set_count();
        board->on_begin = lf_tickless_expect_work;
        board->counts = true;
    }
}

void lf_calls_stop(lf_sampler_state *watch) {
    lf_time now = lf_clock_now();
    lf_calls_poll(watch, now);
    for (uint32_t i = 0; watch->tasks->calls && i < watch->tasks->calls->followed.count; i++) {
        lf_waits_extend(watch, lf_followed_at(watch->tasks->calls, i), now);
    }
    if (lf_py_board) {
        lf_py_board->counts = false;
    }
}

void lf_calls_visit_places(lf_tasks *tasks, void (*visit)(lf_table *places, uint32_t *reference)) {
    for (uint32_t i = 0; tasks->calls && i < tasks->calls->followed.count; i++) {
        lf_followed *call = lf_followed_at(tasks->calls, i);
        for (size_t j = 0; j < call->task_count; j++) {
            visit(&tasks->places, &call->tasks[j].place);
        }
        for (size_t j = 0; j < call->wait_count; j++) {
            visit(&tasks->places, &call->waits[j].place);
        }
    }
}
