#include "store/tables/holders.h"

#include "store/state.h"

void lf_holders_set(lf_store *store, uint32_t thread, lf_holder holder) {
    lf_thread_entry *waiter = lf_store_thread(store, thread);
    if (memcmp(&waiter->holder, &holder, sizeof holder) != 0) {
        waiter->holder = holder;
        waiter->changed = store->batches;
    }
    waiter->holder_batch = store->batches;
}

void lf_holders_finish(lf_store *store, uint32_t pid) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_live_thread *live = lf_array_at(&store->live, i);
        if (live->pid == pid &&
            lf_store_thread(store, live->index)->holder_batch != store->batches) {
            lf_holders_set(store, live->index, (lf_holder){0});
        }
    }
}

void lf_holders_each_reference(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->live.count; i++) {
        lf_holder *holder = &lf_store_live_thread(store, i)->holder;
        if (holder->thread != LF_NO_THREAD) {
            act(&store->stacks.strings, &holder->lock);
            act(&store->stacks.nodes, &holder->stack);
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
