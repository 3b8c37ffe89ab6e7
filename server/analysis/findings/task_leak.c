/* More and more tasks wait at one place. */
#include "analysis/findings/checks.h"

#include <stdio.h>

/* Smaller groups are many, and not worth a trend. */
enum { TRACKED_FROM = 4 };

/* Thousands of tasks are counted only every ten seconds or so, and more rarely without a CPU. */
static const lf_growth_test test = {.points = 15, .rise = 20, .grain = 1, .run_rise = 200};
static const lf_persistence persistence = {.linger = 5 * LF_SECOND};

void lf_check_task_leak(lf_store *store, lf_time now) {
    for (uint32_t i = 0; i < store->groups.rows.rows.count; i++) {
        const lf_group_row *group = &lf_groups_at(&store->groups, i)->shown;
        int64_t size = lf_group_size(group);
        if (size < TRACKED_FROM) {
            continue;
        }
        lf_finding finding = lf_finding_of(LF_FINDING_TASK_LEAK, group->pid, group->id);
        const lf_trend *trend = lf_conditions_track(store, lf_key_of(&finding), now, (double)size);
        lf_growth growth = trend ? lf_trend_growth(trend, test) : (lf_growth){0};
        finding.shown.start = now - growth.duration;
        if (growth.rate <= 0 || !lf_rules_observe(store, &finding, persistence, now)) {
            continue;
        }
        finding.shown.stack = group->stack;
        finding.shown.amount = size;
        const char *noun = group->kind == LF_TASK_GREENLET ? "greenlets" : "tasks";
        lf_figure count = lf_figure_of_count((uint64_t)size);
        lf_rate_unit unit = lf_rate_unit_for(growth.rate, 1);
        lf_figure more = lf_figure_of_tenths(growth.rate * unit.seconds);
        snprintf(finding.figure, sizeof finding.figure, "%.13s %s, +%.13s/%.3s", count.text, noun,
                 more.text, unit.symbol);
        snprintf(finding.summary, sizeof finding.summary,
                 "%s %s%s wait%s, and %s more come %s: a leak, or a backlog.", count.text, noun,
                 lf_words_for_process(store, group->pid).text,
                 lf_words_for_blamed(store, group->stack).text, more.text, unit.words);
        lf_rules_report(store, &finding);
    }
}
