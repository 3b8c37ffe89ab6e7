#include "sampler/threads/thread_table.h"

static size_t bucket_of(int tid) {
    return (unsigned)tid % LF_THREAD_TABLE_BUCKETS;
}

static void move(lf_thread_table *thread_table, lf_sampled_thread *thread, size_t index) {
    lf_sampled_thread **list = (lf_sampled_thread **)thread_table->list.data;
    lf_sampled_thread *other = list[index];
    other->index = thread->index;
    list[other->index] = other;
    thread->index = index;
    list[index] = thread;
    thread_table->view->threads = (const lf_thread_view *const *)list;
    thread_table->view->thread_count = thread_table->count;
    thread_table->view->active_count = thread_table->active;
}

lf_sampled_thread *lf_thread_table_find(const lf_thread_table *thread_table, int tid) {
    lf_sampled_thread *thread = thread_table->buckets[bucket_of(tid)];
    while (thread && thread->tid != tid) {
        thread = thread->next;
    }
    return thread;
}

lf_sampled_thread *lf_thread_table_add(lf_thread_table *thread_table, int tid) {
    lf_buffer *list = &thread_table->list;
    lf_buffer_rewind(list, thread_table->count * sizeof(lf_sampled_thread *));
    lf_sampled_thread **slot =
        (lf_sampled_thread **)lf_buffer_extend(list, sizeof(lf_sampled_thread *));
    lf_sampled_thread *thread = slot ? lf_alloc(list->budget, sizeof *thread) : NULL;
    if (!thread) {
        return NULL;
    }
    *thread = (lf_sampled_thread){
        .next = thread_table->buckets[bucket_of(tid)],
        .index = thread_table->count++,
        .tid = tid,
        .timer = LF_NO_TIMER,
        .glimpse_timer = LF_NO_TIMER,
        .fine.perf = LF_NO_PERF,
        .still_ns = -1,
    };
    thread->view.runs = 1;
    thread->view.tasks = &thread->tasks;
    thread->view.stalls = &thread->stalls;
    thread->view.deadlocks = &thread->deadlocks;
    *slot = thread_table->buckets[bucket_of(tid)] = thread;
    lf_thread_table_wake(thread_table, thread);
    return thread;
}

void lf_thread_table_wake(lf_thread_table *thread_table, lf_sampled_thread *thread) {
    if (thread->index >= thread_table->active) {
        move(thread_table, thread, thread_table->active++);
    }
}

void lf_thread_table_idle(lf_thread_table *thread_table, lf_sampled_thread *thread) {
    if (thread->index < thread_table->active) {
        move(thread_table, thread, --thread_table->active);
    }
}

void lf_thread_table_remove(lf_thread_table *thread_table, lf_sampled_thread *thread) {
    lf_thread_table_idle(thread_table, thread);
    move(thread_table, thread, --thread_table->count);
    lf_sampled_thread **link = &thread_table->buckets[bucket_of(thread->tid)];
    while (*link != thread) {
        link = &(*link)->next;
    }
    *link = thread->next;
}
