#include "sampler/capture/capture.h"

#include "base/hash.h"
#include "os/perf.h"
#include "os/thread_info.h"
#include "sampler/accounting/measure.h"
#include "sampler/capture/ring.h"
#include "sampler/capture/watchdog.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A capturer is too large for a thread's stack, so handlers borrow one. More are in use at once
 * than there are cores only if handlers are preempted. */
enum { MIN_CAPTURERS = 4, MAX_CAPTURERS = 32, MAX_SNAPSHOTS = 64, RING_SIZE = 512 << 10 };

typedef struct {
    atomic_bool busy;
    lf_stack_capturer *capturer;
} shared_capturer;

typedef struct {
    lf_ring *ring;
    size_t ring_size;
    _Atomic lf_births births;
    _Atomic uint64_t refused;
    size_t capturer_count;
    shared_capturer capturers[MAX_CAPTURERS];
    bool (*is_heap_drained)(void);
    void (*_Atomic on_sample)(void);

    /* Snapshots are too large for the ring. One is busy from the handler until its event is
     * dropped. */
    atomic_bool takes_snapshots;
    _Atomic size_t snapshot_count;
    struct {
        atomic_bool busy;
        lf_snapshot *snapshot;
    } snapshots[MAX_SNAPSHOTS];
} capture_state;

typedef struct {
    lf_timer_use use;
    int tid;
    int overruns;
} signal_cause;

/* Never freed: a signal may be on its way at any time. */
static capture_state *_Atomic current_state;

/* A timer's token is one of these, plus the thread's id. No pointer has such a value.
 */
#define TOKEN(use) ((uint64_t)(0xf1a3e000U + (use)) << 32)

/* A handler that seems to have taken longer has been preempted. */
#define LONGEST_HANDLER_NS 200000

/* Each new thread sets this key, so that the key's destructor reports the thread's exit. */
static pthread_key_t noticed;
static bool has_key;

static int own_tid(void) {
    return (int)syscall(SYS_gettid);
}

static lf_event event_now(lf_event_kind kind, int tid) {
    return (lf_event){
        .kind = kind,
        .tid = tid,
        .time = lf_clock_now(),
        .cpu_ns = lf_this_thread_cpu_ns(),
        .timer = LF_NO_TIMER,
    };
}

/* Copies the event, and all that it points to, into the ring. */
static bool post(capture_state *state, const lf_event *event) {
    size_t stack_size = lf_stack_captured_size(&event->stack);
    size_t size = sizeof *event + stack_size + event->name.size;
    lf_event *copy = lf_ring_claim(state->ring, size);
    if (!copy) {
        state->refused++;
        return false;
    }
    *copy = *event;
    lf_stack_move_captured(&copy->stack, copy + 1);
    if (event->name.size) {
        copy->name.data =
            memcpy((char *)(copy + 1) + stack_size, event->name.data, event->name.size);
    }
    lf_ring_publish(copy, size);
    if (event->kind != LF_EVENT_SAMPLE || lf_ring_used(state->ring) > state->ring_size / 2) {
        lf_watchdog_wake();
    }
    return true;
}

static const lf_snapshot *take_snapshot(capture_state *state, const void *context) {
    for (size_t i = 0; state->takes_snapshots && i < state->snapshot_count; i++) {
        if (!atomic_exchange(&state->snapshots[i].busy, true)) {
            lf_snapshot_take(state->snapshots[i].snapshot, LF_SNAPSHOT_MAX_SIZE, context);
            if (i >= state->snapshot_count / 2) {
                lf_watchdog_wake();
            }
            return state->snapshots[i].snapshot;
        }
    }
    return NULL;
}

static void release_snapshot(capture_state *state, const lf_snapshot *snapshot) {
    for (size_t i = 0; snapshot && i < state->snapshot_count; i++) {
        if (state->snapshots[i].snapshot == snapshot) {
            state->snapshots[i].busy = false;
        }
    }
}

