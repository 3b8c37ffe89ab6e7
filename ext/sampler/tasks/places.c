/* The places where tasks spend time, and the way of that time into a batch. */
#include "sampler/tasks/state.h"

#include "operations/describe.h"
#include "python/context.h"
#include "sampler/calls/calls.h"

enum { OVERFLOW_PLACE = 0, FEWEST_TO_TIDY = 2048, MOST_PIECES = 1024 };

bool lf_places_init(lf_tasks *tasks) {
    tasks->places = lf_table_of(tasks->budget, sizeof(lf_place), sizeof(lf_place_key));
    tasks->tidy_at = FEWEST_TO_TIDY;
    return lf_stacks_init(&tasks->chains, tasks->budget) &&
           lf_table_add(&tasks->places, &(lf_place_key){.chain = LF_OVERFLOW}) == OVERFLOW_PLACE;
}

uint32_t lf_place_of(lf_tasks *tasks, lf_place_key key) {
    uint32_t place = lf_table_intern(&tasks->places, &key);
    return place == LF_NO_ROW ? OVERFLOW_PLACE : place;
}

lf_labels lf_place_labels(const lf_labels *labels) {
    lf_labels kept = *labels;
    size_t depth = lf_labels_depth(labels);
    if (depth) {
        lf_labels_update(lf_py_board, &kept);
        lf_call_ref last = kept.calls[depth - 1];
        bool is_open =
            lf_board_pair(lf_py_board, last.name)->is_unrouted && lf_slot_of(lf_py_board, last);
        memset(kept.calls, 0, sizeof kept.calls);
        kept.calls[0] = is_open ? last : kept.calls[0];
    }
    return kept;
}

void lf_places_add_omitted(lf_tasks *tasks, lf_time elapsed) {
    lf_place *overflow = lf_place_at(tasks, OVERFLOW_PLACE);
    overflow->flat += elapsed * (lf_time)tasks->omitted;
    overflow->nested += elapsed * (lf_time)tasks->omitted;
}

/* False, with the time still owed, if the batch has no room. */
static bool book(lf_sampler_state *watch, lf_record_task_time record, uint32_t chain,
                 const lf_labels *labels) {
    record.labels = lf_batch_labels(watch->batch, labels);
    lf_batch_count_loss(watch->batch, LF_LOSS_MEMORY_LIMIT, chain == LF_OVERFLOW);
    record.stack = lf_chain_write(&watch->tasks->chains, chain, watch->batch);
    return lf_batch_write(watch->batch, LF_RECORD_TASK_TIME, &record, sizeof record, (lf_bytes){0});
}

/* A stack goes with its own labels, which may be another request's than the look found. */
typedef struct {
    uint32_t chain;
    const lf_labels *labels;
} sample;

/* What the thread's samples from the `first` on give to a running task. */
static size_t find_samples(lf_tasks *tasks, lf_place_key key, uint64_t first,
                           sample found[LF_RECENT_SAMPLES]) {
    size_t count = 0;
    uint64_t oldest = tasks->recent_count - lf_time_min(tasks->recent_count, LF_RECENT_SAMPLES);
    for (uint64_t i = first > oldest ? first : oldest; i < tasks->recent_count; i++) {
        if (tasks->recent[i % LF_RECENT_SAMPLES].thread == key.thread) {
            uint32_t whole = tasks->recent[i % LF_RECENT_SAMPLES].chain;
            found[count] = (sample){lf_chain_continue(&tasks->chains, key.chain, whole),
                                    &tasks->recent[i % LF_RECENT_SAMPLES].labels};
            count += found[count].chain != LF_NONE;
        }
    }
    return count;
}

/* A look from outside cannot read a running stack. So the looks say how long a coroutine function
 * ran, and its samples where: those since the last batch, or else earlier ones. */
static void share_out(lf_sampler_state *watch, uint32_t index) {
    lf_tasks *tasks = watch->tasks;
    lf_place owed = *lf_place_at(tasks, index);
    lf_place_at(tasks, index)->flat = lf_place_at(tasks, index)->nested = 0;
    sample samples[LF_RECENT_SAMPLES];
    size_t count = find_samples(tasks, owed.key, tasks->recent_paid, samples);
    count = count ? count : find_samples(tasks, owed.key, 0, samples);
    lf_labels present;
    if (!count) {
        const lf_sampled_thread *thread =
            lf_thread_table_find(&watch->thread_table, (int)owed.key.thread);
        uint32_t last = lf_survey_running(tasks, thread, owed.key.chain, &present);
        samples[count++] =
            last != LF_NONE
                ? (sample){last, &present}
                : (sample){lf_chain_join(&tasks->chains, owed.key.chain, LF_MARKER_UNSAMPLED),
                           &owed.key.labels};
    }
    for (; count; count--) {
        lf_place_key key = {.chain = samples[count - 1].chain,
                            .thread = owed.key.thread,
                            .labels = lf_place_labels(samples[count - 1].labels)};
        lf_place *place = lf_place_at(tasks, lf_place_of(tasks, key));
        lf_time flat = owed.flat / (lf_time)count;
        lf_time nested = owed.nested / (lf_time)count;
        place->flat += flat;
        place->nested += nested;
        owed.flat -= flat;
        owed.nested -= nested;
    }
}

