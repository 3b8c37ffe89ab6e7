/* What the files of this folder share. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_THREADS_STATE_H
#define LF_SAMPLER_THREADS_STATE_H

#include "base/table.h"
#include "python/gil.h"
#include "sampler/capture/wake_main_thread.h"
#include "sampler/threads/thread_table.h"
#include "sampler/threads/threads.h"

enum { LF_MAX_POOLS = 16, LF_POOL_NAME_SIZE = 24 };

/* A library's thread pool: the threads of one name among those that never run Python. */
typedef struct {
    char name[LF_POOL_NAME_SIZE];
    lf_time used;                 /* and not yet booked */
    lf_time used_earlier;         /* also unbooked, but too early to have a caller */
    lf_record_activity last_call; /* that its time went to */
} lf_pool;

/* Each struct within is the state of the file that it is named for. */
struct lf_threads {
    lf_shared_state shared;
    const lf_observers *observers;
    bool has_timers;
    bool has_coarse_clocks; /* a thread can run without moving its CPU clock */
    lf_perf_use perf_use;
    lf_perf_support perf_support;
    lf_timer_settings timer_settings;
    lf_ledger ledger;
    lf_poll_policy policy;
    lf_totals totals;
    lf_main_waker main_waker;
    lf_sampled_thread *exited; /* off the table, but the store has still to hear of it */

    struct {
        lf_time drained; /* every sample from before then has been taken in */
        int pid;
    } events;

    struct {
        unsigned stretch;
        size_t reads;     /* of stacks, in this poll */
        int64_t ended_ns; /* our clock after the last poll; 0 if we have done more since */
    } poll;

    struct {
        lf_time due;            /* the last poll at a random moment */
        bool is_punctual;       /* that poll woke on time */
        bool has_preempted;     /* it took a thread off its CPU on time, even if it woke late */
        int64_t punctual_polls; /* those that did either lately, in 256ths */
        bool sees_preemption;   /* the kernel says when a thread has lost its CPU */
    } cpu_time;

    struct {
        lf_time checked;
        lf_time still_until; /* no idle thread had run Python by then */
        lf_time round_ended;
        size_t left;            /* of this round's threads */
        uint64_t round_version; /* the GIL's, as this round began */
        uint64_t clean_version; /* as the last whole round began */
        lf_py_gil_version gil;  /* at the last check */
    } idle;

    struct {
        uint64_t walk, version;
        bool has_subinterpreters, is_due;
        lf_time not_before, all_listed;
    } discovery;

    struct {
        size_t next_name; /* the thread whose name is read next, though it has not run */
        lf_time names_due;
    } positions;

    struct {
        int64_t young_deficit_ns; /* of the young threads that have ended, together */
        int64_t host_ns;          /* the process's clock less ours, at the last balance */
        lf_time balance_due;
    } settlement;

    struct {
        lf_table members;
        lf_pool named[LF_MAX_POOLS];
        int64_t process_ns;          /* the process's clock, when a pool last used any time */
        int64_t owed_ns;             /* what new members have used */
        lf_time counted, not_before; /* the last count of the kernel's threads; the next list */
        lf_time polled;
        lf_time read, idle_at; /* the last read of their clocks; the last to find them idle */
        int caller;            /* the thread that their time last went to; or 0 */
    } pools;

    lf_thread_table table;
};

static inline lf_sampled_thread *lf_thread_at(const lf_threads *self, size_t index) {
    return lf_thread_table_at(&self->table, index);
}

/* Whether the sample's weight goes to its stack with native frames. Otherwise it has those only as
 * evidence, or for a dump. */
static inline bool lf_weighs_mixed(const lf_threads *self, const lf_thread_sample *sample) {
    return sample->is_mixed && lf_native_is_on(self->observers->native);
}

/* --- threads.c: adding and removing threads, and the steps of a poll --- */

/* The thread's clock read `cpu_ns` at `now`. It has no timer yet. NULL, and a loss, without memory.
 */
lf_sampled_thread *lf_threads_add(lf_threads *self, int tid, lf_py_thread python, lf_time now,
                                  int64_t cpu_ns);

/* Gives it a timer, if it should have one. */
void lf_threads_arm(lf_threads *self, lf_sampled_thread *thread);

/* Takes it off the table, and frees it, now or at the end of the batch. */
void lf_threads_remove(lf_threads *self, lf_sampled_thread *thread);

bool lf_threads_want_native(const lf_threads *self, const lf_sampled_thread *thread);

/* Takes in the threads' samples, and polls them. With `all`, every idle thread's clock is read. */
void lf_threads_refresh(lf_threads *self, bool all);

/* Ends the thread's rest, and closes its span if it has one. After a refresh of all. */
void lf_threads_close_span(lf_threads *self, lf_sampled_thread *thread);

/* See wake_main_thread.h. */
void lf_threads_check_main_thread(lf_threads *self);

/* --- discovery.c: the threads that did not report their own birth --- */

/* Walks the interpreters' lists if they may have changed. Unless it is `urgent`, not so often that
 * the walks would cost more than a thousandth of a core. */
void lf_discover_threads(lf_threads *self, bool urgent);

/* Reads the stack of the state that the thread runs now: its own, or one of a subinterpreter that
 * is lent to it. */
lf_stack_result lf_read_thread_stack(const lf_threads *self, const lf_sampled_thread *thread,
                                     lf_thread_motion motion, lf_stack *stack);

