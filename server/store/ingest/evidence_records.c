#include "store/ingest/evidence_records.h"

static bool read_stall(lf_reader *self, lf_bytes content) {
    lf_record_stall record;
    if (!lf_take(&content, &record, sizeof record) || record.start <= 0 ||
        record.until < record.start || record.thread == LF_NO_THREAD ||
        record.state >= LF_STATE_COUNT || record.is_over > 1 || record.kind >= LF_STALL_KINDS) {
        return false;
    }
    record.start = lf_time_min(record.start, self->end);
    record.until = lf_time_min(record.until, self->end);
    record.cpu_wait = lf_time_clamp(record.cpu_wait, 0, record.until - record.start);
    bool ok = lf_reader_stack_or_none(self, record.stack, &record.stack);
    lf_stalls_update(self->store, self->pid, &record);
    return ok;
}

static bool read_slow_call(lf_reader *self, lf_bytes content) {
    lf_record_slow_call record;
    if (!lf_take(&content, &record, sizeof record) || !lf_is_id(record.call) || record.start <= 0 ||
        record.until < record.start || record.state >= LF_STATE_COUNT || record.is_over > 1) {
        return false;
    }
    record.start = lf_time_min(record.start, self->end);
    record.until = lf_time_min(record.until, self->end);
    bool ok = lf_reader_stack_or_none(self, record.stack, &record.stack);
    if (self->store->rules.on_slow_call) {
        self->store->rules.on_slow_call(self->store, self->pid, &record, content);
    }
    return ok;
}

static bool has_member(const lf_deadlock *deadlock, uint32_t thread) {
    for (uint32_t i = 0; i < deadlock->count; i++) {
        if (deadlock->members[i].thread == thread) {
            return true;
        }
    }
    return false;
}

static bool read_lock(lf_reader *self, const lf_record_member *member, lf_deadlock_member *kept) {
    lf_bytes name = {member->lock, strnlen(member->lock, sizeof member->lock)};
    if (!name.size) {
        return true;
    }
    kept->lock = lf_stacks_string(&self->store->stacks, name);
    if (kept->lock == LF_NONE) {
        kept->lock = LF_OVERFLOW_TEXT;
        lf_reader_lose(self, LF_LOSS_MEMORY_LIMIT);
    }
    return lf_reader_stack_or_none(self, member->origin, &kept->taken_at);
}

static bool read_deadlock(lf_reader *self, lf_bytes content) {
    lf_store *store = self->store;
    lf_record_deadlock record;
    lf_record_member member;
    if (!lf_take(&content, &record, sizeof record) || record.start <= 0 || !content.size ||
        content.size % sizeof member || content.size / sizeof member > LF_MAX_MEMBERS) {
        return false;
    }
    lf_deadlock deadlock = {.id = record.id,
                            .start = lf_time_min(record.start, self->end),
                            .until = self->end,
                            .pid = self->pid};
    bool ok = true;
    while (lf_take(&content, &member, sizeof member)) {
        if (member.thread == LF_NO_THREAD || member.waits_for >= LF_DEADLOCK_WAITS ||
            has_member(&deadlock, member.thread)) {
            return false;
        }
        ok &= lf_reader_stack_or_none(self, member.stack, &member.stack);
        uint32_t known = lf_store_find_thread(store, (lf_thread_id){self->pid, member.thread});
        uint32_t name = known == LF_NONE ? 0 : lf_store_thread(store, known)->name;
        lf_deadlock_member *kept = &deadlock.members[deadlock.count++];
        *kept = (lf_deadlock_member){member.thread, name, member.stack, member.waits_for,
                                     .taken_at = LF_NONE};
        ok &= read_lock(self, &member, kept);
    }
    bool has_room = store->deadlocks.count < lf_store_sixteenths(store, 1) / sizeof deadlock;
    if (!has_room || !lf_array_append(&store->deadlocks, &deadlock, 1)) {
        lf_reader_lose(self, LF_LOSS_MEMORY_LIMIT);
    }
    return ok;
}

static bool read_holder(lf_reader *self, lf_bytes content) {
    lf_store *store = self->store;
    lf_record_holder record;
    lf_bytes waiters;
    if (!lf_take(&content, &record, sizeof record) || record.thread == LF_NO_THREAD ||
        !lf_bytes_split(&content, record.waiters, sizeof(uint32_t), &waiters)) {
        return false;
    }
    lf_holder holder = {record.thread,
                        .lock = lf_stacks_string_or_overflow(&store->stacks, content)};
    bool ok = lf_reader_stack_or_none(self, record.stack, &holder.stack);
    ok &= lf_reader_stack_or_none(self, record.origin, &holder.origin);
    for (uint32_t id; lf_take(&waiters, &id, sizeof id);) {
        uint32_t index = lf_store_find_thread(store, (lf_thread_id){self->pid, id});
        if (id != LF_NO_THREAD && index != LF_NONE) {
            lf_holders_set(store, index, holder);
        }
    }
    return ok;
}

static bool read_evidence(lf_reader *self, lf_bytes content) {
    lf_evidence evidence = {.pid = self->pid, .time = self->end};
    lf_record_evidence *record = &evidence.record;
    if (!lf_take(&content, record, sizeof *record) || record->kind >= LF_FINDING_KINDS ||
        !lf_is_within(record->duration, LF_FOREVER) ||
        !lf_take_text(&content, &evidence.operation)) {
        return false;
    }
    evidence.text = content;
    bool ok = lf_reader_stack_or_none(self, record->stack, &record->stack);
    ok &= lf_reader_stack_or_none(self, record->origin, &record->origin);
    if (self->store->rules.on_evidence) {
        self->store->rules.on_evidence(self->store, &evidence);
    }
    return ok;
}

bool lf_evidence_record_read(lf_reader *reader, lf_record_kind kind, lf_bytes content) {
    return kind == LF_RECORD_STALL       ? read_stall(reader, content)
           : kind == LF_RECORD_SLOW_CALL ? read_slow_call(reader, content)
           : kind == LF_RECORD_DEADLOCK  ? read_deadlock(reader, content)
           : kind == LF_RECORD_HOLDER    ? read_holder(reader, content)
                                         : read_evidence(reader, content);
}
