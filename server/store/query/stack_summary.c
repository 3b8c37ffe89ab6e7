#include "store/query/stack_summary.h"

enum { MAX_STAYS = 64 };

/* In place of a doing: all of them. */
#define ANY LF_DOINGS

typedef struct {
    uint32_t stack;
    lf_time times[LF_DOINGS];
} stay;

lf_array lf_stack_summary_of(lf_budget *budget) {
    return lf_array_of(budget, sizeof(stay));
}

static stay *stay_at(const lf_array *stays, uint32_t index) {
    return lf_array_at(stays, index);
}

static lf_time time_of(const stay *self, lf_doing doing) {
    return doing != ANY ? self->times[doing]
                        : self->times[LF_COMPUTING] + self->times[LF_WAITING] +
                              self->times[LF_WAITING_FOR_GIL];
}

static lf_doing main_doing(const stay *self) {
    lf_doing most = 0;
    for (lf_doing doing = 1; doing < LF_DOINGS; doing++) {
        most = self->times[doing] > self->times[most] ? doing : most;
    }
    return most;
}

static void absorb(stay *into, const stay *other) {
    for (lf_doing doing = 0; doing < LF_DOINGS; doing++) {
        into->times[doing] += other->times[doing];
    }
}

static uint32_t functions_of(const lf_stacks *stacks, const stay *self) {
    return lf_stacks_shown(stacks, self->stack, false);
}

/* Grows with the outer functions that the two share, since a parent's id is below its child's.
 * Between equals, the same doing is nearer. */
static uint64_t nearness(const lf_stacks *stacks, const stay *from, const stay *to) {
    uint32_t a = functions_of(stacks, from);
    uint32_t b = functions_of(stacks, to);
    while (a != b && a != LF_NONE && b != LF_NONE) {
        uint32_t *later = a > b ? &a : &b;
        *later = lf_stacks_node(stacks, *later)->parent;
    }
    return (a == b ? (uint64_t)a + 1 : 0) * 2 + (main_doing(from) == main_doing(to));
}

/* The lightest stay gives its place to `added`, and its time to the one nearest to it. So a
 * branch keeps its weight, over however many stacks that is spread. */
static void displace(lf_array *stays, const lf_stacks *stacks, stay added) {
    stay *lightest = stay_at(stays, 0);
    for (uint32_t i = 1; i < stays->count; i++) {
        stay *each = stay_at(stays, i);
        lightest = time_of(each, ANY) < time_of(lightest, ANY) ? each : lightest;
    }
    stay gone = *lightest;
    *lightest = added;
    stay *nearest = lightest;
    uint64_t best = 0;
    for (uint32_t i = 0; i < stays->count; i++) {
        uint64_t near = nearness(stacks, &gone, stay_at(stays, i));
        if (near > best) {
            best = near;
            nearest = stay_at(stays, i);
        }
    }
    absorb(nearest, &gone);
}

bool lf_stack_summary_add(lf_array *stays, const lf_stacks *stacks, lf_summary_row place,
                          lf_time time) {
    stay added = {.stack = place.stack};
    added.times[place.doing] = time;
    for (uint32_t i = 0; i < stays->count; i++) {
        if (stay_at(stays, i)->stack == place.stack) {
            absorb(stay_at(stays, i), &added);
            return true;
        }
    }
    if (stays->count < MAX_STAYS && lf_array_append(stays, &added, 1)) {
        return true;
    }
    if (stays->count) {
        displace(stays, stacks, added);
    }
    return stays->count > 0;
}

#define EACH_CALLER(at, stacks, stay)                                                              \
    for (uint32_t(at) = functions_of(stacks, stay); (at) != LF_NONE;                               \
         (at) = lf_stacks_node(stacks, at)->parent)

/* Leaves in each function's node the time at or below it, and in `next` its heaviest callee.
 * Returns the heaviest root. */
static uint32_t weigh_branches(const lf_array *stays, lf_stacks *stacks, lf_doing doing) {
    for (uint32_t i = 0; i < stays->count; i++) {
        EACH_CALLER(at, stacks, stay_at(stays, i)) {
            lf_stacks_node(stacks, at)->weight = 0;
            lf_stacks_node(stacks, at)->next = LF_NONE;
        }
    }
    uint32_t root = LF_NONE;
    for (uint32_t i = 0; i < stays->count; i++) {
        EACH_CALLER(at, stacks, stay_at(stays, i)) {
            lf_node *node = lf_stacks_node(stacks, at);
            node->weight += time_of(stay_at(stays, i), doing);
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
static const stay *follow(const lf_array *stays, lf_stacks *stacks, lf_doing doing) {
    for (uint32_t at = weigh_branches(stays, stacks, doing);;) {
        const stay *line = NULL;
        lf_time own = 0;
        for (uint32_t i = 0; i < stays->count; i++) {
            const stay *each = stay_at(stays, i);
            if (functions_of(stacks, each) == at) {
                own += time_of(each, doing);
                line = !line || time_of(each, doing) > time_of(line, doing) ? each : line;
            }
        }
        at = lf_stacks_node(stacks, at)->next;
        if (line && (at == LF_NONE || own >= lf_stacks_node(stacks, at)->weight)) {
            return line;
        }
    }
}

lf_summary_row lf_stack_summary_heaviest(const lf_array *stays, lf_stacks *stacks) {
    if (!stays->count) {
        return (lf_summary_row){.stack = LF_NONE};
    }
    stay all = {0};
    for (uint32_t i = 0; i < stays->count; i++) {
        absorb(&all, stay_at(stays, i));
    }
    const stay *line = follow(stays, stacks, ANY);
    lf_doing most = main_doing(&all);
    /* One wait can outweigh each of many callees that together computed for far longer. */
    if (main_doing(line) != most && all.times[most] > time_of(&all, ANY) / 2) {
        return (lf_summary_row){follow(stays, stacks, most)->stack, most};
    }
    return (lf_summary_row){line->stack, main_doing(line)};
}

void lf_stack_summary_each_stack(lf_array *stays, const lf_stacks *stacks, lf_table_action *act) {
    for (uint32_t i = 0; i < stays->count; i++) {
        act(&stacks->nodes, &stay_at(stays, i)->stack);
    }
}
