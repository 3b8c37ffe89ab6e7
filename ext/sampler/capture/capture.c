#include "sampler/capture/capture.h"

#include "base/hash.h"
#include "base/thread.h"
#include "os/perf.h"
#include "sampler/capture/ring.h"
#include "sampler/threads/tickless.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A reader is too large for a thread's stack, so handlers borrow one. More are in use at once than
 * there are cores only if handlers are preempted. */
enum { MIN_READERS = 4, MAX_READERS = 32, MAX_SNAPSHOTS = 64, RING_SIZE = 512 << 10 };

typedef struct {
    lf_ring *ring;
    _Atomic lf_births births;
    _Atomic uint64_t refused;
    size_t reader_count;
    struct {
        atomic_bool busy;
        lf_stack_capturer *reader;
    } readers[MAX_READERS];

    /* Too large for the ring. One is busy from the handler until its event is dropped. */
    atomic_bool takes_snapshots;
    _Atomic size_t snapshot_count;
    struct {
        atomic_bool busy;
        lf_snapshot *snapshot;
    } snapshots[MAX_SNAPSHOTS];
} capture_state;

/* Never freed: a signal may be on its way at any time. */
static capture_state *_Atomic shared;

/* Their addresses are the timers' tokens. */
static char tokens[LF_TIMER_OF_PERF];

/* Set on every thread that has been noticed, for its destructor. */
static pthread_key_t noticed;
static bool has_key;

static lf_event event_now(lf_event_kind kind) {
    return (lf_event){
        .kind = kind,
        .tid = (int)syscall(SYS_gettid),
        .time = lf_clock_now(),
        .cpu_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID),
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
    if (event->kind != LF_EVENT_SAMPLE || lf_ring_used(state->ring) > RING_SIZE / 2) {
        lf_tickless_rouse();
    }
    return true;
}

