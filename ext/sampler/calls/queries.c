#include "sampler/calls/queries.h"

#include "model/evidence_record.h"
#include "python/context.h"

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
    const lf_sampler_view *view;
    repeat_site *sites[KEPT_STACKS];
} self;

/* A forked child leaves its parent's sites behind, with the budget that they came from. */
void lf_repeats_use_lock(pthread_mutex_t *lock) {
    memset(&self, 0, sizeof self);
    self.lock = lock;
}

static lf_bytes copy_text(char **into, lf_bytes text) {
    lf_bytes copy = {*into, text.size};
    *into = text.size ? mempcpy(*into, text.data, text.size) : *into;
    return copy;
}

/* The place of the oldest site, or a free one. */
static repeat_site **oldest_place(bool or_free) {
    repeat_site **oldest = NULL;
    for (repeat_site **place = self.sites; place < self.sites + KEPT_STACKS; place++) {
        if (!*place && or_free) {
            return place;
        }
        oldest = *place && (!oldest || (*place)->read_at < (*oldest)->read_at) ? place : oldest;
    }
    return oldest;
}

static void forget(repeat_site **place) {
    lf_free(self.view->budget, *place);
    *place = NULL;
}

/* Forgets the oldest sites until there is room for so much more. */
static bool make_room(size_t size) {
    size_t most = self.view->budget->limit / BUDGET_PER_STACKS;
    for (;;) {
        size_t used = 0;
        for (size_t i = 0; i < KEPT_STACKS; i++) {
            used += self.sites[i] ? self.sites[i]->size : 0;
        }
        if (used + size <= most || size > most) {
            return size <= most;
        }
        forget(oldest_place(false));
    }
}

static repeat_site *new_site(const lf_stack *stack) {
    size_t size = sizeof(repeat_site) + stack->depth * sizeof *stack->frames;
    for (size_t i = 0; i < stack->depth; i++) {
        size += stack->frames[i].name.size + stack->frames[i].file.size;
    }
    repeat_site *site = make_room(size) ? lf_alloc(self.view->budget, size) : NULL;
    if (site) {
        site->size = size;
        site->stack = *stack;
        site->stack.frames = site->frames;
        char *text = (char *)(site->frames + stack->depth);
        for (size_t i = 0; i < stack->depth; i++) {
            site->frames[i] = stack->frames[i];
            site->frames[i].name = copy_text(&text, stack->frames[i].name);
            site->frames[i].file = copy_text(&text, stack->frames[i].file);
        }
    }
    return site;
}

static repeat_site **place_of(uint16_t name, uint16_t query) {
    for (repeat_site **place = self.sites; place < self.sites + KEPT_STACKS; place++) {
        if (*place && (*place)->name == name && (*place)->query == query) {
            return place;
        }
    }
    return NULL;
}

static void note_site(uint16_t name, uint16_t query) {
    repeat_site **place = place_of(name, query);
    lf_time now = lf_clock_now();
    lf_stack stack;
    if ((place && now - (*place)->read_at < STACK_LIFE) ||
        lf_stack_read(self.view->reader, lf_py_now_running(lf_py_this_thread()), LF_THREAD_CALLING,
                      &stack) != LF_STACK_READ) {
        return;
    }
    place = place ? place : oldest_place(true);
    forget(place);
    *place = new_site(&stack);
    if (*place) {
        (*place)->read_at = now;
        (*place)->name = name;
        (*place)->query = query;
    }
}

/* On the program's thread, which never waits for the sampler. */
static bool on_repeat(uint16_t name, uint16_t query) {
    if (pthread_mutex_trylock(self.lock)) {
        return false;
    }
    int error = errno;
    note_site(name, query);
    errno = error;
    pthread_mutex_unlock(self.lock);
    return true;
}

void lf_queries_start(const lf_sampler_view *view) {
    self.view = view;
    if (lf_py_board && self.lock) {
        lf_py_board->on_repeat = on_repeat;
    }
}

/* A middleware may repeat a query before its request has a route. */
static const repeat_site *site_of(lf_repeat repeat) {
    repeat_site **place = place_of(repeat.name, repeat.query);
    for (size_t i = 0; !place && i < KEPT_STACKS; i++) {
        const repeat_site *site = self.sites[i];
        if (site && site->query == repeat.query &&
            lf_board_pair(lf_py_board, site->name)->is_unrouted) {
            return site;
        }
    }
    return place ? *place : NULL;
}

typedef struct {
    char text[LF_MAX_LABEL_SIZE + 1 + LF_MAX_QUERY_SIZE];
    size_t name_size, size;
} name_and_query;

static name_and_query describe(uint16_t name, bool has_separator, uint16_t query) {
    name_and_query tail = {0};
    char *end = tail.text;
    tail.name_size = copy_text(&end, lf_board_value(lf_py_board, name)).size;
    end += has_separator;
    copy_text(&end, lf_board_query(lf_py_board, query));
    tail.size = (size_t)(end - tail.text);
    return tail;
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
    name_and_query tail = describe(repeat.name, true, repeat.query);
    lf_batch_write(batch, LF_RECORD_EVIDENCE, &record, sizeof record,
                   (lf_bytes){tail.text, tail.size});
}

/* What finds no room stays on the board for the next batch. */
static void report_total(lf_batch *batch, lf_query_total *total) {
    uint32_t count = total->count;
    if (!count) {
        return;
    }
    uint32_t key = total->key;
    name_and_query tail = describe((uint16_t)(key >> 16), false, (uint16_t)key);
    int64_t ns = total->ns;
    lf_record_queries record = {(ns + 500) / 1000, count, (uint32_t)tail.name_size};
    if (lf_batch_write_if_roomy(batch, LF_RECORD_QUERIES, &record, sizeof record,
                                (lf_bytes){tail.text, tail.size})) {
        total->ns -= ns;
        total->count -= count;
    } else {
        lf_py_board->has_new_queries = true;
    }
}

void lf_queries_report(const lf_sampler_view *view) {
    lf_board *board = lf_py_board;
    for (uint64_t head = board->repeat_head; board->repeat_tail < head; board->repeat_tail++) {
        report_repeat(view->batch, board->repeats[board->repeat_tail % LF_REPEATS]);
    }
    if (board->has_new_queries && atomic_exchange(&board->has_new_queries, false)) {
        for (size_t i = 0; i < LF_QUERY_TOTALS; i++) {
            report_total(view->batch, &board->query_totals[i]);
        }
    }
}
