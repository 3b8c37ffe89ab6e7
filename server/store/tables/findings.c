#include "store/tables/findings.h"

#include "store/query/subscription.h"

/* A warning says more of the load than of the code, so a short one is kept off stderr. */
#define ANNOUNCE_WARNINGS_AFTER (20 * LF_SECOND)

void lf_findings_init(lf_findings *findings, lf_budget *budget) {
    *findings = (lf_findings){.rows = lf_array_of(budget, sizeof(lf_finding))};
    lf_conditions_init(&findings->conditions, budget);
}

void lf_findings_release(lf_findings *findings) {
    for (uint32_t i = 0; i < findings->rows.count; i++) {
        lf_free(findings->rows.budget, lf_findings_at(findings, i)->cycle);
    }
    lf_array_release(&findings->rows);
    lf_conditions_release(&findings->conditions);
}

uint64_t lf_store_findings_made(const lf_store *store, lf_finding_kind kind) {
    return store->findings.made[kind];
}

bool lf_store_next_finding(const lf_store *store, uint64_t *seen, lf_finding_row *finding) {
    const lf_findings *findings = &store->findings;
    const lf_finding *next = NULL;
    for (uint32_t i = 0; *seen < findings->announcements && i < findings->rows.count; i++) {
        const lf_finding *each = lf_findings_at(findings, i);
        if (each->announcement > *seen && (!next || each->announcement < next->announcement)) {
            next = each;
        }
    }
    *seen = next ? next->announcement : findings->announcements;
    if (next) {
        *finding = lf_finding_shown(&store->stacks, next, lf_clock_skew());
        finding->stack = LF_NONE;
        finding->member_count = 0;
    }
    return next != NULL;
}

lf_finding_row lf_finding_shown(const lf_stacks *stacks, const lf_finding *finding, lf_time skew) {
    lf_finding_row row = finding->shown;
    const lf_finding_info *info = &lf_finding_table[finding->kind];
    row.kind = info->name;
    row.has_cycle = info->has_cycle;
    bool has_operation = finding->operation || row.operation_id;
    row.operation = has_operation ? lf_stacks_text(stacks, finding->operation) : NULL;
    row.detail = finding->detail ? lf_stacks_text(stacks, finding->detail) : NULL;
    row.summary = finding->summary;
    row.figure = *finding->figure ? finding->figure : NULL;
    row.start += skew;
    row.baseline_from += row.baseline_to ? skew : 0;
    row.baseline_to += row.baseline_to ? skew : 0;
    return row;
}

lf_member_row lf_member_shown(const lf_stacks *stacks, const lf_finding_member *member) {
    return (lf_member_row){
        .name = lf_stacks_text(stacks, member->name),
        .thread = member->thread,
        .stack = member->stack,
        .waits_for = member->waits_for,
        .lock = lf_stacks_text(stacks, member->lock),
        .taken_at = lf_stacks_text(stacks, member->taken_at),
    };
}

static size_t most_findings(const lf_store *store) {
    size_t most = lf_store_sixteenths(store, 1) / sizeof(lf_finding);
    return most < LF_MAX_FINDINGS ? most : LF_MAX_FINDINGS;
}

/* Drops up to `count` of the oldest that are over. True if one was newer than one that stays. */
static bool drop(lf_findings *findings, size_t count) {
    uint32_t kept = 0;
    bool left_gap = false;
    for (uint32_t i = 0; i < findings->rows.count; i++) {
        const lf_finding *finding = lf_findings_at(findings, i);
        if (count && !finding->shown.ongoing) {
            lf_free(findings->rows.budget, finding->cycle);
            count--;
            findings->dropped++;
            left_gap |= kept > 0;
        } else {
            memmove(lf_findings_at(findings, kept++), finding, sizeof *finding);
        }
    }
    findings->rows.count = kept;
    return left_gap;
}

/* For when all findings are ongoing. Takes out the newest minor one; failing that, with `any`, the
 * newest. It counts as dropped only later, if it is reported as over and still finds no room. */
