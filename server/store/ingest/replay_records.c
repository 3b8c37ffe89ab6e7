#include "store/ingest/replay_records.h"

#include "base/utf8.h"
#include "store/query/subscription.h"

typedef struct {
    lf_reader *reader;
    lf_store *store;
    lf_numbering threads;
    lf_array depths; /* uint16_t, of each stack that has an id */
} replay_reader;

static void add_count(uint64_t *counter, uint64_t count) {
    *counter += count < (uint64_t)LF_FOREVER ? count : 0;
}

static bool read_counts(replay_reader *self, lf_bytes content) {
    lf_store *store = self->store;
    lf_replay_counts record;
    if (!lf_take(&content, &record, sizeof record)) {
        return false;
    }
    add_count(&store->counters.samples, record.counters.samples);
    add_count(&store->counters.labels_folded, record.counters.labels_folded);
    for (int i = 0; i < LF_LOSS_COUNT; i++) {
        add_count(&store->counters.lost[i], record.counters.lost[i]);
    }
    double cpu = record.counters.sampled_cpu;
    double each = record.counters.cpu_per_sample;
    if (cpu >= 1 && cpu < (double)LF_FOREVER && each > 0 && each < 2 * LF_HEAVIEST_SAMPLE) {
        lf_store_update_mean_weight(store, cpu, each);
    }
    add_count(&store->findings.dropped, record.findings_dropped);
    for (int i = 0; i < LF_FINDING_KINDS; i++) {
        add_count(&store->findings.made[i], record.findings_made[i]);
    }
    return true;
}

static bool read_process(replay_reader *self, lf_bytes content) {
    lf_replay_process record;
    if (!lf_take(&content, &record, sizeof record) || record.watermark <= 0) {
        return false;
    }
    lf_process *process = lf_processes_add(self->store, record.pid);
    if (process && !process->watermark) {
        process->watermark = lf_time_min(record.watermark, self->reader->end);
        process->is_inherited = true;
    }
    return true;
}

static uint32_t read_stack(replay_reader *self, lf_bytes content, uint16_t *depth) {
    lf_replay_stack record;
    if (!lf_take(&content, &record, sizeof record)) {
        return LF_BROKEN;
    }
    uint32_t parent = LF_NONE;
    *depth = 1;
    if (record.parent != LF_NO_STACK) {
        if (record.parent >= self->reader->stacks.count) {
            return LF_BROKEN;
        }
        if (record.parent >= self->depths.count) {
            return LF_NONE;
        }
        if ((parent = lf_numbering_find(&self->reader->stacks, record.parent)) >= LF_BROKEN) {
            return parent;
        }
        *depth += *(uint16_t *)lf_array_at(&self->depths, record.parent);
    }
    return *depth > LF_MAX_DEPTH ? LF_BROKEN : lf_reader_call(self->reader, parent, record.frame);
}

static bool define_stack(replay_reader *self, lf_bytes content) {
    uint16_t depth = 0;
    uint32_t stack = read_stack(self, content, &depth);
    if (self->depths.count == self->reader->stacks.count) {
        lf_array_append(&self->depths, &depth, 1);
    }
    return lf_numbering_define(&self->reader->stacks, stack);
}

static uint32_t read_thread(replay_reader *self, lf_bytes content) {
    lf_store *store = self->store;
    lf_replay_thread record;
    if (!lf_take(&content, &record, sizeof record) || record.last < 0) {
        return LF_BROKEN;
    }
    lf_processes_register(store, record.id.pid);
    lf_time last = lf_time_min(record.last, self->reader->end);
    uint32_t index = lf_store_other(store, record.id.pid);
    if (record.id.id != LF_NO_THREAD) {
        /* Its process may have ended since the other store wrote this. */
        bool lives = !record.exit && lf_processes_find(store, record.id.pid);
        last = record.exit ? last : self->reader->end;
        uint32_t own = lives ? lf_store_intern_thread(store, record.id)
                             : lf_store_intern_exited(store, record.id, record.exit | 1ULL << 63);
        if (own == LF_NONE) {
            lf_reader_lose(self->reader, LF_LOSS_MEMORY_LIMIT);
            return index;
        }
        index = own;
    }
    lf_thread_entry *thread = lf_store_thread(store, index);
    lf_thread_entry *other = lf_store_thread(store, lf_store_other(store, record.id.pid));
    thread->last = lf_time_max(thread->last, last);
    other->last = lf_time_max(other->last, last);
    if (!thread->name && record.id.id != LF_NO_THREAD) {
        uint32_t name = lf_stacks_string(&store->stacks, content);
        thread->name = name == LF_NONE ? 0 : name;
    }
    return index;
}

