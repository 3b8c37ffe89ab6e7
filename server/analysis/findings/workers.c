/* A worker has died, or sends no samples. The process table knows of these, and no batch does. */
#include "analysis/findings/checks.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

/* The table takes some seconds to call a process silent, and these come on top. */
#define SILENT_AFTER (5 * LF_SECOND)

static const lf_persistence persistence = {.linger = 3 * LF_SECOND};

/* Findings that no batch has brought need a round of their own, for the streams to see them. */
static void end_round(lf_store *store) {
    lf_findings_end_round(&store->findings, &(uint32_t){0});
}

void lf_rules_examine_processes(lf_store *store, const lf_process_row *rows, uint32_t count,
                                lf_time now) {
    now -= now % LF_SECOND;
    for (uint32_t i = 0; i < count; i++) {
        const lf_process_row *row = &rows[i];
        if (!row->alive || !row->silent || now - row->silent_since < SILENT_AFTER) {
            continue;
        }
        lf_finding finding = lf_finding_of(LF_FINDING_SILENT_WORKER, row->pid, 0);
        finding.shown.start = row->silent_since;
        lf_rules_observe(store, &finding, persistence, now);
        snprintf(finding.figure, sizeof finding.figure, "%s of CPU",
                 lf_figure_of_time(row->cpu).text);
        snprintf(finding.summary, sizeof finding.summary,
                 "Process %" PRIu32 " lives, but has sent no samples for %s: it is stopped, or %s.",
                 row->pid, lf_figure_of_time(finding.shown.duration).text,
                 row->is_linked ? "it cannot run at all" : "it hung before its sampler started");
        lf_rules_report(store, &finding);
        end_round(store);
    }
}

static lf_figure signal_name(int number) {
    static const char *const names[] = {
        [SIGILL] = "SIGILL",   [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",
        [SIGFPE] = "SIGFPE",   [SIGKILL] = "SIGKILL", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS",
    };
    lf_figure name = {""};
    if ((size_t)number < sizeof names / sizeof *names && names[number]) {
        snprintf(name.text, sizeof name.text, "%s", names[number]);
    } else if (number) {
        snprintf(name.text, sizeof name.text, "signal %d", number);
    }
    return name;
}

/* As much as fits whole. */
static void add(char summary[LF_SUMMARY_SIZE], const char *first, const char *second,
                const char *third) {
    size_t size = strlen(summary);
    if (size + strlen(first) + strlen(second) + strlen(third) + strlen(".") < LF_SUMMARY_SIZE) {
        stpcpy(stpcpy(stpcpy(summary + size, first), second), third);
    }
}

/* Returns the heaviest stack. Stacks that are blamed on one line count as one. */
static uint32_t word_heap(lf_store *store, const lf_death *death, char summary[LF_SUMMARY_SIZE]) {
    uint32_t stacks[LF_HELD_STACKS];
    uint64_t lines[LF_HELD_STACKS];
    lf_weight bytes[LF_HELD_STACKS] = {0};
    for (int i = 0; i < LF_HELD_STACKS; i++) {
        const lf_held_stack *held = &death->stacks[i];
        stacks[i] = held->bytes > 0 ? lf_held_stack_intern(held, &store->stacks) : LF_NONE;
        lines[i] = lf_hash_blamed(store, stacks[i]);
        int first = 0;
        while (lines[first] != lines[i]) {
            first++;
        }
        lf_add_saturating(&bytes[first], lines[i] ? held->bytes : 0);
    }
    const char *joint = " It held ";
    for (int i = 0; i < LF_HELD_STACKS; i++) {
        if (bytes[i] > 0 && bytes[i] >= death->heap / 10) {
            add(summary, joint, lf_figure_of_bytes(bytes[i]).text,
                lf_words_for_blamed(store, stacks[i]).text);
            joint = ", and ";
        }
    }
    add(summary, *joint == ',' ? "." : "", "", "");
    return stacks[0];
}

void lf_rules_report_death(lf_store *store, const lf_death *death) {
    const lf_process_row *row = &death->process;
    lf_finding finding = lf_finding_of(LF_FINDING_WORKER_DIED, row->pid, 0);
    finding.shown.start = row->ended ? row->ended : store->watermark;
    finding.shown.amount = (int64_t)(row->rss % LF_FOREVER);
    lf_bytes operation = {row->operation, strnlen(row->operation, sizeof row->operation)};
    finding.operation = lf_rules_string(store, operation);
    lf_figure signal = signal_name(row->signal);
    finding.detail = lf_rules_string(store, lf_bytes_of(signal.text));

    lf_figure size = lf_figure_of_bytes(finding.shown.amount);
    const char *cause = row->out_of_memory ? "Out of memory" : row->signal ? signal.text : "Killed";
    snprintf(finding.figure, sizeof finding.figure, "%.20s%s%.20s", cause, row->rss ? " at " : "",
             row->rss ? size.text : "");
    char *summary = finding.summary;
    snprintf(summary, LF_SUMMARY_SIZE, "Process %" PRIu32 " %s%s", row->pid,
             row->out_of_memory       ? "ran out of memory, and the kernel killed it"
             : row->signal == SIGKILL ? "was killed by "
             : row->signal            ? "crashed with "
                                      : "was killed or crashed",
             row->out_of_memory ? "" : signal.text);
    if (operation.size) {
        lf_operation_words name = lf_words_for_operation(operation);
        add(summary, " in operation \"", name.text, "\"");
    }
    if (row->rss) {
        add(summary, ", with ", size.text, " resident");
    }
    if (row->rss && row->memory_limit) {
        add(summary, " under a limit of ",
            lf_figure_of_bytes((int64_t)(row->memory_limit & INT64_MAX)).text, "");
    }
    add(summary, ".", "", "");
    finding.shown.stack = word_heap(store, death, summary);
    lf_rules_report(store, &finding);
    end_round(store);
}
