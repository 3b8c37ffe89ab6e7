#include "sampler/capture/status_notes.h"

#include "os/safe_read.h"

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
static const char *read_note(const lf_capture_facts *facts) {
    if (facts->wants_reads || !facts->may_signal) {
        return facts->wants_reads ? NULL : NOTE_OLD_KERNEL;
    }
    if (facts->is_sampling && !facts->has_signal) {
        return NOTE_TAKEN;
    }
    if (facts->timer_refused) {
        return NOTE_REFUSED;
    }
    return facts->signal_blocked ? NOTE_BLOCKED : NULL;
}

/* Why some thread has only a timer, though the user asked for perf; or NULL. */
static const char *perf_note(const lf_capture_facts *facts) {
    static const char *const notes[] = {
        [LF_PERF_DENIED] = NOTE_PERF_DENIED,
        [LF_PERF_MISSING] = NOTE_PERF_MISSING,
        [LF_PERF_NO_TABLE] = NOTE_PERF_SHARED,
    };
    bool is_refused = facts->perf_support == LF_PERF_WORKS && facts->perf_refused;
    return is_refused ? NOTE_PERF_REFUSED : notes[facts->perf_support];
}

void lf_notes_on_capture(const lf_capture_facts *facts, lf_sampler_report *report) {
    const char *note = read_note(facts);
    report->capture = note || facts->wants_reads ? "read" : "timer";
    if (!note && facts->wants_perf) {
        note = perf_note(facts);
        report->capture = note ? "timer" : "perf";
    }
    report->capture_note = !note && lf_read_method_in_use() == LF_READ_BY_PIPE ? NOTE_PIPE : note;
}
