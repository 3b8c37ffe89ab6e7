#include "store/query/time_summary.h"

enum { MAX_ROWS = 64 };

/* In place of an activity: all of them. */
#define ANY LF_ACTIVITY_KINDS

typedef struct {
    uint32_t stack;
    lf_time times[LF_ACTIVITY_KINDS];
} summary_entry;

lf_array lf_time_summary_of(lf_budget *budget) {
    return lf_array_of(budget, sizeof(summary_entry));
}

static summary_entry *entry_at(const lf_array *summary, uint32_t index) {
    return lf_array_at(summary, index);
}

static lf_time time_of(const summary_entry *self, lf_activity_kind activity) {
    return activity != ANY ? self->times[activity]
                           : self->times[LF_COMPUTING] + self->times[LF_WAITING] +
                                 self->times[LF_WAITING_FOR_GIL];
}

static lf_activity_kind main_activity(const summary_entry *self) {
    lf_activity_kind most = 0;
    for (lf_activity_kind activity = 1; activity < LF_ACTIVITY_KINDS; activity++) {
        most = self->times[activity] > self->times[most] ? activity : most;
    }
    return most;
}

static void absorb(summary_entry *into, const summary_entry *other) {
    for (lf_activity_kind activity = 0; activity < LF_ACTIVITY_KINDS; activity++) {
        into->times[activity] += other->times[activity];
    }
}

static uint32_t functions_of(const lf_stacks *stacks, const summary_entry *self) {
    return lf_stacks_shown(stacks, self->stack, false);
}

/* Grows with the outer functions that the two share, since a parent's id is below its child's.
 * Between equals, the same activity is nearer. */
static uint64_t nearness(const lf_stacks *stacks, const summary_entry *from,
                         const summary_entry *to) {
    uint32_t a = functions_of(stacks, from);
    uint32_t b = functions_of(stacks, to);
    while (a != b && a != LF_NONE && b != LF_NONE) {
        uint32_t *later = a > b ? &a : &b;
        *later = lf_stacks_node(stacks, *later)->parent;
    }
    return (a == b ? (uint64_t)a + 1 : 0) * 2 + (main_activity(from) == main_activity(to));
}

/* The lightest entry gives its place to `added`, and its time to the one nearest to it. So a
 * branch keeps its weight, over however many stacks that is spread. */
static void displace(lf_array *summary, const lf_stacks *stacks, summary_entry added) {
    summary_entry *lightest = entry_at(summary, 0);
    for (uint32_t i = 1; i < summary->count; i++) {
        summary_entry *each = entry_at(summary, i);
        lightest = time_of(each, ANY) < time_of(lightest, ANY) ? each : lightest;
    }
    summary_entry gone = *lightest;
    *lightest = added;
    summary_entry *nearest = lightest;
    uint64_t best = 0;
    for (uint32_t i = 0; i < summary->count; i++) {
        uint64_t near = nearness(stacks, &gone, entry_at(summary, i));
        if (near > best) {
            best = near;
            nearest = entry_at(summary, i);
        }
    }
    absorb(nearest, &gone);
}

bool lf_time_summary_add(lf_array *summary, const lf_stacks *stacks, lf_activity_at place,
                         lf_time time) {
    summary_entry added = {.stack = place.stack};
    added.times[place.activity] = time;
    for (uint32_t i = 0; i < summary->count; i++) {
        if (entry_at(summary, i)->stack == place.stack) {
            absorb(entry_at(summary, i), &added);
            return true;
        }
    }
    if (summary->count < MAX_ROWS && lf_array_append(summary, &added, 1)) {
        return true;
    }
    if (summary->count) {
        displace(summary, stacks, added);
    }
    return summary->count > 0;
}

#define EACH_CALLER(at, stacks, entry)                                                             \
    for (uint32_t(at) = functions_of(stacks, entry); (at) != LF_NONE;                              \
         (at) = lf_stacks_node(stacks, at)->parent)

/* Leaves in each function's node the time at or below it, and in `next` its heaviest callee.
 * Returns the heaviest root. */
static uint32_t weigh_branches(const lf_array *summary, lf_stacks *stacks,
                               lf_activity_kind activity) {
    for (uint32_t i = 0; i < summary->count; i++) {
        EACH_CALLER(at, stacks, entry_at(summary, i)) {
            lf_stacks_node(stacks, at)->weight = 0;
            lf_stacks_node(stacks, at)->next = LF_NONE;
        }
    }
    uint32_t root = LF_NONE;
    for (uint32_t i = 0; i < summary->count; i++) {
        EACH_CALLER(at, stacks, entry_at(summary, i)) {
            lf_node *node = lf_stacks_node(stacks, at);
            node->weight += time_of(entry_at(summary, i), activity);
            uint32_t *lead =
                node->parent == LF_NONE ? &root : &lf_stacks_node(stacks, node->parent)->next;
            if (*lead == LF_NONE || node->weight > lf_stacks_node(stacks, *lead)->weight) {
                *lead = at;
            }
        }
    }
    return root;
}

/* Goes down until a function's own time is no less than its heaviest callee's. */
static const summary_entry *follow(const lf_array *summary, lf_stacks *stacks,
                                   lf_activity_kind activity) {
    for (uint32_t at = weigh_branches(summary, stacks, activity);;) {
        const summary_entry *line = NULL;
        lf_time own = 0;
        for (uint32_t i = 0; i < summary->count; i++) {
            const summary_entry *each = entry_at(summary, i);
            if (functions_of(stacks, each) == at) {
                own += time_of(each, activity);
                line = !line || time_of(each, activity) > time_of(line, activity) ? each : line;
            }
        }
        at = lf_stacks_node(stacks, at)->next;
        if (line && (at == LF_NONE || own >= lf_stacks_node(stacks, at)->weight)) {
            return line;
        }
    }
}

lf_activity_at lf_time_summary_heaviest(const lf_array *summary, lf_stacks *stacks) {
    if (!summary->count) {
        return (lf_activity_at){.stack = LF_NONE};
    }
    summary_entry all = {0};
    for (uint32_t i = 0; i < summary->count; i++) {
        absorb(&all, entry_at(summary, i));
    }
    const summary_entry *line = follow(summary, stacks, ANY);
    lf_activity_kind most = main_activity(&all);
    /* One wait can outweigh each of many callees that together computed for far longer. */
    if (main_activity(line) != most && all.times[most] > time_of(&all, ANY) / 2) {
        return (lf_activity_at){follow(summary, stacks, most)->stack, most};
    }
    return (lf_activity_at){line->stack, main_activity(line)};
}

lf_activity_at lf_time_summary_typical(const lf_array *summary, lf_stacks *stacks) {
    lf_activity_at place = lf_time_summary_heaviest(summary, stacks);
    lf_time total = 0;
    for (uint32_t i = 0; i < summary->count; i++) {
        total += time_of(entry_at(summary, i), place.activity);
    }
    weigh_branches(summary, stacks, place.activity);
    for (uint32_t at = place.stack; at != LF_NONE; at = lf_stacks_node(stacks, at)->parent) {
        if (lf_stacks_node(stacks, lf_stacks_shown(stacks, at, false))->weight >= total / 4) {
            place.stack = at;
            break;
        }
    }
    return place;
}

void lf_time_summary_each_stack(lf_array *summary, const lf_stacks *stacks, lf_table_action *act) {
    for (uint32_t i = 0; i < summary->count; i++) {
        act(&stacks->nodes, &entry_at(summary, i)->stack);
    }
}
