#include "sampler/capture/status_notes.h"

static const char NOTE_OLD_KERNEL[] =
    "On this kernel a timer's signal can interrupt a wait, so running threads are read from "
    "outside, which is less exact. A newer kernel (5.10, or 5.16 on Arm) cures it; "
    "capture=timer accepts the risk.";
static const char NOTE_TAKEN[] =
    "The program has its own handler for SIGURG, so running threads are read from outside, which "
    "is less exact. Leave that signal at its default to cure it.";
static const char NOTE_BLOCKED[] =
    "Some threads block SIGURG, so they are read from outside, which is less exact. Unblock that "
    "signal to cure it.";
static const char NOTE_PIPE[] =
    "The kernel denies process_vm_readv, so memory is read through a pipe, which costs several "
    "times more. Allow process_vm_writev or process_vm_readv in the seccomp filter.";
static const char NOTE_REFUSED[] =
    "The kernel refused some threads a timer, so they are read from outside, which is less exact. "
    "Raise the limit on pending signals (ulimit -i), or allow timer_create.";
static const char NOTE_IN_STEP[] =
    "Much of the CPU time is [unsampled]: a thread does its work between the kernel's ticks, where "
    "a timer cannot see it. Try capture=perf.";
static const char NOTE_PERF_DENIED[] =
    "The kernel denies perf_event_open, so capture=perf falls back on timers. Set the sysctl "
    "kernel.perf_event_paranoid to 2 or less, or give the process CAP_PERFMON; and allow that call "
    "in its seccomp filter (Docker: --cap-add PERFMON; systemd: SystemCallFilter=perf_event_open).";
static const char NOTE_PERF_MISSING[] =
    "This kernel offers no perf_event_open, so capture=perf falls back on timers. It needs "
    "CONFIG_PERF_EVENTS, and a sandbox or seccomp filter that passes that call on.";
static const char NOTE_PERF_SHARED[] =
    "liveflame's thread has no descriptors of its own here, so capture=perf falls back on timers. "
    "It needs Linux 5.9, and a seccomp filter that allows close_range.";
static const char NOTE_PERF_REFUSED[] =
    "Some threads could not be given a perf event, so they have only timers. Each needs a "
    "descriptor: raise the limit on open files (ulimit -n).";

/* Why some thread is read from outside, though the user did not ask for that; or NULL. */
static const char *read_note(const lf_sampler_state *watch) {
    if (!lf_sampling_wants_timers(watch)) {
        return watch->capture == LF_CAPTURE_READ ? NULL : NOTE_OLD_KERNEL;
    }
    if (!watch->sampling) {
        return NULL;
    }
    if (!watch->timers) {
        return NOTE_TAKEN;
    }
    /* Many libraries block every signal in their workers, which matters only while those run. */
    for (size_t i = 0; i < watch->thread_table.active; i++) {
        const lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        if (thread->timer == LF_NO_TIMER && thread->row_seen) {
            return thread->refused_timer ? NOTE_REFUSED : NOTE_BLOCKED;
        }
    }
    return NULL;
}

/* Why some thread has only a timer, though the user asked for perf; or NULL. */
static const char *perf_note(const lf_sampler_state *watch) {
    if (watch->perf_support != LF_PERF_WORKS) {
        return watch->perf_support == LF_PERF_DENIED    ? NOTE_PERF_DENIED
               : watch->perf_support == LF_PERF_MISSING ? NOTE_PERF_MISSING
                                                        : NOTE_PERF_SHARED;
    }
    for (size_t i = 0; watch->sampling && i < watch->thread_table.active; i++) {
        if (lf_thread_table_at(&watch->thread_table, i)->fine.was_refused) {
            return NOTE_PERF_REFUSED;
        }
    }
    return NULL;
}

void lf_notes_on_capture(const lf_sampler_state *watch, const lf_own_cost *meter,
                         lf_sampler_report *report) {
    const char *note = read_note(watch);
    report->capture = "read";
    if (!note && watch->capture == LF_CAPTURE_PERF) {
        note = perf_note(watch);
        report->capture = note ? "timer" : "perf";
    } else if (!note && lf_sampling_wants_timers(watch)) {
        note = lf_own_cost_misses_much(meter) ? NOTE_IN_STEP : NULL;
        report->capture = "timer";
    }
    report->capture_note = !note && lf_read_method_in_use() == LF_READ_BY_PIPE ? NOTE_PIPE : note;
}
