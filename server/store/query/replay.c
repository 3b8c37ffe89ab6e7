/* Writes the batches of store/ingest/replay_records.h. The marks of the nodes, the sets of labels
 * and the threads are their numbers: see lf_record_count. */
#include "base/hash.h"
#include "store/batch_writer.h"
#include "store/ingest/replay_records.h"

typedef struct {
    lf_store *store;
    lf_batch_writer out;
    size_t size;
    lf_batch_taker *take;
    void *context;
} replay_writer;

static void add_text(replay_writer *self, const char *text) {
    lf_buffer_append(&self->out.tail, text, strlen(text) + 1);
}

static const char *text_of(const replay_writer *self, uint32_t string) {
    return lf_stacks_text(&self->store->stacks, string);
}

/* Before each item, and the records that it needs. False once the replay has failed. */
static bool make_room(replay_writer *self) {
    if (self->out.batch.size >= self->size) {
        lf_writer_end(&self->out, self->store->watermark, self->take, self->context);
        lf_writer_begin(&self->out, (lf_record_begin){.is_replay = 1});
    }
    return self->out.status == LF_OK;
}

static uint32_t put_stack(replay_writer *self, uint32_t stack) {
    const lf_stacks *stacks = &self->store->stacks;
    lf_record_count *kind = &self->out.stacks;
    uint32_t path[LF_MAX_DEPTH];
    size_t depth = 0;
    for (; stack != LF_NONE && lf_stacks_node(stacks, stack)->row.mark <= kind->before;
         stack = lf_stacks_node(stacks, stack)->parent) {
        path[depth++] = stack;
    }
    uint32_t number = stack == LF_NONE
                          ? LF_NO_STACK
                          : lf_record_number(kind, lf_stacks_node(stacks, stack)->row.mark);
    while (depth) {
        lf_replay_stack record = {number, lf_writer_frame(&self->out, path[--depth])};
        lf_node *node = lf_stacks_node(stacks, path[depth]);
        lf_record_assign(kind, &node->row.mark);
        lf_writer_put(&self->out, LF_RECORD_REPLAY_STACK, &record, sizeof record);
        number = lf_record_number(kind, node->row.mark);
    }
    return number;
}

static uint32_t put_labels(replay_writer *self, uint32_t id) {
    lf_set_row *set = lf_labels_set(&self->store->labels, id);
    if (id == LF_NO_LABELS) {
        return 0;
    }
    if (lf_record_assign(&self->out.labels, &set->row.mark)) {
        for (uint32_t i = 0; i < set->pairs.count; i++) {
            lf_label label = lf_labels_text(self->store, set->pairs.of[i]);
            add_text(self, label.key);
            add_text(self, label.value);
        }
        lf_writer_put(&self->out, LF_RECORD_LABELS, &(lf_record_labels){0},
                      sizeof(lf_record_labels));
    }
    return lf_record_number(&self->out.labels, set->row.mark) + 1;
}

static uint32_t put_thread(replay_writer *self, uint32_t index) {
    lf_thread_entry *thread = lf_store_thread(self->store, index);
    if (lf_record_assign(&self->out.threads, &thread->row.mark)) {
        /* The successor may have had threads from other stores, which count their exits alike. */
        uint64_t exit = lf_hash_word(thread->exit_number, (uint64_t)thread->last) | 1;
        lf_replay_thread record = {{lf_store_pid_of(self->store, index), thread->id.id},
                                   thread->exit_number ? exit : 0,
                                   thread->last};
        lf_buffer_text(&self->out.tail, text_of(self, thread->name));
        lf_writer_put(&self->out, LF_RECORD_REPLAY_THREAD, &record, sizeof record);
    }
    return lf_record_number(&self->out.threads, thread->row.mark);
}

/* Gives the key the batch's numbers. */
static void put_key(replay_writer *self, lf_key *key) {
    key->stack = put_stack(self, key->stack);
    key->thread = put_thread(self, key->thread);
    key->labels = put_labels(self, key->labels);
}

