/* The calls that are kept. One stays until five slower ones of its name have ended after it: so
 * every window that reaches to now has its true slowest, at the price of some dozens a name. */
#include "store/operations/state.h"

enum { MAX_SAMPLES = 1024, MAX_TEXTS = 16 << 10, MAX_CALLS = 4096, FEWEST_TO_SWEEP = 1024 };

/* The record of a call's end can be lost, or its process stop sampling. */
#define MAX_SILENCE (600 * LF_SECOND)

/* When memory is short, a call that is this old counts as half as slow. */
#define HALF_LIFE (600 * LF_SECOND)

static lf_time duration_of(const lf_kept_call *call) {
    return call->until - call->start;
}

static uint32_t *list_of(const lf_operations *self, uint16_t name) {
    return &lf_name_at(self, name)->last_call;
}

static void link_call(lf_operations *self, lf_kept_call *call) {
    call->earlier = *list_of(self, call->name);
    *list_of(self, call->name) = (uint32_t)(call - lf_kept_call_at(self, 0)) + 1;
}

bool lf_calls_would_keep(const lf_operations *self, uint16_t name, lf_time duration, lf_time end) {
    unsigned slower_calls = 0;
    for (uint32_t next = *list_of(self, name); next && slower_calls < LF_SLOWEST_CALLS;) {
        const lf_kept_call *other = lf_kept_call_at(self, next - 1);
        slower_calls +=
            duration_of(other) >= duration && other->until / LF_SECOND >= end / LF_SECOND;
        next = other->earlier;
    }
    return slower_calls < LF_SLOWEST_CALLS;
}

/* Windows are of whole seconds, so within one the order of their ends does not matter. */
static bool beats(const lf_kept_call *one, const lf_kept_call *other) {
    return one->until / LF_SECOND >= other->until / LF_SECOND &&
           (duration_of(one) > duration_of(other) ||
            (duration_of(one) == duration_of(other) && one->id < other->id));
}

void lf_calls_end(lf_operations *self, lf_kept_call *call) {
    for (uint32_t next = *list_of(self, call->name); next;) {
        lf_kept_call *other = lf_kept_call_at(self, next - 1);
        other->slower_calls += other->slower_calls < LF_SLOWEST_CALLS && beats(call, other);
        call->slower_calls += call->slower_calls < LF_SLOWEST_CALLS && beats(other, call);
        next = other->earlier;
    }
    call->phase = LF_CALL_OVER;
    link_call(self, call);
}

lf_kept_call *lf_calls_add(lf_operations *self, uint64_t id) {
    uint32_t index =
        self->calls.rows.count < 2 * MAX_CALLS ? lf_table_add(&self->calls, &id) : LF_NO_ROW;
    if (index == LF_NO_ROW) {
        self->lost++;
        return NULL;
    }
    lf_kept_call *call = lf_kept_call_at(self, index);
    call->samples = lf_array_of(self->budget, sizeof(lf_call_sample));
    call->texts = lf_array_of(self->budget, 1);
    return call;
}

lf_bytes lf_kept_call_text(const lf_kept_call *call, uint32_t at) {
    uint32_t size = 0;
    if (at == LF_NONE) {
        return (lf_bytes){0};
    }
    const char *start = lf_array_at(&call->texts, at);
    memcpy(&size, start, sizeof size);
    return (lf_bytes){start + sizeof size, size};
}

static uint32_t keep_text(lf_kept_call *call, lf_bytes text) {
    uint32_t size = (uint32_t)text.size;
    uint32_t at = 0;
    while (size && at < call->texts.count) {
        lf_bytes known = lf_kept_call_text(call, at);
        if (known.size == size && !memcmp(known.data, text.data, size)) {
            return at;
        }
        at += (uint32_t)(sizeof size + known.size);
    }
    if (!size || at + text.size > MAX_TEXTS ||
        !lf_array_reserve(&call->texts, sizeof size + size)) {
        return LF_NONE;
    }
    lf_array_append(&call->texts, &size, sizeof size);
    lf_array_append(&call->texts, text.data, size);
    return at;
}

static uint32_t find_sample(const lf_kept_call *call, const lf_call_sample *like) {
    for (uint32_t i = 0; i < call->samples.count; i++) {
        const lf_call_sample *known = lf_call_sample_at(call, i);
        if (known->stack == like->stack && known->thread == like->thread &&
            known->labels == like->labels && known->state == like->state &&
            known->holds_gil == like->holds_gil) {
            return i;
        }
    }
    return LF_NONE;
}

