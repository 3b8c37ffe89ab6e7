#include "sampler/calls/queries.h"

#include "python/context_labels.h"
#include "sampler/accounting/stack_copy.h"

#include <errno.h>

enum { KEPT_STACKS = 16, BUDGET_PER_STACKS = 16 };

/* A stack is read again after this long, in case the query has come to be repeated elsewhere. */
#define STACK_LIFE (10 * LF_SECOND)

/* Where a query was repeated. It has copies of its frames and their texts. */
typedef struct {
    lf_time read_at;
    size_t size;
    uint16_t name, query;
    lf_stack stack;
    lf_stack_frame frames[];
} repeat_site;

static struct {
    pthread_mutex_t *lock;
    const lf_shared_state *shared;
    repeat_site *sites[KEPT_STACKS]; /* oldest first */
    size_t count, size;
} self;

/* A forked child leaves its parent's sites behind, with the budget that they came from. */
void lf_queries_use_lock(pthread_mutex_t *lock) {
    memset(&self, 0, sizeof self);
    self.lock = lock;
}

static void forget(size_t index) {
    self.size -= self.sites[index]->size;
    lf_free(self.shared->budget, self.sites[index]);
    for (self.count--; index < self.count; index++) {
        self.sites[index] = self.sites[index + 1];
    }
}

/* `self.count` if there is none. */
static size_t find_site(uint16_t name, uint16_t query) {
    size_t i = 0;
    while (i < self.count && (self.sites[i]->name != name || self.sites[i]->query != query)) {
        i++;
    }
    return i;
}

static void read_site(uint16_t name, uint16_t query) {
    size_t known = find_site(name, query);
    lf_time now = lf_clock_now();
    lf_stack stack;
    if ((known < self.count && now - self.sites[known]->read_at < STACK_LIFE) ||
        lf_stack_read(self.shared->reader, lf_py_now_running(lf_py_this_thread()),
                      LF_THREAD_CALLING, &stack) != LF_STACK_READ) {
        return;
    }
    if (known < self.count) {
        forget(known);
    }
    size_t size = sizeof(repeat_site) + lf_stack_copy_size(&stack, false);
    size_t most = self.shared->budget->limit / BUDGET_PER_STACKS;
    while (size <= most && (self.count == KEPT_STACKS || self.size + size > most)) {
        forget(0);
    }
    repeat_site *site = size <= most ? lf_alloc(self.shared->budget, size) : NULL;
    if (site) {
        *site = (repeat_site){now, size, name, .query = query};
        site->stack = lf_stack_copy(&stack, false, site->frames);
        self.sites[self.count++] = site;
        self.size += size;
    }
}

/* On the program's thread, which never waits for the sampler. */
static bool on_repeat(uint16_t name, uint16_t query) {
    if (pthread_mutex_trylock(self.lock)) {
        return false;
    }
    int error = errno;
    read_site(name, query);
    errno = error;
    pthread_mutex_unlock(self.lock);
    return true;
}

void lf_queries_start(const lf_shared_state *shared) {
    self.shared = shared;
    if (lf_py_scoreboard && self.lock) {
        lf_py_scoreboard->on_repeat = on_repeat;
    }
}

/* A middleware may repeat a query before its request has a route. */
static const repeat_site *site_of(lf_repeat repeat) {
    size_t known = find_site(repeat.name, repeat.query);
    for (size_t i = 0; known == self.count && i < self.count; i++) {
        const repeat_site *site = self.sites[i];
        if (site->query == repeat.query &&
            lf_scoreboard_pair(lf_py_scoreboard, site->name)->is_unrouted) {
            return site;
        }
    }
    return known < self.count ? self.sites[known] : NULL;
}

static void report_repeat(lf_batch *batch, lf_repeat repeat) {
    const repeat_site *site = site_of(repeat);
    lf_record_evidence record = {
        .duration = repeat.ns / 1000,
        .kind = LF_FINDING_REPEATED_QUERY,
        .thread = LF_NO_THREAD,
        .stack = site ? lf_batch_stack(batch, &site->stack) : LF_NO_STACK,
        .origin = LF_NO_STACK,
        .count = repeat.count,
    };
    lf_batch_write_evidence(batch, record, lf_scoreboard_value(lf_py_scoreboard, repeat.name),
                            lf_scoreboard_query(lf_py_scoreboard, repeat.query));
}

/* What finds no room stays on the scoreboard for the next batch. */
static void report_total(lf_batch *batch, lf_query_total *total) {
    uint32_t count = total->count;
    if (!count) {
        return;
    }
    uint32_t key = total->key;
    int64_t ns = total->ns;
    lf_bytes name = lf_scoreboard_value(lf_py_scoreboard, (uint16_t)(key >> 16));
    struct {
        lf_record_queries record;
        char name[LF_MAX_LABEL_SIZE];
    } head = {.record = {(ns + 500) / 1000, count, (uint32_t)name.size}};
    memcpy(head.name, name.data, name.size);
    if (lf_batch_write_if_roomy(batch, LF_RECORD_QUERIES, &head, sizeof head.record + name.size,
                                lf_scoreboard_query(lf_py_scoreboard, (uint16_t)key))) {
        total->ns -= ns;
        total->count -= count;
    } else {
        lf_py_scoreboard->has_new_queries = true;
    }
}

void lf_queries_report(const lf_shared_state *shared) {
    lf_scoreboard *scoreboard = lf_py_scoreboard;
    for (uint64_t head = scoreboard->repeat_head; scoreboard->repeat_tail < head;
         scoreboard->repeat_tail++) {
        report_repeat(shared->batch, scoreboard->repeats[scoreboard->repeat_tail % LF_REPEATS]);
    }
    if (scoreboard->has_new_queries && atomic_exchange(&scoreboard->has_new_queries, false)) {
        for (size_t i = 0; i < LF_QUERY_TOTALS; i++) {
            report_total(shared->batch, &scoreboard->query_totals[i]);
        }
    }
}