static void put_time(replay_writer *self, lf_record_kind kind, lf_replay_time record) {
    if (make_room(self)) {
        record.start = lf_time_max(record.start, self->store->origin);
        put_key(self, &record.entry.key);
        lf_writer_put(&self->out, kind, &record, sizeof record);
    }
}

static void put_span(replay_writer *self, const lf_span *span) {
    if (span->end > span->start) {
        put_time(self, LF_RECORD_REPLAY_SPAN,
                 (lf_replay_time){span->start, span->end, {.key = span->key}});
    }
}

static void put_bucket(replay_writer *self, const lf_bucket *bucket) {
    const lf_bucket_entry *entries = bucket->entries.items;
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        put_time(self, LF_RECORD_REPLAY_TIME,
                 (lf_replay_time){bucket->start, bucket->end, entries[i]});
    }
    /* The spill is by mode. As rows: one for each source, and one more for what held the GIL. */
    lf_weight rows[LF_SOURCES][LF_ROW_WEIGHTS][2] = {{{0}}};
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        const lf_mode_info *info = &lf_mode_table[mode];
        rows[info->source][info->column][info->needs_gil] = bucket->spill.of[mode];
    }
    for (int i = 0; i < 2 * LF_SOURCES; i++) {
        lf_bucket_entry entry = {.key = lf_stateless_key(LF_OVERFLOW, LF_OTHER_THREAD)};
        entry.key.source = (uint8_t)(i / 2);
        entry.key.holds_gil = (uint8_t)(i % 2);
        for (int column = 0; column < LF_ROW_WEIGHTS; column++) {
            const lf_weight *parts = rows[entry.key.source][column];
            entry.columns[column] = entry.key.holds_gil ? parts[1] : parts[0] - parts[1];
        }
        if (entry.columns[0] || entry.columns[1]) {
            put_time(self, LF_RECORD_REPLAY_TIME,
                     (lf_replay_time){bucket->start, bucket->end, entry});
        }
    }
}

static void put_history(replay_writer *self) {
    const lf_store *store = self->store;
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_live_thread(store, i);
        if (thread->parked) {
            put_span(self, &thread->span);
        }
    }
    const lf_span *spans = store->history.spans.items;
    uint32_t spans_left = store->history.spans.count;
    for (uint32_t left = store->history.buckets.count; left || spans_left;) {
        const lf_bucket *bucket = left ? lf_history_bucket(&store->history, left - 1) : NULL;
        if (bucket && (!spans_left || spans[spans_left - 1].end <= bucket->start)) {
            put_bucket(self, bucket);
            left--;
        } else {
            put_span(self, &spans[--spans_left]);
        }
    }
}

/* The processes that live tell the other store of their blocks themselves. */
static void put_ended_heaps(replay_writer *self) {
    for (uint32_t i = 0; i < self->store->heaps.count; i++) {
        const lf_heap *heap = lf_heaps_at(&self->store->heaps, i);
        for (uint32_t k = 0; heap->ended && k < heap->blocks.count && make_room(self); k++) {
            lf_replay_block record = {*lf_heap_block_at(heap, k), heap->ended, heap->pid, 0};
            if (record.block.bytes) { /* an empty slot's key is not kept up to date */
                put_key(self, &record.block.key);
                lf_writer_put(&self->out, LF_RECORD_REPLAY_BLOCK, &record, sizeof record);
            }
        }
    }
}

static void put_traces(replay_writer *self) {
    const lf_traces *traces = &self->store->traces;
    for (uint32_t i = traces->rows.rows.count; i-- && make_room(self);) {
        const lf_traced_row *row = lf_traced_row_at(traces, i);
        const lf_trace *trace = lf_table_at(&traces->traces, row->trace);
        lf_time start = lf_traced_row_time(row);
        lf_replay_traced record = {lf_time_max(start, trace->first),
                                   lf_time_min(start + LF_SECOND - 1, trace->last), row->entry,
                                   lf_traced_row_context(traces, row)};
        put_key(self, &record.entry.key);
        lf_writer_put(&self->out, LF_RECORD_REPLAY_TRACED, &record, sizeof record);
    }
}