/* The entry's source must be below `sources`. */
static bool makes_sense(const replay_reader *self, const lf_bucket_entry *entry, unsigned sources) {
    const lf_key *key = &entry->key;
    return entry->columns[0] >= 0 && entry->columns[1] >= 0 && key->state <= LF_STATE_COUNT &&
           key->holds_gil <= 1 && key->source < sources && key->thread < self->threads.count;
}

/* Gives the key the store's ids. False for a wrong number; its record is still worth keeping. */
static bool read_key(replay_reader *self, lf_key *key) {
    uint32_t thread = lf_numbering_find(&self->threads, key->thread);
    key->thread = thread >= LF_BROKEN ? LF_OTHER_THREAD : thread;
    self->store->sources |= 1U << key->source;
    return lf_reader_key(self->reader, key) && thread != LF_BROKEN;
}

static bool read_block(replay_reader *self, lf_bytes content) {
    lf_replay_block record;
    if (!lf_take(&content, &record, sizeof record)) {
        return false;
    }
    lf_bucket_entry entry = lf_heap_block_entry(&record.block);
    if (!makes_sense(self, &entry, LF_SOURCES) || entry.key.source != LF_SOURCE_HEAP ||
        record.block.time <= 0 || record.block.time > self->reader->end ||
        record.block.slot >= LF_MAX_HEAP_SLOTS) {
        return false;
    }
    bool ok = read_key(self, &record.block.key);
    /* A live process may have its pid by now. */
    lf_heap *heap = lf_processes_find(self->store, record.pid)
                        ? NULL
                        : lf_heaps_intern(self->store, record.pid);
    if (heap) {
        heap->ended = lf_time_clamp(record.ended, 1, self->reader->end);
        lf_heap_put(self->store, heap, record.block);
    }
    return ok;
}

static bool read_traced(replay_reader *self, lf_bytes content) {
    lf_replay_traced record;
    if (!lf_take(&content, &record, sizeof record) || record.first <= 0 ||
        record.last < record.first || record.last > self->reader->end ||
        !makes_sense(self, &record.entry, LF_SOURCE_HEAP)) {
        return false;
    }
    bool ok = read_key(self, &record.entry.key);
    lf_traces_add(self->store, &record.context, record.first, &record.entry);
    lf_traces_add(self->store, &record.context, record.last,
                  &(lf_bucket_entry){record.entry.key, .wall = 0});
    return ok;
}

static bool read_pause(replay_reader *self, lf_bytes content) {
    lf_pause pause;
    if (!lf_take(&content, &pause, sizeof pause) || pause.start <= 0 || pause.end <= pause.start) {
        return false;
    }
    pause.end = lf_time_min(pause.end, self->reader->end);
    lf_pauses_add(self->store, pause);
    return true;
}

static bool read_time(replay_reader *self, lf_bytes content, bool is_span) {
    lf_store *store = self->store;
    lf_replay_time record;
    lf_key *key = &record.entry.key;
    if (!lf_take(&content, &record, sizeof record) || record.start <= 0 ||
        record.start > self->reader->end || record.end <= record.start ||
        !makes_sense(self, &record.entry, is_span ? 1 : LF_SOURCE_HEAP)) {
        return false;
    }
    bool ok = read_key(self, key);
    lf_time end = lf_time_min(record.end, self->reader->end + !is_span);
    lf_store_extend_past(store, key->thread, record.start);
    lf_labels_use(&store->labels, key->labels, end);
    if (is_span) {
        lf_history_add_span(&store->history, (lf_span){*key, record.start, end});
    } else {
        lf_history_add_within(&store->history, record.start, end, record.entry);
    }
    return ok;
}

static bool read_slot(replay_reader *self, lf_bytes content) {
    lf_replay_slot record;
    const lf_timeline_slot *slot = &record.slot;
    if (!lf_take(&content, &record, sizeof record) || slot->start < 0 || slot->end <= slot->start ||
        slot->end > self->reader->end + LF_SECOND || slot->start % LF_SECOND ||
        slot->end % LF_SECOND) {
        return false;
    }
    for (int track = 0; track < LF_TRACKS; track++) {
        if (slot->values[track] < (track < LF_FIRST_PEAK ? 0 : LF_UNMEASURED)) {
            return false;
        }
    }
    lf_timeline_merge_slot(self->store, record.pid, slot);
    return true;
}

static uint32_t take_string(replay_reader *self, lf_bytes *content) {
    lf_bytes text = lf_bytes_of("");
    lf_take_text(content, &text);
    return lf_stacks_string_or_overflow(&self->store->stacks, text);
}

/* Long enough for this store's rules to see a trend again. */
#define INHERITED_FINDINGS_LAST (45 * LF_SECOND)