/* Books it evenly from `from` to `to`, in pieces that end on multiples of `width`. */
static void pay(lf_sampler_state *watch, lf_place *place, lf_time from, lf_time to, lf_time width) {
    uint32_t chain = place->key.chain == LF_NONE ? LF_MARKER_UNSAMPLED : place->key.chain;
    while (place->flat || place->nested) {
        lf_time end = width ? lf_time_min(to, from - from % width + width) : to;
        double share = end < to ? (double)(end - from) / (double)(to - from) : 1;
        lf_record_task_time record = {.time = from + (end - from) / 2,
                                      .thread = place->key.thread,
                                      .flat = (lf_time)((double)place->flat * share),
                                      .nested = (lf_time)((double)place->nested * share)};
        if (!book(watch, record, chain, &place->key.labels)) {
            return;
        }
        place->flat -= record.flat;
        place->nested -= record.nested;
        from = end;
    }
}

void lf_places_pay(lf_sampler_state *watch, lf_time from, lf_time now) {
    lf_tasks *tasks = watch->tasks;
    for (uint32_t i = 0, count = tasks->places.rows.count; i < count; i++) {
        const lf_place *place = lf_place_at(tasks, i);
        if (place->key.use == LF_PLACE_RUNNING && (place->flat || place->nested)) {
            share_out(watch, i);
        }
    }
    tasks->recent_paid = tasks->recent_count;
    lf_time owed = 0;
    for (uint32_t i = 0; i < tasks->places.rows.count; i++) {
        lf_place *place = lf_place_at(tasks, i);
        if (place->key.use == LF_PLACE_UNSTARTED) {
            place->flat = place->nested = 0;
        }
        owed += place->flat || place->nested;
    }
    /* The store's buckets are of a second. */
    lf_time width = (1 + (now - from) / LF_SECOND * owed / MOST_PIECES) * LF_SECOND;
    for (uint32_t i = 0; owed && i < tasks->places.rows.count; i++) {
        pay(watch, lf_place_at(tasks, i), from, now, now - from > width ? width : 0);
    }
}

/* Calls `visit` with each reference to a row of `table`, which is the places or the nodes. */
typedef void visitor(lf_table *table, uint32_t *reference);

static void keep(lf_table *table, uint32_t *reference) {
    if (*reference != LF_NONE) {
        *lf_table_mark(table, *reference) = 1;
    }
}

static void renumber(lf_table *table, uint32_t *reference) {
    if (*reference != LF_NONE) {
        lf_table_move(table, reference);
    }
}

static void visit_places(lf_tasks *tasks, visitor *visit) {
    for (uint32_t i = 0; i < tasks->tasks.rows.count; i++) {
        visit(&tasks->places, &lf_task_at(tasks, i)->place);
        visit(&tasks->places, &lf_task_at(tasks, i)->nested);
    }
    lf_calls_visit_places(tasks, visit);
}

static void visit_chains(lf_sampler_state *watch, visitor *visit) {
    lf_tasks *tasks = watch->tasks;
    lf_table *nodes = &tasks->chains.nodes;
    for (uint32_t i = 0; i < tasks->places.rows.count; i++) {
        if (*lf_table_mark(&tasks->places, i)) {
            visit(nodes, &lf_place_at(tasks, i)->key.chain);
        }
    }
    for (size_t i = 0; i < LF_RECENT_SAMPLES; i++) {
        visit(nodes, &tasks->recent[i].chain);
    }
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        visit(nodes, &lf_thread_table_at(&watch->thread_table, i)->tasks.chain);
    }
}

static size_t size_of(const lf_tasks *tasks) {
    return (size_t)tasks->places.rows.count + tasks->chains.nodes.rows.count;
}

void lf_places_tidy(lf_sampler_state *watch) {
    lf_tasks *tasks = watch->tasks;
    bool is_tight = tasks->budget->used > tasks->budget->limit / 8 * 7;
    if (size_of(tasks) < tasks->tidy_at && !(is_tight && size_of(tasks) != tasks->tidied)) {
        return;
    }
    for (uint32_t i = 0; i < tasks->places.rows.count; i++) {
        lf_place *place = lf_place_at(tasks, i);
        place->row.mark = i == OVERFLOW_PLACE || place->flat || place->nested;
    }
    visit_places(tasks, keep);
    lf_table_renumber(&tasks->places);
    visit_places(tasks, renumber);

    lf_stacks_clear_scratch(&tasks->chains);
    visit_chains(watch, keep);
    lf_stacks_renumber(&tasks->chains, true);
    visit_chains(watch, renumber);
    lf_stacks_sweep(&tasks->chains, true);
    lf_table_sweep(&tasks->places);
    tasks->tidied = size_of(tasks);
    tasks->tidy_at = FEWEST_TO_TIDY + 2 * tasks->tidied;
}