uint32_t lf_calls_add_sample(lf_operations *self, lf_kept_call *call, lf_call_sample like,
                             lf_bytes labels, lf_bytes thread_name) {
    lf_call_weights added = like.weights;
    like.weights = (lf_call_weights){0};
    like.labels = keep_text(call, labels);
    uint32_t index = find_sample(call, &like);
    if (index == LF_NONE && call->samples.count >= MAX_SAMPLES) {
        like = (lf_call_sample){LF_OVERFLOW, LF_NO_THREAD, LF_NONE, .state = like.state,
                                .holds_gil = like.holds_gil};
        thread_name = (lf_bytes){0};
        index = find_sample(call, &like);
    }
    if (index == LF_NONE) {
        like.thread_name = keep_text(call, thread_name);
        index = lf_array_append(&call->samples, &like, 1) ? call->samples.count - 1 : LF_NONE;
    }
    if (index != LF_NONE) {
        lf_call_weights *sums = &lf_call_sample_at(call, index)->weights;
        lf_call_weight_add(&sums->cpu, added.cpu);
        lf_call_weight_add(&sums->wall, added.wall);
        lf_call_weight_add(&sums->tasks, added.tasks);
    }
    self->lost += index == LF_NONE || like.stack == LF_OVERFLOW;
    return index;
}

/* A running call that was dropped comes back with the next batch, and has other samples then. */
static void detach_open_spans(lf_operations *self) {
    for (uint32_t i = 0; i < self->threads.rows.count; i++) {
        lf_call_thread *thread = lf_table_at(&self->threads, i);
        for (uint32_t k = 0; k < thread->call_count; k++) {
            if (!lf_kept_call_find(self, thread->calls[k].id)) {
                thread->calls[k].call_sample = LF_NONE;
            }
        }
    }
}

static void drop_gone(lf_operations *self) {
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        lf_kept_call *call = lf_kept_call_at(self, i);
        call->row.mark = call->phase != LF_CALL_GONE && call->slower_calls < LF_SLOWEST_CALLS &&
                         !(lf_kept_call_runs(call) && call->until < self->now - MAX_SILENCE);
        if (!call->row.mark) {
            lf_array_release(&call->samples);
            lf_array_release(&call->texts);
        }
    }
    if (lf_table_renumber(&self->calls) == self->calls.rows.count) {
        return;
    }
    lf_table_sweep(&self->calls);
    detach_open_spans(self);
    lf_calls_relist(self);
}

void lf_calls_relist(lf_operations *self) {
    for (uint32_t i = 0; i < self->names.rows.count; i++) {
        *list_of(self, (uint16_t)i) = 0;
    }
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        if (lf_kept_call_at(self, i)->phase == LF_CALL_OVER) {
            link_call(self, lf_kept_call_at(self, i));
        }
    }
}

static void visit_stacks(lf_operations *self, lf_table_action *act) {
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        lf_kept_call *call = lf_kept_call_at(self, i);
        for (uint32_t j = 0; j < call->samples.count; j++) {
            act(&self->stacks.nodes, &lf_call_sample_at(call, j)->stack);
        }
    }
}

static void sweep_stacks(lf_operations *self) {
    lf_stacks_clear_scratch(&self->stacks);
    visit_stacks(self, lf_table_keep);
    lf_stacks_renumber(&self->stacks, true);
    visit_stacks(self, lf_table_move);
    lf_stacks_sweep(&self->stacks, true);
    self->swept = self->stacks.nodes.rows.count;
}

/* Ranks a call for eviction: the slower and the newer, the higher. One that runs may yet be the
 * slowest. */
static int worth_of(const lf_operations *self, const lf_kept_call *call) {
    lf_time worth = duration_of(call) / (1 + (self->now - call->until) / HALF_LIFE);
    return (int)lf_bin_of(worth >> call->slower_calls) + (lf_kept_call_runs(call) ? LF_BINS : 0);
}

static void drop_a_quarter(lf_operations *self) {
    uint32_t counts[2 * LF_BINS] = {0};
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        counts[worth_of(self, lf_kept_call_at(self, i))]++;
    }
    uint32_t left = self->calls.rows.count / 4 + 1;
    int bar = 0;
    for (; counts[bar] < left; bar++) {
        left -= counts[bar];
    }
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        lf_kept_call *call = lf_kept_call_at(self, i);
        int worth = worth_of(self, call);
        if (worth < bar || (worth == bar && left)) {
            left -= worth == bar;
            self->lost += lf_kept_call_runs(call);
            call->phase = LF_CALL_GONE;
        }
    }
    drop_gone(self);
}

/* Leaves the counts their share, and the next batch some room. */
static bool is_tight(const lf_operations *self) {
    size_t counts = (size_t)self->counts.capacity * sizeof(lf_operation_counts);
    return self->budget->used - counts > self->budget->limit / 2;
}

void lf_calls_tidy(lf_operations *self) {
    drop_gone(self);
    uint32_t nodes = self->stacks.nodes.rows.count;
    if (nodes > 2 * self->swept + FEWEST_TO_SWEEP || (is_tight(self) && nodes > self->swept)) {
        sweep_stacks(self);
    }
    while (self->calls.rows.count > (is_tight(self) ? 0 : MAX_CALLS)) {
        drop_a_quarter(self);
        sweep_stacks(self);
    }
}
