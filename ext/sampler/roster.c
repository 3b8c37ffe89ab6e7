#include "sampler/roster.h"

static size_t bucket_of(int tid) {
    return (unsigned)tid % LF_ROSTER_BUCKETS;
}

static void move(lf_roster *roster, lf_watched *thread, size_t index) {
    lf_watched **list = (lf_watched **)roster->list.data;
    lf_watched *other = list[index];
    other->index = thread->index;
    list[other->index] = other;
    thread->index = index;
    list[index] = thread;
}

lf_watched *lf_roster_find(const lf_roster *roster, int tid) {
    lf_watched *thread = roster->buckets[bucket_of(tid)];
    while (thread && thread->tid != tid) {
        thread = thread->next;
    }
    return thread;
}

lf_watched *lf_roster_add(lf_roster *roster, int tid) {
    lf_buffer *list = &roster->list;
    lf_buffer_rewind(list, roster->count * sizeof(lf_watched *));
    lf_watched **slot = (lf_watched **)lf_buffer_extend(list, sizeof(lf_watched *));
    lf_watched *thread = slot ? lf_alloc(list->budget, sizeof *thread) : NULL;
    if (!thread) {
        return NULL;
    }
    *thread = (lf_watched){
        .next = roster->buckets[bucket_of(tid)],
        .index = roster->count++,
        .tid = tid,
        .timer = LF_NO_TIMER,
        .glimpse_timer = LF_NO_TIMER,
        .fine.perf = LF_NO_PERF,
        .still_ns = -1,
        .tasks = {.chain = UINT32_MAX, .has_run = true},
    };
    *slot = roster->buckets[bucket_of(tid)] = thread;
    lf_roster_wake(roster, thread);
    return thread;
}

void lf_roster_wake(lf_roster *roster, lf_watched *thread) {
    if (thread->index >= roster->active) {
        move(roster, thread, roster->active++);
    }
}

void lf_roster_idle(lf_roster *roster, lf_watched *thread) {
    if (thread->index < roster->active) {
        move(roster, thread, --roster->active);
    }
}

void lf_roster_remove(lf_roster *roster, lf_watched *thread) {
    lf_roster_idle(roster, thread);
    move(roster, thread, --roster->count);
    lf_watched **link = &roster->buckets[bucket_of(thread->tid)];
    while (*link != thread) {
        link = &(*link)->next;
    }
    *link = thread->next;
}
