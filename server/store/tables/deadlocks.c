#include "store/tables/deadlocks.h"

#include "store/ingest/batch_reader.h"

static bool has_member(const lf_deadlock *deadlock, uint32_t thread) {
    for (uint32_t i = 0; i < deadlock->count; i++) {
        if (deadlock->members[i].thread == thread) {
            return true;
        }
    }
    return false;
}

static bool read_lock(lf_reader *reader, const lf_record_member *member, lf_deadlock_member *kept) {
    lf_bytes name = {member->lock, strnlen(member->lock, sizeof member->lock)};
    if (!name.size) {
        return true;
    }
    kept->lock = lf_stacks_string(&reader->store->stacks, name);
    if (kept->lock == LF_NONE) {
        kept->lock = LF_OVERFLOW_TEXT;
        lf_reader_lose(reader, LF_LOSS_MEMORY_LIMIT);
    }
    return lf_reader_stack_or_none(reader, member->origin, &kept->taken_at);
}

bool lf_deadlocks_read(lf_reader *reader, lf_bytes content) {
    lf_store *store = reader->store;
    lf_record_deadlock record;
    lf_record_member member;
    if (!lf_take(&content, &record, sizeof record) || record.start <= 0 || !content.size ||
        content.size % sizeof member || content.size / sizeof member > LF_MAX_MEMBERS) {
        return false;
    }
    lf_deadlock deadlock = {.id = record.id,
                            .start = lf_time_min(record.start, reader->end),
                            .until = reader->end,
                            .pid = reader->pid};
    bool ok = true;
    while (lf_take(&content, &member, sizeof member)) {
        if (member.thread == LF_NO_THREAD || member.waits_for >= LF_DEADLOCK_WAITS ||
            has_member(&deadlock, member.thread)) {
            return false;
        }
        ok &= lf_reader_stack_or_none(reader, member.stack, &member.stack);
        uint32_t known = lf_store_find_thread(store, (lf_thread_id){reader->pid, member.thread});
        uint32_t name = known == LF_NONE ? 0 : lf_store_thread(store, known)->name;
        lf_deadlock_member *kept = &deadlock.members[deadlock.count++];
        *kept = (lf_deadlock_member){member.thread, name, member.stack, member.waits_for,
                                     .taken_at = LF_NONE};
        ok &= read_lock(reader, &member, kept);
    }
    bool has_room = store->deadlocks.count < lf_store_sixteenths(store, 1) / sizeof deadlock;
    if (!has_room || !lf_array_append(&store->deadlocks, &deadlock, 1)) {
        lf_reader_lose(reader, LF_LOSS_MEMORY_LIMIT);
    }
    return ok;
}