static bool evict(lf_findings *findings, bool any) {
    uint32_t end = findings->rows.count;
    while (end && !lf_finding_is_minor(lf_findings_at(findings, end - 1))) {
        end--;
    }
    end = !end && any ? findings->rows.count : end;
    if (end) {
        lf_free(findings->rows.budget, lf_findings_at(findings, end - 1)->cycle);
        lf_array_remove(&findings->rows, end - 1, 1);
    }
    return end > 0;
}

static bool has_room(lf_store *store) {
    lf_array *rows = &store->findings.rows;
    return rows->count < most_findings(store) && lf_array_reserve(rows, 1);
}

static lf_finding *add(lf_store *store, bool is_minor) {
    lf_findings *findings = &store->findings;
    lf_array *rows = &findings->rows;
    if (rows->count && !has_room(store)) {
        /* Only a snapshot tells a client of a gap, so gaps are made seldom, and wide. */
        bool oldest_stays = lf_findings_at(findings, 0)->shown.ongoing;
        if (drop(findings, oldest_stays ? rows->count / 10 + 1 : 1)) {
            lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
        }
    }
    if (!is_minor && !has_room(store) && evict(findings, false)) {
        lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    }
    if (!has_room(store) || !lf_array_append(rows, NULL, 1)) {
        return NULL;
    }
    lf_finding *added = lf_findings_at(findings, rows->count - 1);
    added->shown.id = ++findings->last_id;
    return added;
}

lf_finding *lf_findings_ongoing(const lf_findings *findings, const lf_finding *like) {
    for (uint32_t i = findings->rows.count; i--;) {
        lf_finding *finding = lf_findings_at(findings, i);
        if (finding->shown.ongoing && finding->subject == like->subject &&
            finding->shown.pid == like->shown.pid && finding->kind == like->kind) {
            return finding;
        }
    }
    return NULL;
}

static bool says_the_same(const lf_finding *a, const lf_finding *b) {
    return a->shown.start == b->shown.start && a->shown.duration == b->shown.duration &&
           a->shown.pid == b->shown.pid && a->shown.thread == b->shown.thread &&
           a->shown.stack == b->shown.stack && a->shown.ongoing == b->shown.ongoing &&
           a->operation == b->operation && !strcmp(a->summary, b->summary) &&
           a->shown.amount == b->shown.amount && a->shown.member_count == b->shown.member_count &&
           (!a->cycle || !memcmp(a->cycle, b->cycle, a->shown.member_count * sizeof *a->cycle));
}

/* Without room for its cycle, the summary still reports it. */
static void replace(lf_store *store, lf_finding *kept, const lf_finding *finding) {
    lf_finding made = *finding;
    size_t size = made.shown.member_count * sizeof *made.cycle;
    lf_free(store->budget, kept->cycle);
    made.cycle = size ? lf_alloc(store->budget, size) : NULL;
    if (made.cycle) {
        memcpy(made.cycle, finding->cycle, size);
    } else if (size) {
        made.shown.member_count = 0;
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
    }
    made.shown.id = kept->shown.id;
    made.is_announced = kept->is_announced;
    made.announcement = kept->announcement;
    *kept = made;
}

/* Whether the same lasting fault has been announced for another process. */
static bool is_known(const lf_findings *findings, const lf_finding *finding) {
    for (uint32_t i = 0; finding->expires && i < findings->rows.count; i++) {
        const lf_finding *each = lf_findings_at(findings, i);
        if (each->shown.ongoing && each->is_announced &&
            each->shown.group == finding->shown.group) {
            return true;
        }
    }
    return false;
}

static void announce(lf_findings *findings, lf_finding *finding) {
    bool is_due = !lf_finding_table[finding->kind].is_warning ||
                  finding->shown.duration >= ANNOUNCE_WARNINGS_AFTER;
    if (!finding->is_announced && is_due) {
        bool is_news = !finding->is_inherited && !is_known(findings, finding);
        finding->announcement = is_news ? ++findings->announcements : 0;
        finding->is_announced = true;
    }
}

