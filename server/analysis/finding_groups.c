#include "analysis/finding_groups.h"

#include "base/sort.h"

#define RECENT (60 * LF_SECOND)
#define RECENT_DEATH (3600 * LF_SECOND)

/* A shorter finding is over before it is read, so it does not reorder the list. */
#define URGENT LF_SECOND

enum { HANGS, DIED, GOES_ON, OTHER };

/* 0 unless it is a hang that goes on. A deadlock that is certain outranks one that is likely. */
static unsigned hang_rank_of(const lf_finding_row *finding) {
    unsigned rank = finding->ongoing ? lf_finding_info_of(finding->kind)->hang_rank : 0;
    return rank + (rank && finding->certain);
}

/* `age` is the time since the group's latest finding ended. */
static void classify(lf_finding_group *group, lf_time age) {
    const lf_finding_row *lead = group->lead;
    const lf_finding_info *info = lf_finding_info_of(lead->kind);
    /* A death is over at once, but it is not mended. */
    bool is_death = info == &lf_finding_table[LF_FINDING_WORKER_DIED];
    bool goes_on = lead->ongoing && lead->duration >= URGENT;
    group->is_past = !lead->ongoing && !is_death && age >= RECENT;
    group->is_warning = info->is_warning;
    group->urgency = hang_rank_of(lead)               ? HANGS
                     : is_death && age < RECENT_DEATH ? DIED
                     : goes_on                        ? GOES_ON
                                                      : OTHER;
}

/* What goes on is weighed by its longest, since that may make the others wait. */
static lf_time weight_of(const lf_finding_group *group) {
    return group->lead->ongoing ? group->lead->duration : group->total;
}

static int by_newness(const lf_finding_row *a, const lf_finding_row *b) {
    return a->start != b->start ? LF_COMPARE(b->start, a->start) : LF_COMPARE(a, b);
}

static int by_gravity(const void *left, const void *right) {
    const lf_finding_group *first = left;
    const lf_finding_group *second = right;
    int order = LF_COMPARE(first->is_past, second->is_past);
    order = order ? order : LF_COMPARE(first->is_surplus, second->is_surplus);
    order = order ? order : LF_COMPARE(first->is_warning, second->is_warning);
    order = order ? order : LF_COMPARE(first->urgency, second->urgency);
    order = order ? order : LF_COMPARE(hang_rank_of(second->lead), hang_rank_of(first->lead));
    order = order ? order : LF_COMPARE(weight_of(second), weight_of(first));
    return order ? order : by_newness(first->lead, second->lead);
}

static int by_likeness(const lf_finding_row *a, const lf_finding_row *b) {
    return a->group != b->group ? LF_COMPARE(a->group, b->group) : a->ongoing - b->ongoing;
}

static int by_likeness_then_length(const void *left, const void *right) {
    const lf_finding_row *a = ((const lf_finding_group *)left)->lead;
    const lf_finding_row *b = ((const lf_finding_group *)right)->lead;
    int order = by_likeness(a, b);
    order = order ? order : LF_COMPARE(b->duration, a->duration);
    return order ? order : by_newness(a, b);
}

/* One of each kind leads; or else a flood of one would fill the few lines that are shown, and hide
 * the warning that explains it. No hang gives way. */
static void mark_surplus(lf_finding_group *rows, uint32_t count) {
    bool is_seen[2][LF_FINDING_KINDS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        lf_finding_group *row = &rows[i];
        for (lf_finding_kind kind = 0; kind < LF_FINDING_KINDS; kind++) {
            if (!strcmp(row->lead->kind, lf_finding_kind_name(kind))) {
                row->is_surplus = is_seen[row->is_past][kind] && row->urgency != HANGS;
                is_seen[row->is_past][kind] = true;
            }
        }
    }
}

void lf_group_findings(lf_array *groups, bool merges, lf_time now) {
    lf_finding_group *rows = groups->items;
    lf_sort(rows, groups->count, sizeof *rows, by_likeness_then_length);
    uint32_t count = 0;
    lf_time latest_end = 0;
    for (uint32_t i = 0; i < groups->count; i++) {
        const lf_finding_row *finding = rows[i].lead;
        lf_time end = finding->start + finding->duration;
        if (!merges || !count || by_likeness(rows[count - 1].lead, finding)) {
            rows[count++] = (lf_finding_group){.lead = finding};
            latest_end = end;
        }
        lf_finding_group *group = &rows[count - 1];
        group->count++;
        group->total += finding->duration;
        latest_end = end > latest_end ? end : latest_end;
        classify(group, now - latest_end);
    }
    groups->count = count;
    lf_sort(rows, count, sizeof *rows, by_gravity);
    mark_surplus(rows, count);
    lf_sort(rows, count, sizeof *rows, by_gravity);
}
