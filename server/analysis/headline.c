#include "analysis/headline.h"

#include "base/hash.h"
#include "base/sort.h"
#include "base/utf8.h"

lf_origin lf_package_name(const lf_origins *origins, const lf_frame *frame) {
    lf_origin origin = lf_origin_of(origins, frame);
    lf_bytes package = lf_package_of(&origin);
    lf_origin name = {.own = origin.own};
    lf_utf8_clean(name.module, sizeof name.module,
                  package.size ? package : lf_bytes_of(frame->function));
    return name;
}

/* False if the sample has no row of that kind. */
static bool find_row(const lf_tally *tally, lf_headline_query query, lf_sample sample,
                     lf_headline_row *row) {
    const lf_tally_stack *stack = &tally->stacks[sample.stack];
    *row = (lf_headline_row){.operation = lf_sample_operation(tally->saved->profile, sample),
                             .frame = stack->package.frame,
                             .is_package = true};
    if (query.kind == LF_HEADLINE_OPERATIONS) {
        row->frame = LF_NONE;
        return row->operation;
    }
    if (query.kind == LF_HEADLINE_IMPORTS) {
        row->frame = stack->import;
        return !row->operation && row->frame != LF_NONE;
    }
    if (query.kind == LF_HEADLINE_PACKAGES) {
        row->frame = query.line == LF_NONE ? row->frame : stack->called.frame;
        return stack->blame.own == query.line && row->frame != LF_NONE &&
               !lf_tally_is_start_up(tally, sample, query.mode);
    }
    row->is_package = stack->blame.own == LF_NONE;
    row->frame = row->is_package ? row->frame : stack->blame.own;
    return row->operation && row->frame != LF_NONE;
}

/* `packages` has the hash of each function's package, once that has been asked for. */
static uint64_t hash_of(const lf_tally *tally, const lf_headline_row *row, uint64_t *packages) {
    uint64_t part = row->frame;
    if (row->is_package && row->frame != LF_NONE) {
        uint64_t *known = &packages[tally->functions[row->frame]];
        if (!*known) {
            lf_origin name = lf_package_name(&tally->saved->status.origins,
                                             &tally->saved->profile->tree.frames[row->frame]);
            *known = lf_hash_text(0, name.module);
        }
        part = *known;
    }
    return row->operation ? lf_hash_text(part, row->operation) : part;
}

static int heaviest_first(const void *left, const void *right) {
    const lf_headline_row *a = left;
    const lf_headline_row *b = right;
    return a->weight != b->weight ? LF_COMPARE(b->weight, a->weight) : LF_COMPARE(a->hash, b->hash);
}

/* A recount is the second pass of the vote on the callees. */
static bool add_samples(const lf_tally *tally, lf_headline_query query, bool is_recount,
                        uint64_t *packages, lf_table *table) {
    const lf_profile *profile = tally->saved->profile;
    bool has_awaits = query.mode == LF_MODE_WALL &&
                      (query.kind == LF_HEADLINE_OPERATIONS || query.kind == LF_HEADLINE_PARTS);
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        lf_weight weight = has_awaits ? lf_sample_elapsed(sample) : sample.weights.of[query.mode];
        bool votes = sample.state != LF_STATE_RUNNING;
        lf_headline_row row;
        if (weight <= 0 || (is_recount && !votes) || !find_row(tally, query, sample, &row)) {
            continue;
        }
        row.hash = hash_of(tally, &row, packages);
        lf_headline_row *kept = lf_table_get(table, lf_table_intern(table, &row.hash));
        if (!kept) {
            return false;
        }
        if (!is_recount) {
            row.row = kept->row;
            *kept = kept->weight ? *kept : row;
            lf_add_saturating(&kept->weight, weight);
            lf_add_saturating(&kept->cpu, sample.weights.of[LF_MODE_CPU]);
        }
        if (votes) {
            lf_vote_add(&kept->callee, is_recount, lf_tally_callee(tally, sample, LF_NONE), weight);
        }
    }
    return true;
}

lf_array lf_headline(const lf_tally *tally, lf_headline_query query, bool *failed) {
    lf_table table = lf_table_of(tally->budget, sizeof(lf_headline_row), sizeof(uint64_t));
    uint64_t *packages =
        lf_alloc(tally->budget, tally->saved->profile->tree.frame_count * sizeof *packages);
    bool ok = packages && add_samples(tally, query, false, packages, &table);
    for (uint32_t i = 0; i < table.rows.count; i++) {
        ((lf_headline_row *)lf_table_at(&table, i))->callee.lead = 0;
    }
    if (ok && (query.kind == LF_HEADLINE_PARTS || query.kind == LF_HEADLINE_PACKAGES)) {
        add_samples(tally, query, true, packages, &table);
    }
    lf_free(tally->budget, packages);
    lf_array rows = lf_array_of(tally->budget, sizeof(lf_headline_row));
    *failed |= !ok || !lf_array_append(&rows, table.rows.items, table.rows.count);
    lf_sort(rows.items, rows.count, rows.item_size, heaviest_first);
    lf_table_release(&table);
    return rows;
}