/* Adds or removes the threads that have no Python state, which only the kernel lists. */
void lf_discover_native_threads(lf_threads *self, bool urgent);
void lf_forget_native_threads(lf_threads *self);

/* --- events.c: the births, deaths and samples that threads leave in the ring --- */

void lf_events_drain(lf_threads *self);

/* --- poll.c: reading threads from outside --- */

/* Sets `has_exited` if the thread is gone. False if it has not run since it was found asleep. */
bool lf_poll_thread(lf_threads *self, lf_sampled_thread *thread, lf_poll_kind kind);

void lf_poll_active(lf_threads *self, lf_poll_kind kind);

/* Whether a thread that was found asleep may have run since. `cpu_ns` has just been read. */
bool lf_poll_has_run(lf_threads *self, lf_sampled_thread *thread, int64_t cpu_ns);

/* As `read_sleeper` in shared_state.h. */
bool lf_poll_read_sleeper(lf_threads *self, lf_sampled_thread *thread, lf_thread_sample *sample);

/* After a refresh: gets the present stack of each running thread, within a few kernel ticks. */
void lf_poll_running(lf_threads *self);

/* --- cpu_time.c: which samples a thread's CPU time goes to --- */

void lf_cpu_time_on_sample(lf_threads *self, lf_sampled_thread *thread, const lf_event *event,
                           const lf_thread_sample *sample, lf_record_activity activity);

/* Before a poll at a random moment. */
void lf_cpu_time_on_wake_up(lf_threads *self, lf_poll_time time);

/* In such a poll, for a thread that waits for a CPU: whether the poll has taken that from it. */
lf_preemption lf_cpu_time_find_preemption(lf_threads *self, const lf_sampled_thread *thread);

/* A poll has found that the thread has run. `off_cpu` is NULL if it is on a CPU. */
void lf_cpu_time_on_poll(lf_threads *self, lf_sampled_thread *thread, lf_poll_kind kind,
                         const lf_thread_sample *off_cpu, lf_record_activity activity);

/* Whether polls stand in for its own samples; and whether they are wanted at the full rate. */
bool lf_cpu_time_uses_polls(const lf_threads *self, const lf_sampled_thread *thread);
bool lf_cpu_time_needs_polls(const lf_sampled_thread *thread, lf_time now);

/* Reads a thread that is on a CPU, and updates its position. */
lf_record_activity lf_cpu_time_read_running(lf_threads *self, lf_sampled_thread *thread,
                                            lf_thread_sample *sample);

/* --- idle.c: the threads that are not polled every time --- */

void lf_idle_activate(lf_threads *self, lf_sampled_thread *thread);

/* After the thread was polled: makes it idle, if it has slept for long or the active are many. */
void lf_idle_consider(lf_threads *self, lf_sampled_thread *thread);

/* Checks as many idle threads as the time since the last call affords, or all. */
void lf_idle_check(lf_threads *self, bool all);

/* The GIL's version, if no idle thread can have run Python while that stays as it is; or 0. */
uint64_t lf_idle_version(const lf_threads *self);

/* --- positions.c: the threads' names, and their rows in the list of threads --- */

/* Introduces the thread to the store, unless it knows it. `name` may be empty. */
void lf_positions_introduce(lf_threads *self, lf_sampled_thread *thread, lf_bytes name);

/* Records where the thread was seen, and tells the observers. Returns the activity to weigh. */
lf_record_activity lf_positions_update(lf_threads *self, lf_sampled_thread *thread,
                                       const lf_thread_sample *sample);

/* Writes the row that a dump is waiting for. */
void lf_positions_dump(lf_threads *self, lf_sampled_thread *thread, const lf_thread_sample *sample);

/* At the end of a batch: writes the rows and names that have changed. */
void lf_positions_write(lf_threads *self, bool is_asked);

/* --- pools.c: the threads of libraries, which are not in the table --- */

void lf_pools_start(lf_threads *self);

/* After a poll of the table's threads: books the CPU time that the pools' threads have used. */
void lf_pools_poll(lf_threads *self, bool ends_batch);

/* --- settlement.c: closing the threads' accounts --- */

/* The CPU time of our own threads. */
int64_t lf_settlement_own_ns(const lf_threads *self);

void lf_settlement_open(lf_sampled_thread *thread, lf_time now, int64_t cpu_ns);

/* Keeps the stack of the thread's latest CPU sample, and gives the activity of the one kept. */
void lf_settlement_keep_sample(lf_threads *self, lf_sampled_thread *thread, const lf_stack *stack,
                               lf_time time);
lf_record_activity lf_settlement_last_sample(lf_threads *self, lf_sampled_thread *thread,
                                             lf_time now);

/* As the thread ends or sampling stops: gives what it has run since its last sample to that sample.
 */
void lf_settlement_book_tail(lf_threads *self, lf_sampled_thread *thread);

/* The process's clock; or -1 if that is not worth reading for this batch. */
int64_t lf_settlement_process_ns(const lf_threads *self);

/* Whether the program has used no CPU time worth booking since the last batch, on any thread. */
bool lf_settlement_is_still(const lf_threads *self);

/* Gives out the unpaid time, and balances the accounts with the process's clock. That must have
 * been read before the threads' clocks, or what they used in between would seem unexplained. */
void lf_settlement_close(lf_threads *self, int64_t process_ns, bool is_last);

#endif
