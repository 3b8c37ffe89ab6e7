#include "store/tables/holders.h"

#include "store/ingest/batch_reader.h"

static void set_holder(const lf_store *store, lf_thread_entry *waiter, lf_holder holder) {
    if (memcmp(&waiter->holder, &holder, sizeof holder) != 0) {
        waiter->holder = holder;
        waiter->changed = store->batches;
    }
    waiter->holder_batch = store->batches;
}

bool lf_holders_read(lf_reader *reader, lf_bytes content) {
    lf_store *store = reader->store;
    lf_record_holder record;
    lf_bytes waiters;
    if (!lf_take(&content, &record, sizeof record) || record.thread == LF_NO_THREAD ||
        !lf_bytes_split(&content, record.waiters, sizeof(uint32_t), &waiters)) {
        return false;
    }
    lf_holder holder = {record.thread, .lock = lf_stacks_string(&store->stacks, content)};
    holder.lock = holder.lock == LF_NONE ? LF_OVERFLOW_TEXT : holder.lock;
    bool ok = lf_reader_stack_or_none(reader, record.stack, &holder.stack);
    ok &= lf_reader_stack_or_none(reader, record.origin, &holder.origin);
    for (uint32_t id; lf_take(&waiters, &id, sizeof id);) {
        uint32_t index = lf_store_find_thread(store, (lf_thread_id){reader->pid, id});
        if (id != LF_NO_THREAD && index != LF_NONE) {
            set_holder(store, lf_store_thread(store, index), holder);
        }
    }
    return ok;
}

void lf_holders_finish(lf_store *store, uint32_t pid) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_live_thread *live = lf_array_at(&store->live, i);
        lf_thread_entry *thread = live->pid == pid ? lf_store_thread(store, live->index) : NULL;
        if (thread && thread->holder_batch != store->batches) {
            set_holder(store, thread, (lf_holder){0});
        }
    }
}

void lf_holders_each_reference(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_holder *holder = &lf_store_thread(store, lf_store_live(store, i))->holder;
        if (holder->thread == LF_NO_THREAD) {
            continue;
        }
        act(&store->stacks.strings, &holder->lock);
        if (holder->stack != LF_NONE) {
            act(&store->stacks.nodes, &holder->stack);
        }
        if (holder->origin != LF_NONE) {
            act(&store->stacks.nodes, &holder->origin);
        }
    }
}

lf_holder_row lf_holder_shown(const lf_store *store, uint32_t thread) {
    const lf_thread_entry *waiter = lf_store_thread(store, thread);
    const lf_holder *holder = &waiter->holder;
    if (holder->thread == LF_NO_THREAD || waiter->exit_number) {
        return (lf_holder_row){0};
    }
    uint32_t index = lf_store_find_thread(store, (lf_thread_id){waiter->id.pid, holder->thread});
    return (lf_holder_row){
        .name = index == LF_NONE ? "" : lf_store_thread_name(store, index),
        .lock = lf_stacks_text(&store->stacks, holder->lock),
        .id = holder->thread,
        .stack = holder->stack,
        .origin = holder->origin,
    };
}