/* The usual sample makes two system calls: for the thread's clock, and for the watchdog's alarm. */
static void record_self(capture_state *state, lf_stack_capturer *capturer, signal_cause cause,
                        const void *context) {
    int64_t began_ns = lf_thread_read_clock(CLOCK_MONOTONIC);
    bool is_forced = cause.use == LF_TIMER_FOR_FORCED_SAMPLES;
    lf_event event = event_now(is_forced ? LF_EVENT_FORCED_SAMPLE : LF_EVENT_SAMPLE, cause.tid);
    event.source = cause.use;
    event.overruns = cause.overruns;
    lf_read_often(event.tid);
    lf_bytes vectors = lf_machine_vectors(context);
    event.registers.instruction = lf_machine_registers(context, event.registers.general);
    event.registers.vectors = lf_hash_bytes(0, vectors.data, vectors.size);
    event.snapshot = take_snapshot(state, context);
    event.python = lf_py_this_thread();
    event.result =
        lf_stack_capture(capturer, lf_py_now_running(event.python), LF_THREAD_SELF, &event.stack);
    char name[LF_THREAD_NAME_SIZE];
    if (event.cpu_ns < LF_NEW_THREAD_NS) {
        event.name = (lf_bytes){name, lf_py_thread_name(event.python.pthread, name)};
    }
    lf_read_often(0);
    void (*on_sample)(void) = state->on_sample;
    if (on_sample && event.stack.holds_gil) {
        on_sample();
    }
    lf_watchdog_on_sample(event.tid, event.time);
    if (lf_py_thread_with_pending_signal()) {
        lf_watchdog_wake(); /* see wake_main_thread.h */
    }
    event.cost_ns = lf_thread_read_clock(CLOCK_MONOTONIC) - began_ns;
    if (event.cost_ns > LONGEST_HANDLER_NS) {
        event.cost_ns = lf_this_thread_cpu_ns() - event.cpu_ns;
    }
    if (!post(state, &event)) {
        release_snapshot(state, event.snapshot);
    }
}

/* NULL if all but the last `spared` are busy. */
static shared_capturer *borrow_capturer(capture_state *state, size_t spared) {
    for (size_t i = 0; i + spared < state->capturer_count; i++) {
        if (!atomic_exchange(&state->capturers[i].busy, true)) {
            return &state->capturers[i];
        }
    }
    return NULL;
}

void lf_capture_here(lf_capture_taker *take, void *context) {
    int saved_errno = errno;
    capture_state *state = current_state;
    lf_py_thread python = lf_py_this_thread();
    /* One capturer is left for the signal handler, which may interrupt this very call. */
    shared_capturer *borrowed = state && python.state ? borrow_capturer(state, 1) : NULL;
    lf_captured_stack stack = {0};
    if (borrowed) {
        lf_stack_capture(borrowed->capturer, lf_py_now_running(python), LF_THREAD_CALLING, &stack);
    }
    take(context, &stack);
    if (borrowed) {
        borrowed->busy = false;
    }
    errno = saved_errno;
}

void lf_capture_add_heap(bool (*is_drained)(void), void (*on_sample)(void)) {
    current_state->is_heap_drained = is_drained;
    current_state->on_sample = on_sample;
}

static void sample(capture_state *state, signal_cause cause, const void *context) {
    if (cause.use == LF_TIMER_FOR_SYSTEM_CALLS && !lf_perf_is_blind_to(context)) {
        lf_watchdog_on_sample(cause.tid, lf_clock_now());
        return;
    }
    shared_capturer *borrowed = borrow_capturer(state, 0);
    if (!borrowed) {
        state->refused++;
        return;
    }
    record_self(state, borrowed->capturer, cause, context);
    borrowed->busy = false;
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    (void)signal;
    capture_state *state = current_state;
    if (!state || !info) {
        return;
    }
    int saved_errno = errno;
    uint64_t token = (uintptr_t)info->si_value.sival_ptr;
    uint64_t use = (token - TOKEN(0)) >> 32;
    if (info->si_code == SI_TIMER && use < LF_TIMER_OF_PERF) {
        sample(state, (signal_cause){(lf_timer_use)use, (int)(uint32_t)token, info->si_overrun},
               context);
    } else if (lf_perf_sent(info)) {
        sample(state, (signal_cause){LF_TIMER_OF_PERF, own_tid(), 0}, context);
    }
    errno = saved_errno;
}

static bool is_ignoring(const struct sigaction *action) {
    return action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN;
}

bool lf_capture_claim_signal(void) {
    struct sigaction current;
    if (sigaction(LF_SIGNAL, NULL, &current)) {
        return false;
    }
    /* A host that saves and restores handlers with signal() drops the flag. */
    bool ours = current.sa_sigaction == on_signal;
    if (ours ? current.sa_flags & SA_SIGINFO : !is_ignoring(&current)) {
        return ours;
    }
    /* No SA_ONSTACK: the host's alternate stack may be tiny. With every signal blocked, no handler
     * of the host's can jump out of ours, and leave a capturer or the ring claimed. No SA_RESTART:
     * a timer's signal never meets a wait, and wake_main_thread.c means to end one. */
    struct sigaction wanted = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigfillset(&wanted.sa_mask);
    if (sigaction(LF_SIGNAL, &wanted, &current)) {
        return false;
    }
    if (current.sa_sigaction != on_signal && !is_ignoring(&current)) {
        sigaction(LF_SIGNAL, &current, NULL); /* the host's came in between */
        return false;
    }
    return true;
}

lf_timer lf_capture_new_timer(int tid, lf_timer_use use) {
    clockid_t clock = use == LF_TIMER_FOR_SAMPLES ? lf_timer_tick_clock(tid) : lf_thread_clock(tid);
    return lf_timer_new(clock, tid, TOKEN(use) | (uint32_t)tid);
}

