/* A process has too little CPU, or loses its time to the GIL or the garbage collector. */
#include "analysis/findings/checks.h"

#include <math.h>
#include <stdio.h>

#define WINDOW (2 * LF_SECOND)

/* In seconds a second. */
#define THROTTLED_FROM 0.05
#define CPU_WAIT_FROM 0.25
#define NEARLY_A_CORE 0.8
#define CPU_WAIT_FROM_WITH_A_CORE 2.0
#define GC_FROM 0.1
#define HOG_WAITERS_FROM 0.3
#define CROWD_WAITERS_FROM 6.0

/* CPython's default: for how long a thread waits before it asks for the GIL. */
#define SWITCH_INTERVAL (5 * LF_MILLISECOND)

/* Of the time that its threads could have run. */
#define STARVED_SHARE_FROM 0.4

/* A process that gets little CPU sends its batches late. One that is later still is silent. */
enum { MOST_SECONDS_LATE = 10 };

/* A start-up or a burst of work is over by then. */
static const lf_persistence persistence = {8 * LF_SECOND, 3 * LF_SECOND, 5 * LF_SECOND};

typedef struct {
    lf_store *store;
    uint32_t pid;
    lf_time now;
    lf_time until; /* the end of the window: the last second that the process has reported on */
    lf_load load;
} process_check;

static lf_figure percent(double share) {
    return lf_figure_of_share(share < 1 ? (lf_weight)(share * 1000) : 1000, 1000);
}

static lf_hot_spot hot_spot(const process_check *self, lf_mode mode, bool in_gc) {
    return lf_recent_hot_spot(self->store, (lf_recent_query){self->pid, mode, self->until - WINDOW,
                                                             self->until, .in_gc = in_gc});
}

static void check_throttled(const process_check *self) {
    lf_finding finding = lf_finding_of(LF_FINDING_THROTTLED, self->pid, 0);
    if (self->load.throttled >= THROTTLED_FROM &&
        lf_rules_observe(self->store, &finding, persistence, self->now)) {
        lf_figure share = percent(self->load.throttled);
        snprintf(finding.figure, sizeof finding.figure, "%s of the time", share.text);
        snprintf(finding.summary, sizeof finding.summary,
                 "The container has used up its CPU quota, and is held back for %s of the time.",
                 share.text);
        lf_rules_report(self->store, &finding);
    }
}

static void check_starved(const process_check *self) {
    lf_finding finding = lf_finding_of(LF_FINDING_CPU_STARVED, self->pid, 0);
    double share = lf_load_starved_share(self->load);
    bool quota_explains_it = self->load.throttled >= share / 2;
    /* Threads that take turns at the GIL queue behind each other, though other cores are idle. */
    bool has_a_core = self->load.runnable - self->load.cpu_wait >= NEARLY_A_CORE;
    double least = has_a_core ? CPU_WAIT_FROM_WITH_A_CORE : CPU_WAIT_FROM;
    if (self->load.cpu_wait >= least && share >= STARVED_SHARE_FROM && !quota_explains_it &&
        lf_rules_observe(self->store, &finding, persistence, self->now)) {
        snprintf(finding.figure, sizeof finding.figure, "waits %s of the time",
                 percent(share).text);
        snprintf(finding.summary, sizeof finding.summary,
                 "Threads%s wait for a CPU for %s of the time that they could run. There is more "
                 "work than the machine has cores for, which is no fault of any one line.",
                 lf_words_for_process(self->store, self->pid).text, percent(share).text);
        lf_rules_report(self->store, &finding);
    }
}

/* The GIL's waiters also wait while its holder has no CPU, or the thread that is to take it next.
 * That is the machine's doing, so only the share of the time in which the GIL was used counts. */
static double waiters_given_a_cpu(lf_load load, lf_time held) {
    double used = fmax((double)held / WINDOW - load.holder_cpu_wait, 0);
    return used > 0 ? load.gil_wait * fmax(used / (used + load.cpu_wait), fmin(used, 1)) : 0;
}

/* As a call begins to compute, two of a threaded server's own threads wait for their turn: the one
 * that has handed it over, and the one that is closing the call before. They delay no other call.
 */