void lf_findings_report(lf_store *store, const lf_finding *finding) {
    bool is_history = finding->is_inherited && !finding->shown.ongoing;
    lf_finding *kept = is_history ? NULL : lf_findings_ongoing(&store->findings, finding);
    uint64_t *made = &store->findings.made[finding->kind];
    bool counts = !kept && !finding->is_inherited;
    bool is_new = !kept || !says_the_same(kept, finding);
    if (!kept && !(kept = add(store, lf_finding_is_minor(finding)))) {
        /* One that is ongoing will be reported again. */
        store->findings.dropped += !finding->shown.ongoing;
        *made += counts && !finding->shown.ongoing;
        return;
    }
    *made += counts;
    uint64_t round = store->findings.rounds + 1;
    if (is_new) {
        replace(store, kept, finding);
        kept->changed = round;
    }
    kept->reported = round;
    kept->expires = finding->expires;
    announce(&store->findings, kept);
}

static void end(const lf_findings *findings, lf_finding *finding) {
    finding->shown.ongoing = false;
    finding->changed = findings->rounds + 1;
}

void lf_findings_expire(lf_findings *findings, lf_time now) {
    for (uint32_t i = 0; i < findings->rows.count; i++) {
        lf_finding *finding = lf_findings_at(findings, i);
        if (finding->shown.ongoing && finding->expires && finding->expires < now) {
            end(findings, finding);
        }
    }
}

void lf_findings_end_process(lf_findings *findings, uint32_t pid) {
    for (uint32_t i = 0; i < findings->rows.count; i++) {
        lf_finding *finding = lf_findings_at(findings, i);
        if (finding->shown.ongoing && finding->shown.pid == pid) {
            end(findings, finding);
        }
    }
    findings->rounds++;
}

void lf_findings_end_round(lf_findings *findings, const uint32_t *pid) {
    for (uint32_t i = 0; i < findings->rows.count; i++) {
        lf_finding *finding = lf_findings_at(findings, i);
        if (lf_finding_lapses(findings, finding, pid)) {
            end(findings, finding);
        }
    }
    findings->rounds++;
}

void lf_findings_reset(lf_findings *findings) {
    drop(findings, SIZE_MAX);
    lf_array_trim(&findings->rows);
    findings->dropped = 0;
}

void lf_findings_each_stack(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->findings.rows.count; i++) {
        lf_finding *finding = lf_findings_at(&store->findings, i);
        act(&store->stacks.nodes, &finding->shown.stack);
        for (uint32_t k = 0; k < finding->shown.member_count; k++) {
            act(&store->stacks.nodes, &finding->cycle[k].stack);
        }
    }
}

void lf_findings_each_name(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->findings.rows.count; i++) {
        lf_finding *finding = lf_findings_at(&store->findings, i);
        act(&store->stacks.strings, &finding->operation);
        act(&store->stacks.strings, &finding->detail);
        for (uint32_t k = 0; k < finding->shown.member_count; k++) {
            act(&store->stacks.strings, &finding->cycle[k].name);
            act(&store->stacks.strings, &finding->cycle[k].lock);
            act(&store->stacks.strings, &finding->cycle[k].taken_at);
        }
    }
}

void lf_findings_thin(lf_store *store) {
    lf_findings *findings = &store->findings;
    uint32_t count = findings->rows.count;
    drop(findings, (count + 1) / 2);
    lf_array_trim(&findings->rows);
    if (findings->rows.count == count) {
        lf_findings_each_stack(store, lf_strip_stack);
    }
}

void lf_findings_fit(lf_store *store) {
    lf_findings *findings = &store->findings;
    size_t most = most_findings(store);
    const lf_array *trends = &findings->conditions.trends.rows;
    if ((size_t)trends->count * trends->item_size > lf_store_sixteenths(store, 1)) {
        lf_conditions_release(&findings->conditions);
    }
    if (findings->rows.count > most) {
        drop(findings, findings->rows.count - most);
        while (findings->rows.count > most) {
            evict(findings, true);
        }
        lf_array_trim(&findings->rows);
        lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    }
}