static bool read_finding(replay_reader *self, lf_bytes content) {
    lf_replay_finding record;
    lf_record_member members[LF_MAX_MEMBERS];
    lf_bytes summary;
    lf_bytes figure;
    if (!lf_take(&content, &record, sizeof record) || record.kind >= LF_FINDING_KINDS ||
        record.start <= 0 || record.start > self->reader->end ||
        !lf_is_within(record.duration, LF_FOREVER) || record.member_count > LF_MAX_MEMBERS ||
        (record.operation_id && !lf_is_id(record.operation_id)) ||
        (record.member_count && !lf_finding_table[record.kind].has_cycle) ||
        !lf_take(&content, members, record.member_count * sizeof *members) ||
        !lf_is_within(record.expires, LF_FOREVER) || !lf_is_within(record.amount, LF_FOREVER) ||
        !lf_is_within(record.baseline_to, LF_FOREVER) ||
        !lf_is_within(record.baseline_from, record.baseline_to) ||
        !lf_take_text(&content, &summary) || !lf_take_text(&content, &figure)) {
        return false;
    }
    lf_finding_member cycle[LF_MAX_MEMBERS];
    lf_finding finding = {
        .shown = {.start = record.start,
                  .duration = record.duration,
                  .pid = record.pid,
                  .thread = record.thread,
                  .ongoing = record.expires > 0,
                  .group = record.group,
                  .amount = record.amount,
                  .baseline_from = record.baseline_from,
                  .baseline_to = record.baseline_to,
                  .certain = record.certain,
                  .member_count = record.member_count,
                  .operation_id = record.operation_id},
        .kind = record.kind,
        .is_inherited = true,
        .subject = record.subject,
        .expires = record.expires ? self->reader->end + INHERITED_FINDINGS_LAST : 0,
        .operation = take_string(self, &content),
        .cycle = cycle,
    };
    finding.detail = take_string(self, &content);
    lf_utf8_clean(finding.figure, sizeof finding.figure, figure);
    lf_utf8_clean(finding.summary, sizeof finding.summary, summary);
    bool ok = lf_reader_stack_or_none(self->reader, record.stack, &finding.shown.stack);
    for (uint32_t i = 0; i < record.member_count; i++) {
        if (members[i].waits_for >= LF_DEADLOCK_WAITS) {
            return false;
        }
        cycle[i] = (lf_finding_member){members[i].thread, take_string(self, &content),
                                       .waits_for = members[i].waits_for};
        cycle[i].lock = take_string(self, &content);
        cycle[i].taken_at = take_string(self, &content);
        ok &= lf_reader_stack_or_none(self->reader, members[i].stack, &cycle[i].stack);
    }
    lf_findings_report(self->store, &finding);
    return ok;
}

static bool read_record(replay_reader *self, lf_record_kind kind, lf_bytes content) {
    switch (kind) {
    case LF_RECORD_FUNCTION:
    case LF_RECORD_LABELS:
        return lf_reader_define(self->reader, NULL, kind, content);
    case LF_RECORD_REPLAY_COUNTS:
        return read_counts(self, content);
    case LF_RECORD_REPLAY_PROCESS:
        return read_process(self, content);
    case LF_RECORD_REPLAY_STACK:
        return define_stack(self, content);
    case LF_RECORD_REPLAY_THREAD:
        return lf_numbering_define(&self->threads, read_thread(self, content));
    case LF_RECORD_REPLAY_TIME:
    case LF_RECORD_REPLAY_SPAN:
        return read_time(self, content, kind == LF_RECORD_REPLAY_SPAN);
    case LF_RECORD_REPLAY_BLOCK:
        return read_block(self, content);
    case LF_RECORD_REPLAY_TRACED:
        return read_traced(self, content);
    case LF_RECORD_REPLAY_PAUSE:
        return read_pause(self, content);
    case LF_RECORD_REPLAY_SLOT:
        return read_slot(self, content);
    case LF_RECORD_REPLAY_FINDING:
        return read_finding(self, content);
    default:
        return false;
    }
}

uint64_t lf_replay_read(lf_reader *reader, const lf_parsed_batch *batch) {
    lf_store *store = reader->store;
    if (reader->end <= store->reset_at || lf_batch_has(batch, LF_RECORD_REPLAY_OPERATIONS)) {
        return 0;
    }
    replay_reader self = {reader,
                          store,
                          {lf_array_of(store->budget, sizeof(uint32_t)), 0},
                          lf_array_of(store->budget, sizeof(uint16_t))};
    uint64_t broken = 0;
    lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    lf_record_kind kind;
    lf_bytes content;
    for (lf_bytes rest = batch->records; lf_record_read(&rest, &kind, &content);) {
        broken += !read_record(&self, kind, content);
    }
    lf_findings_end_round(&store->findings, &reader->pid);
    lf_array_release(&self.threads.ids);
    lf_array_release(&self.depths);
    return broken;
}
