#include "profiler/vitals.h"

#include "analysis/findings/attach.h"

#include <stdio.h>

/* `newest` is the start of the newest running call that the batch has told of so far. */
static void take_call(lf_process_row *row, lf_bytes content, lf_time *newest) {
    lf_record_call call;
    if (!lf_take(&content, &call, sizeof call) ||
        call.waits > content.size / sizeof(lf_record_wait)) {
        return;
    }
    bool is_running = call.phase == LF_CALL_SAMPLED || call.phase == LF_CALL_FOLLOWED;
    if (is_running && call.start >= *newest) {
        size_t skipped = call.waits * sizeof(lf_record_wait);
        *newest = call.start;
        row->call = call.id;
        (void)snprintf(row->operation, sizeof row->operation, "%.*s", (int)(content.size - skipped),
                       content.data + skipped);
    } else if (!is_running && call.id == row->call) {
        *newest = 0;
        row->call = 0;
        *row->operation = '\0';
    }
}

void lf_vitals_take(lf_process_table *process_table, lf_bytes batch) {
    lf_record_kind kind;
    lf_bytes content;
    lf_record_begin begin;
    bool has_begin = lf_record_read(&batch, &kind, &content) && kind == LF_RECORD_BEGIN &&
                     lf_take(&content, &begin, sizeof begin);
    lf_process_row *row = has_begin ? lf_process_table_find(process_table, begin.pid) : NULL;
    lf_time newest = 0;
    while (row && lf_record_read(&batch, &kind, &content)) {
        lf_record_gauges gauges;
        if (kind == LF_RECORD_CALL) {
            take_call(row, content, &newest);
        } else if (kind == LF_RECORD_MEMORY) {
            lf_take(&content, &row->memory, sizeof row->memory);
        } else if (kind == LF_RECORD_GAUGES && lf_take(&content, &gauges, sizeof gauges) &&
                   gauges.rss) {
            row->rss = gauges.rss;
            row->peak_rss = row->rss > row->peak_rss ? row->rss : row->peak_rss;
        }
    }
}

void lf_vitals_read_heap(lf_profiler *profiler, lf_death *death) {
    const lf_query query = {.mode = LF_MODE_HEAP, .lines = true, .pid = death->process.pid};
    lf_profile *profile = NULL;
    death->heap = 0;
    memset(death->stacks, 0, sizeof death->stacks);
    if (lf_store_query(profiler->store, &query, &profiler->answer_budget, &profile) != LF_OK) {
        return;
    }
    for (uint32_t stack = 0; stack < profile->tree.stack_count; stack++) {
        lf_weight bytes = profile->tree.stacks[stack].weight;
        lf_add_saturating(&death->heap, bytes);
        size_t place = 0;
        while (place < LF_HELD_STACKS && death->stacks[place].bytes >= bytes) {
            place++;
        }
        if (place < LF_HELD_STACKS) {
            lf_held_stack *held = &death->stacks[place];
            memmove(held + 1, held, (LF_HELD_STACKS - 1 - place) * sizeof *held);
            lf_held_stack_fill(held, &profile->tree, stack);
        }
    }
    lf_result_free(profile);
}

void lf_profiler_note_death(lf_profiler *profiler, const lf_death *death) {
    lf_process_table_put(&profiler->processes, &death->process);
    lf_rules_note_death(profiler->store, death);
}
