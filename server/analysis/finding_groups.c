#include "analysis/finding_groups.h"

#include "base/sort.h"

#define RECENT (60 * LF_SECOND)
#define RECENT_DEATH (3600 * LF_SECOND)

/* Of each kind, so many lead; or else a flood of one would fill the few lines that are shown. */
enum { OF_ONE_KIND = 2 };

enum { HANGS, DIED, GOES_ON, WARNS, IS_RECENT, IS_OVER, WARNED };

static uint8_t urgency_of(const lf_finding_row *finding, lf_time now) {
    const lf_finding_info *info = lf_finding_info_of(finding->kind);
    if (info->is_warning) {
        return finding->ongoing ? WARNS : WARNED;
    }
    if (finding->ongoing) {
        return info->hang_rank ? HANGS : GOES_ON;
    }
    lf_time age = now - finding->start - finding->duration;
    if (info == &lf_finding_table[LF_FINDING_WORKER_DIED] && age < RECENT_DEATH) {
        return DIED;
    }
    return age < RECENT ? IS_RECENT : IS_OVER;
}

/* The sign of the first that is not 0. */
static int first_lead(const int64_t *leads, size_t count) {
    while (count > 1 && !*leads) {
        leads++;
        count--;
    }
    return (*leads > 0) - (*leads < 0);
}

/* Among equals the longest leads: a hang makes others wait. Then the newest. */
static int by_gravity(const void *left, const void *right) {
    const lf_finding_group *first = left;
    const lf_finding_group *second = right;
    const lf_finding_row *a = first->lead;
    const lf_finding_row *b = second->lead;
    int64_t a_hang = a->ongoing ? lf_finding_info_of(a->kind)->hang_rank : 0;
    int64_t b_hang = b->ongoing ? lf_finding_info_of(b->kind)->hang_rank : 0;
    const int64_t leads[] = {first->urgency - second->urgency,
                             first->is_surplus - second->is_surplus,
                             b_hang - a_hang,
                             b->duration - a->duration,
                             b->start - a->start,
                             a - b};
    return first_lead(leads, sizeof leads / sizeof *leads);
}

static int by_likeness(const lf_finding_row *a, const lf_finding_row *b) {
    const int64_t leads[] = {(a->group > b->group) - (a->group < b->group),
                             a->ongoing - b->ongoing};
    return first_lead(leads, sizeof leads / sizeof *leads);
}

static int by_likeness_then_gravity(const void *left, const void *right) {
    int order = by_likeness(((const lf_finding_group *)left)->lead,
                            ((const lf_finding_group *)right)->lead);
    return order ? order : by_gravity(left, right);
}

void lf_group_findings(lf_array *groups, bool merges, lf_time now) {
    lf_finding_group *rows = groups->items;
    for (uint32_t i = 0; i < groups->count; i++) {
        rows[i].urgency = urgency_of(rows[i].lead, now);
    }
    lf_sort(rows, groups->count, sizeof *rows, by_likeness_then_gravity);
    uint32_t count = 0;
    for (uint32_t i = 0; i < groups->count; i++) {
        if (!merges || !count || by_likeness(rows[count - 1].lead, rows[i].lead)) {
            rows[count++] = rows[i];
        }
        rows[count - 1].count++;
    }
    groups->count = count;
    lf_sort(rows, count, sizeof *rows, by_gravity);
    uint32_t of_kind[LF_FINDING_KINDS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        for (lf_finding_kind kind = 0; kind < LF_FINDING_KINDS; kind++) {
            if (!strcmp(rows[i].lead->kind, lf_finding_kind_name(kind))) {
                rows[i].is_surplus = of_kind[kind]++ >= OF_ONE_KIND;
            }
        }
    }
    lf_sort(rows, count, sizeof *rows, by_gravity);
}
