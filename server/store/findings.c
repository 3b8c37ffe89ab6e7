#include "store/findings.h"

#include "store/watch.h"

void lf_findings_init(lf_findings *findings, lf_budget *budget) {
    *findings = (lf_findings){.rows = lf_array_of(budget, sizeof(lf_finding))};
}

void lf_findings_release(lf_findings *findings) {
    lf_array_release(&findings->rows);
}

lf_finding_row lf_findings_row(const lf_findings *findings, uint32_t index, lf_time skew) {
    const lf_finding *finding = lf_findings_at(findings, index);
    lf_finding_row row = finding->shown;
    row.summary = finding->summary;
    row.start += skew;
    return row;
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

static lf_finding *add(lf_store *store) {
    lf_findings *findings = &store->findings;
    lf_array *rows = &findings->rows;
    size_t most = most_findings(store);
    if (rows->count && (rows->count >= most || !lf_array_reserve(rows, 1))) {
        /* Only a snapshot tells a client of a gap, so gaps are made seldom, and wide. */
        bool oldest_stays = lf_findings_at(findings, 0)->shown.ongoing;
        if (drop(findings, oldest_stays ? rows->count / 10 + 1 : 1)) {
            lf_watches_spoil(store);
        }
    }
    if (rows->count >= most || !lf_array_append(rows, NULL, 1)) {
        return NULL;
    }
    lf_finding *added = lf_findings_at(findings, rows->count - 1);
    added->shown.id = ++findings->last_id;
    return added;
}

static lf_finding *find_ongoing(const lf_findings *findings, const lf_finding *like) {
    for (uint32_t i = findings->rows.count; i--;) {
        lf_finding *finding = lf_findings_at(findings, i);
        if (finding->shown.ongoing && finding->subject == like->subject &&
            !strcmp(finding->shown.kind, like->shown.kind)) {
            return finding;
        }
    }
    return NULL;
}

static bool says_the_same(const lf_finding *a, const lf_finding *b) {
    return a->shown.start == b->shown.start && a->shown.duration == b->shown.duration &&
           a->shown.pid == b->shown.pid && a->shown.thread == b->shown.thread &&
           a->shown.stack == b->shown.stack && a->shown.ongoing == b->shown.ongoing &&
           !strcmp(a->summary, b->summary);
}

void lf_findings_report(lf_store *store, const lf_finding *finding) {
    lf_finding *kept = find_ongoing(&store->findings, finding);
    bool is_news = !kept || !says_the_same(kept, finding);
    if (!kept && !(kept = add(store))) {
        /* One that is ongoing will be reported again. */
        store->findings.dropped += !finding->shown.ongoing;
        return;
    }
    uint64_t round = store->findings.rounds + 1;
    if (is_news) {
        uint64_t id = kept->shown.id;
        *kept = *finding;
        kept->shown.id = id;
        kept->changed = round;
    }
    kept->reported = round;
}

void lf_findings_end_round(lf_findings *findings) {
    findings->rounds++;
    for (uint32_t i = 0; i < findings->rows.count; i++) {
        lf_finding *finding = lf_findings_at(findings, i);
        if (finding->shown.ongoing && finding->reported != findings->rounds) {
            finding->shown.ongoing = false;
            finding->changed = findings->rounds;
        }
    }
}

void lf_findings_reset(lf_findings *findings) {
    drop(findings, SIZE_MAX);
    lf_array_trim(&findings->rows);
    findings->dropped = 0;
}

void lf_findings_each_stack(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->findings.rows.count; i++) {
        uint32_t *stack = &lf_findings_at(&store->findings, i)->shown.stack;
        if (*stack != LF_NONE) {
            act(&store->stacks.nodes, stack);
        }
    }
}

void lf_findings_thin(lf_store *store) {
    lf_findings *findings = &store->findings;
    uint32_t count = findings->rows.count;
    drop(findings, (count + 1) / 2);
    lf_array_trim(&findings->rows);
    for (uint32_t i = 0; findings->rows.count == count && i < count; i++) {
        uint32_t *stack = &lf_findings_at(findings, i)->shown.stack;
        *stack = *stack == LF_NONE ? LF_NONE : LF_OVERFLOW;
    }
}

void lf_findings_fit(lf_store *store) {
    lf_findings *findings = &store->findings;
    size_t most = most_findings(store);
    if (findings->rows.count > most) {
        drop(findings, findings->rows.count - most);
        /* If too many are ongoing, the newest go. They count as dropped when they end. */
        findings->rows.count = findings->rows.count > most ? (uint32_t)most : findings->rows.count;
        lf_array_trim(&findings->rows);
        lf_watches_spoil(store);
    }
}