static void put_finding(replay_writer *self, const lf_finding *finding) {
    const lf_finding_row *row = &finding->shown;
    lf_replay_finding record = {
        .start = row->start,
        .duration = row->duration,
        .expires = row->ongoing ? finding->expires : 0,
        .baseline_from = row->baseline_from,
        .baseline_to = row->baseline_to,
        .amount = row->amount,
        .subject = finding->subject,
        .group = row->group,
        .operation_id = row->operation_id,
        .pid = row->pid,
        .thread = row->thread,
        .stack = put_stack(self, row->stack),
        .kind = finding->kind,
        .certain = row->certain,
        .member_count = row->member_count,
    };
    lf_record_member members[LF_MAX_MEMBERS];
    for (uint32_t i = 0; i < row->member_count; i++) {
        const lf_finding_member *member = &finding->cycle[i];
        members[i] = (lf_record_member){.thread = member->thread,
                                        .stack = put_stack(self, member->stack),
                                        .waits_for = member->waits_for};
    }
    lf_buffer_append(&self->out.tail, members, row->member_count * sizeof *members);
    add_text(self, finding->summary);
    add_text(self, finding->figure);
    add_text(self, text_of(self, finding->operation));
    add_text(self, text_of(self, finding->detail));
    for (uint32_t i = 0; i < row->member_count; i++) {
        add_text(self, text_of(self, finding->cycle[i].name));
        add_text(self, text_of(self, finding->cycle[i].lock));
        add_text(self, text_of(self, finding->cycle[i].taken_at));
    }
    lf_writer_put(&self->out, LF_RECORD_REPLAY_FINDING, &record, sizeof record);
}

static void put_lists(replay_writer *self) {
    const lf_store *store = self->store;
    lf_replay_counts counts = {store->counters, store->findings.dropped, {0}};
    memcpy(counts.findings_made, store->findings.made, sizeof counts.findings_made);
    lf_writer_put(&self->out, LF_RECORD_REPLAY_COUNTS, &counts, sizeof counts);
    for (uint32_t i = 0; i < store->processes.rows.count && make_room(self); i++) {
        const lf_process *process = lf_table_at(&store->processes, i);
        lf_writer_put(&self->out, LF_RECORD_REPLAY_PROCESS,
                      &(lf_replay_process){process->watermark, process->pid, 0},
                      sizeof(lf_replay_process));
    }
    for (uint32_t i = 0; i < store->findings.rows.count && make_room(self); i++) {
        const lf_finding *finding = lf_findings_at(&store->findings, i);
        if (!finding->shown.ongoing || finding->expires) {
            put_finding(self, finding);
        }
    }
    for (uint32_t i = 0; i < store->pauses.count && make_room(self); i++) {
        lf_writer_put(&self->out, LF_RECORD_REPLAY_PAUSE, lf_array_at(&store->pauses, i),
                      sizeof(lf_pause));
    }
    for (uint32_t i = 0; i < store->timeline.series.rows.count; i++) {
        const lf_series *series = lf_timeline_series(&store->timeline, i);
        for (uint32_t k = 0; k < series->slots.count && make_room(self); k++) {
            lf_writer_put(&self->out, LF_RECORD_REPLAY_SLOT,
                          &(lf_replay_slot){*lf_series_slot(series, k), series->pid, 0},
                          sizeof(lf_replay_slot));
        }
    }
}

lf_status lf_store_replay(lf_store *store, size_t size, lf_budget *budget, lf_batch_taker *take,
                          void *context) {
    if (!store->batches) {
        return LF_OK;
    }
    replay_writer self = {store, lf_writer_of(&store->stacks, budget), size, take, context};
    lf_stacks_clear_scratch(&store->stacks);
    lf_table_mark_all(&store->threads, 0);
    lf_table_mark_all(&store->labels.sets, 0);
    lf_writer_begin(&self.out, (lf_record_begin){.is_replay = 1});
    put_lists(&self);
    put_history(&self);
    put_ended_heaps(&self);
    put_traces(&self);
    lf_writer_end(&self.out, store->watermark, take, context);
    return lf_writer_release(&self.out);
}