static double waiters_of_the_server(const process_check *self) {
    return 2 * lf_recent_computing_in_calls(self->store, self->pid, self->until - WINDOW,
                                            self->until, SWITCH_INTERVAL);
}

/* A few busy threads always wait for each other. It takes one function that hogs the GIL, or a
 * crowd. */
static void check_gil(const process_check *self) {
    if (self->load.gil_wait < HOG_WAITERS_FROM || lf_rules_know_hang(self->store, self->pid)) {
        return;
    }
    lf_hot_spot holder = hot_spot(self, LF_MODE_GIL, false);
    bool is_hog = holder.in_function > holder.total / 2;
    lf_finding finding = lf_finding_of(LF_FINDING_GIL_CONTENTION, self->pid, 0);
    if (waiters_given_a_cpu(self->load, holder.total) - waiters_of_the_server(self) <
            (is_hog ? HOG_WAITERS_FROM : CROWD_WAITERS_FROM) ||
        !lf_rules_observe(self->store, &finding, persistence, self->now)) {
        return;
    }
    finding.shown.stack = holder.place.stack;
    lf_figure count = lf_figure_of_tenths(self->load.gil_wait);
    char where[sizeof(lf_frame_words) + 80] = "";
    if (holder.in_function) {
        snprintf(where, sizeof where, " For %s of the time that it is held, that is%s.",
                 lf_figure_of_share(holder.in_function, holder.total).text,
                 lf_words_for_blamed(self->store, holder.place.stack).text);
    }
    snprintf(finding.figure, sizeof finding.figure, "%s threads wait", count.text);
    snprintf(finding.summary, sizeof finding.summary, "On average %s threads%s wait for the GIL.%s",
             count.text, lf_words_for_process(self->store, self->pid).text, where);
    lf_rules_report(self->store, &finding);
}

static void check_gc(const process_check *self) {
    lf_finding finding = lf_finding_of(LF_FINDING_HEAVY_GC, self->pid, 0);
    /* A collection's elapsed time has its wait for a CPU too. */
    lf_load load = self->load;
    double share = fmax(load.gc - load.cpu_wait, load.gc * (1 - lf_load_starved_share(load)));
    if (share < GC_FROM) {
        return;
    }
    /* Imports make many objects, once. */
    uint32_t stack = hot_spot(self, LF_MODE_WALL, true).place.stack;
    if (lf_context_in(self->store, stack, LF_CONTEXT_IMPORT) != LF_NONE ||
        !lf_rules_observe(self->store, &finding, persistence, self->now)) {
        return;
    }
    finding.shown.stack = stack;
    lf_frame_words line = lf_words_for_blamed(self->store, stack);
    snprintf(finding.figure, sizeof finding.figure, "%s of the time", percent(share).text);
    snprintf(
        finding.summary, sizeof finding.summary,
        "The garbage collector takes %s of the time%s%s%s. It runs often, or over many objects.",
        percent(share).text, lf_words_for_process(self->store, self->pid).text,
        *line.text ? ", set off most often" : "", line.text);
    lf_rules_report(self->store, &finding);
}

void lf_check_load(lf_store *store, lf_time now) {
    lf_load *loads[MOST_SECONDS_LATE + 1] = {0}; /* by how late the window is; read on first use */
    for (uint32_t i = 0; i < store->processes.rows.count; i++) {
        const lf_process *process = lf_table_at(&store->processes, i);
        lf_time late = lf_time_max(now / LF_SECOND - process->watermark / LF_SECOND, 0);
        late = late > MOST_SECONDS_LATE ? 0 : late;
        lf_time until = now - late * LF_SECOND;
        if (loads[late] || (loads[late] = lf_recent_loads(store, until - WINDOW, until))) {
            process_check check = {store, process->pid, now, until, loads[late][i]};
            check_throttled(&check);
            check_starved(&check);
            check_gil(&check);
            check_gc(&check);
        }
    }
    for (size_t late = 0; late <= MOST_SECONDS_LATE; late++) {
        lf_free(store->budget, loads[late]);
    }
}