static const lf_snapshot *take_snapshot(capture_state *state, const void *context) {
    for (size_t i = 0; state->takes_snapshots && i < state->snapshot_count; i++) {
        if (!atomic_exchange(&state->snapshots[i].busy, true)) {
            lf_snapshot_take(state->snapshots[i].snapshot, LF_SNAPSHOT_MAX_SIZE, context);
            if (i >= state->snapshot_count / 2) {
                lf_tickless_rouse();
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

static void record_self(capture_state *state, lf_stack_capturer *reader, lf_timer_use source,
                        int overruns, const void *context) {
    lf_event event =
        event_now(source == LF_TIMER_FOR_GLIMPSES ? LF_EVENT_GLIMPSE : LF_EVENT_SAMPLE);
    event.source = source;
    event.overruns = overruns;
    event.ticked_ns = lf_thread_read_clock(lf_timer_tick_clock(event.tid));
    lf_read_often(event.tid);
    lf_bytes vectors = lf_machine_vectors(context);
    event.registers.instruction = lf_machine_registers(context, event.registers.general);
    event.registers.vectors = lf_hash_bytes(0, vectors.data, vectors.size);
    event.snapshot = take_snapshot(state, context);
    event.python = lf_py_this_thread();
    event.result =
        lf_stack_capture(reader, lf_py_now_running(event.python), LF_THREAD_SELF, &event.stack);
    char name[LF_THREAD_NAME_SIZE];
    if (event.cpu_ns < LF_NEW_THREAD_NS) {
        event.name = (lf_bytes){name, lf_py_thread_name(event.python.pthread, name)};
    }
    lf_read_often(0);
    struct rusage usage;
    event.sleeps = getrusage(RUSAGE_THREAD, &usage) ? 0 : (uint32_t)usage.ru_nvcsw;
    lf_tickless_on_sample(event.tid, event.time,
                          event.result == LF_STACK_READ ? &event.stack.step : NULL);
    if (lf_py_thread_owed_a_signal()) {
        lf_tickless_rouse(); /* see nudge.h */
    }
    event.cost_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) - event.cpu_ns;
    event.cpu_ns += event.cost_ns;
    if (!post(state, &event)) {
        release_snapshot(state, event.snapshot);
    }
}

static void sample(capture_state *state, lf_timer_use source, int overruns, const void *context) {
    if (source == LF_TIMER_FOR_CALLS && !lf_perf_is_blind_to(context)) {
        lf_tickless_on_sample((int)syscall(SYS_gettid), lf_clock_now(), NULL);
        return;
    }
    for (size_t i = 0; i < state->reader_count; i++) {
        if (!atomic_exchange(&state->readers[i].busy, true)) {
            record_self(state, state->readers[i].reader, source, overruns, context);
            state->readers[i].busy = false;
            return;
        }
    }
    state->refused++;
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    (void)signal;
    capture_state *state = shared;
    if (!state || !info) {
        return;
    }
    int saved_errno = errno;
    uintptr_t use = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)tokens;
    if (info->si_code == SI_TIMER && use < sizeof tokens) {
        sample(state, (lf_timer_use)use, info->si_overrun, context);
    } else if (lf_perf_sent(info)) {
        sample(state, LF_TIMER_OF_PERF, 0, context);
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
     * of the host's can jump out of ours, and leave a reader or the ring claimed. No SA_RESTART:
     * a timer's signal never meets a wait, and a nudge is meant to end one. */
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
    return lf_timer_new(clock, tid, &tokens[use]);
}

static void on_death(void *unused) {
    (void)unused;
    capture_state *state = shared;
    if (state && state->births != LF_BIRTHS_IGNORED) {
        lf_event event = event_now(LF_EVENT_DEATH);
        post(state, &event);
    }
}

static bool blocks_signal(void) {
    sigset_t blocked;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) || sigismember(&blocked, LF_SIGNAL);
}

/* A thread that lives for a few milliseconds is over before the sampler could give it a timer. */
void lf_capture_notice_thread(void) {
    capture_state *state = shared;
    if (!state || state->births == LF_BIRTHS_IGNORED || pthread_getspecific(noticed)) {
        return;
    }
    int saved_errno = errno;
    lf_py_thread python = lf_py_this_thread();
    if (python.state && !pthread_setspecific(noticed, &noticed)) {
        lf_event event = event_now(LF_EVENT_BIRTH);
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

static size_t readers_wanted(const lf_budget *budget) {
    /* Each takes about 160 KiB; they may have a third of the budget. */
    size_t affordable = budget->limit / (512 << 10);
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    size_t wanted = cores > 0 && cores < MAX_READERS / 2 ? (size_t)cores * 2 : MAX_READERS;
    wanted = wanted < affordable ? wanted : affordable;
    return wanted < MIN_READERS ? MIN_READERS : wanted;
}

bool lf_capture_prepare(lf_budget *budget) {
    if (shared) {
        return true;
    }
    has_key = has_key || pthread_key_create(&noticed, on_death) == 0;
    capture_state *state = has_key ? lf_alloc(budget, sizeof *state) : NULL;
    if (!state) {
        return false;
    }
    state->ring = lf_ring_new(budget, RING_SIZE);
    for (size_t wanted = readers_wanted(budget); state->ring && state->reader_count < wanted;) {
        state->readers[state->reader_count].reader = lf_stack_capturer_new(budget);
        if (!state->readers[state->reader_count].reader) {
            break;
        }
        state->reader_count++;
    }
    if (!state->reader_count) {
        lf_free(budget, state->ring);
        lf_free(budget, state);
        return false;
    }
    shared = state;
    return true;
}

bool lf_capture_prepare_snapshots(lf_budget *budget) {
    /* They may have a quarter of the budget. A page that no stack has reached costs nothing. */
    capture_state *state = shared;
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
    shared->takes_snapshots = wanted;
}

void lf_capture_forget(void) {
    lf_read_forget();
    lf_tickless_forget();
    shared = NULL;
}

void lf_capture_set_births(lf_births births) {
    shared->births = births;
}

const lf_event *lf_capture_peek(void) {
    const lf_event *event = (const lf_event *)lf_ring_peek(shared->ring).data;
    if (!event) {
        lf_ring_rewind(shared->ring, RING_SIZE / 4);
    }
    return event;
}

void lf_capture_drop(void) {
    release_snapshot(shared, lf_capture_peek()->snapshot);
    lf_ring_drop(shared->ring);
}

uint64_t lf_capture_take_refused(void) {
    return atomic_exchange(&shared->refused, 0);
}