static void on_death(void *unused) {
    (void)unused;
    capture_state *state = current_state;
    if (state && state->births != LF_BIRTHS_IGNORED) {
        lf_event event = event_now(LF_EVENT_DEATH, own_tid());
        event.queued = lf_kernel_own_time_queued(event.tid);
        post(state, &event);
    }
}

static bool blocks_signal(void) {
    sigset_t blocked;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) || sigismember(&blocked, LF_SIGNAL);
}

/* A thread that lives for a few milliseconds is over before the sampler could give it a timer. */
void lf_capture_notice_thread(void) {
    capture_state *state = current_state;
    if (!state || state->births == LF_BIRTHS_IGNORED || pthread_getspecific(noticed)) {
        return;
    }
    int saved_errno = errno;
    lf_py_thread python = lf_py_this_thread();
    if (python.state && !pthread_setspecific(noticed, &noticed)) {
        lf_event event = event_now(LF_EVENT_BIRTH, own_tid());
        event.python = python;
        if (state->births == LF_BIRTHS_ARMED && event.cpu_ns < LF_NEW_THREAD_NS &&
            !blocks_signal()) {
            event.timer = lf_capture_new_timer(event.tid, LF_TIMER_FOR_SAMPLES);
        }
        /* Armed last: a stop that comes later than this check finds the event, and the timer. */
        if (!post(state, &event)) {
            lf_timer_free(event.timer);
        } else if (event.timer != LF_NO_TIMER && state->births == LF_BIRTHS_ARMED) {
            lf_timer_arm(event.timer, LF_EVERY_TICK, LF_EVERY_TICK);
        }
    }
    errno = saved_errno;
}

static size_t capturers_wanted(const lf_budget *budget) {
    /* A capturer takes about 170 KiB; they may have a third of the budget. */
    size_t affordable = budget->limit / (512 << 10);
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    size_t wanted = cores > 0 && cores < MAX_CAPTURERS / 2 ? (size_t)cores * 2 : MAX_CAPTURERS;
    wanted = wanted < affordable ? wanted : affordable;
    return wanted < MIN_CAPTURERS ? MIN_CAPTURERS : wanted;
}

bool lf_capture_prepare(lf_budget *budget) {
    if (current_state) {
        return true;
    }
    has_key = has_key || pthread_key_create(&noticed, on_death) == 0;
    capture_state *state = has_key ? lf_alloc(budget, sizeof *state) : NULL;
    if (!state) {
        return false;
    }
    state->ring_size = budget->limit / 8 >= RING_SIZE ? RING_SIZE : RING_SIZE / 2;
    state->ring = lf_ring_new(budget, state->ring_size);
    for (size_t wanted = capturers_wanted(budget); state->ring && state->capturer_count < wanted;) {
        state->capturers[state->capturer_count].capturer = lf_stack_capturer_new(budget);
        if (!state->capturers[state->capturer_count].capturer) {
            break;
        }
        state->capturer_count++;
    }
    if (!state->capturer_count) {
        lf_free(budget, state->ring);
        lf_free(budget, state);
        return false;
    }
    current_state = state;
    return true;
}

bool lf_capture_prepare_snapshots(lf_budget *budget) {
    /* Snapshots may have a quarter of the budget. A page that no stack has reached costs nothing.
     */
    capture_state *state = current_state;
    size_t wanted = budget->limit / 4 / LF_SNAPSHOT_MAX_SIZE;
    for (size_t i = state->snapshot_count; i < wanted && i < MAX_SNAPSHOTS; i++) {
        state->snapshots[i].snapshot = lf_alloc(budget, LF_SNAPSHOT_MAX_SIZE);
        if (!state->snapshots[i].snapshot) {
            break;
        }
        state->snapshot_count++;
    }
    return state->snapshot_count;
}

void lf_capture_set_snapshots(bool wanted) {
    current_state->takes_snapshots = wanted;
}

void lf_capture_forget(void) {
    lf_read_forget();
    lf_watchdog_forget();
    current_state = NULL;
}

void lf_capture_set_births(lf_births births) {
    current_state->births = births;
}

const lf_event *lf_capture_peek(void) {
    const lf_event *event = (const lf_event *)lf_ring_peek(current_state->ring).data;
    if (!event) {
        lf_ring_rewind(current_state->ring, current_state->ring_size / 16);
    }
    return event;
}

void lf_capture_drop(void) {
    release_snapshot(current_state, lf_capture_peek()->snapshot);
    lf_ring_drop(current_state->ring);
}

bool lf_capture_is_under_way(void) {
    for (size_t i = 0; i < current_state->capturer_count; i++) {
        if (current_state->capturers[i].busy) {
            return true;
        }
    }
    return false;
}

bool lf_capture_is_drained(void) {
    return !lf_ring_used(current_state->ring) &&
           (!current_state->is_heap_drained || current_state->is_heap_drained());
}

uint64_t lf_capture_take_refused(void) {
    return atomic_exchange(&current_state->refused, 0);
}
