#include "sampler/threads/thread_table.h"

static size_t bucket_of(int tid) {
    return (unsigned)tid % LF_THREAD_TABLE_BUCKETS;
}

static void move(lf_thread_table *table, lf_sampled_thread *thread, size_t index) {
    lf_sampled_thread **list = (lf_sampled_thread **)table->list.data;
    lf_sampled_thread *other = list[index];
    other->table.index = thread->table.index;
    list[other->table.index] = other;
    thread->table.index = index;
    list[index] = thread;
}

lf_sampled_thread *lf_thread_table_find(const lf_thread_table *table, int tid) {
    lf_sampled_thread *thread = table->buckets[bucket_of(tid)];
    while (thread && thread->shared.tid != tid) {
        thread = thread->table.next;
    }
    return thread;
}

lf_sampled_thread *lf_thread_table_add(lf_thread_table *table, int tid) {
    lf_shared_state *shared = table->shared;
    lf_buffer *list = &table->list;
    lf_buffer_rewind(list, shared->thread_count * sizeof(lf_sampled_thread *));
    lf_sampled_thread **slot =
        (lf_sampled_thread **)lf_buffer_extend(list, sizeof(lf_sampled_thread *));
    shared->threads = (const lf_shared_thread *const *)list->data; /* each thread's first member */
    lf_sampled_thread *thread = slot ? lf_alloc(list->budget, sizeof *thread) : NULL;
    if (!thread) {
        return NULL;
    }
    thread->shared.tid = tid;
    thread->table.index = shared->thread_count++;
    thread->table.next = table->buckets[bucket_of(tid)];
    *slot = table->buckets[bucket_of(tid)] = thread;
    /* Its turn comes last. */
    thread->table.newer = table->turn ? table->turn : thread;
    thread->table.older = table->turn ? table->turn->table.older : thread;
    thread->table.older->table.newer = thread;
    thread->table.newer->table.older = thread;
    table->turn = thread->table.newer;
    lf_thread_table_activate(table, thread);
    return thread;
}

void lf_thread_table_activate(lf_thread_table *table, lf_sampled_thread *thread) {
    if (!lf_thread_table_is_active(table, thread)) {
        move(table, thread, table->shared->active_count++);
    }
}

void lf_thread_table_deactivate(lf_thread_table *table, lf_sampled_thread *thread) {
    if (lf_thread_table_is_active(table, thread)) {
        move(table, thread, --table->shared->active_count);
        table->shared->deactivations++;
    }
}

lf_sampled_thread *lf_thread_table_next(lf_thread_table *table) {
    lf_sampled_thread *thread = table->turn;
    table->turn = thread->table.newer;
    return thread;
}

void lf_thread_table_remove(lf_thread_table *table, lf_sampled_thread *thread) {
    lf_thread_table_deactivate(table, thread);
    move(table, thread, --table->shared->thread_count);
    lf_sampled_thread **link = &table->buckets[bucket_of(thread->shared.tid)];
    while (*link != thread) {
        link = &(*link)->table.next;
    }
    *link = thread->table.next;
    thread->table.older->table.newer = thread->table.newer;
    thread->table.newer->table.older = thread->table.older;
    if (table->turn == thread) {
        table->turn = table->shared->thread_count ? thread->table.newer : NULL;
    }
}
