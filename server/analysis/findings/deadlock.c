/* Threads wait for each other, with no timeout. */
#include "analysis/findings/checks.h"

#include <stdio.h>

enum { MOST_NAMED = 4 }; /* members; the cycle has the rest */

static const char doubt[] = " One lock or more has no recorded owner, so this is not certain.";

/* What it waits for: the words before and after the next member's name, and those for one alone. */
static const struct {
    char before[20];
    char after[12];
    char alone[32];
} wait_phrases[LF_DEADLOCK_WAITS] = {
    [LF_WAITS_FOR_OWNED_LOCK] = {"a lock that ", " holds", "a lock that it holds itself"},
    [LF_WAITS_FOR_ENTERED_LOCK] = {"a lock that ", " holds", "a lock that it holds itself"},
    [LF_WAITS_FOR_UNOWNED_LOCK] = {"a lock that ", " may hold", "a lock that it may hold itself"},
    [LF_WAITS_FOR_JOIN] = {"", " to end", "its own end"},
    [LF_WAITS_FOR_GIL] = {"the GIL that ", " holds", "the GIL that it holds itself"},
};

typedef struct {
    char text[336];
} clause;

static lf_thread_words name_of(const lf_stacks *stacks, const lf_deadlock_member *member) {
    return lf_words_for_thread(lf_stacks_text(stacks, member->name), member->thread);
}

static clause describe_member(const lf_store *store, const lf_deadlock *deadlock, uint32_t index) {
    const lf_stacks *stacks = &store->stacks;
    const lf_deadlock_member *member = &deadlock->members[index];
    char awaited[96];
    if (deadlock->count == 1) {
        snprintf(awaited, sizeof awaited, "%.31s", wait_phrases[member->waits_for].alone);
    } else {
        snprintf(awaited, sizeof awaited, "%.19s%s%.11s", wait_phrases[member->waits_for].before,
                 name_of(stacks, &deadlock->members[(index + 1) % deadlock->count]).text,
                 wait_phrases[member->waits_for].after);
    }
    clause made;
    snprintf(made.text, sizeof made.text, "%s waits%s for %s", name_of(stacks, member).text,
             lf_words_for_line(store, member->stack).text, awaited);
    return made;
}

/* All or nothing, and only if `spare` bytes are left after it. */
static bool append(char *summary, const char *joint, const char *text, size_t spare) {
    size_t size = strlen(summary);
    return size + strlen(joint) + strlen(text) + spare < LF_SUMMARY_SIZE &&
           snprintf(summary + size, LF_SUMMARY_SIZE - size, "%s%s", joint, text) >= 0;
}

static void word(const lf_store *store, const lf_deadlock *deadlock, bool certain, char *summary) {
    char rest[56] = "";
    uint32_t count = deadlock->count;
    uint32_t named = 0;
    append(summary, certain ? "Deadlock" : "Likely deadlock",
           lf_words_for_process(store, deadlock->pid).text, 0);
    for (; named < count && named < MOST_NAMED; named++) {
        const char *joint = !named ? ": " : named + 1 < count ? ", " : ", and ";
        if (!append(summary, joint, describe_member(store, deadlock, named).text,
                    sizeof rest + sizeof doubt)) {
            break;
        }
    }
    if (named < count) {
        snprintf(rest, sizeof rest, ", and so on round a circle of %u threads", count);
    }
    append(summary, rest, ".", 0);
    append(summary, "", certain ? "" : doubt, 0);
}

static void report(lf_store *store, lf_deadlock *deadlock) {
    lf_finding_member cycle[LF_MAX_MEMBERS];
    lf_finding finding = {
        .shown = {.start = deadlock->start,
                  .duration = deadlock->until - deadlock->start,
                  .pid = deadlock->pid,
                  .thread = deadlock->members[0].thread,
                  .stack = deadlock->members[0].stack,
                  .ongoing = true,
                  .certain = true,
                  .member_count = (uint8_t)deadlock->count},
        .kind = LF_FINDING_DEADLOCK,
        .subject = deadlock->id,
        .cycle = cycle,
    };
    for (uint32_t i = 0; i < deadlock->count; i++) {
        const lf_deadlock_member *member = &deadlock->members[i];
        cycle[i] = (lf_finding_member){member->thread, member->name, member->stack,
                                       .waits_for = member->waits_for};
        cycle[i].lock = member->lock;
        lf_frame_words taken = lf_words_for_frame(store, member->taken_at);
        cycle[i].taken_at =
            *taken.text ? lf_rules_string(store, lf_bytes_of(taken.text + strlen(" in "))) : 0;
        finding.shown.certain &= member->waits_for != LF_WAITS_FOR_UNOWNED_LOCK;
    }
    word(store, deadlock, finding.shown.certain, finding.summary);
    lf_rules_report(store, &finding);
}

void lf_rule_deadlock(lf_store *store, const uint32_t *pid) {
    (void)pid; /* they are all of the batch in hand */
    for (uint32_t i = 0; i < store->deadlocks.count; i++) {
        report(store, lf_array_at(&store->deadlocks, i));
    }
}
