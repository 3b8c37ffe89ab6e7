#include "sampler/tasks/locations.h"

#include "base/hash.h"
#include "python/context_labels.h"
#include "python/tasks/loop_step.h"
#include "sampler/tasks/tasks.h"
#include "scoreboard/label_text.h"

enum { FEWEST_TO_COMPACT = 2048, MOST_RECORDS = 1024 };

/* At more than this many task samples in a hundred periods, only one in a few is kept. */
enum { MANY_SAMPLES = 30, THINNING = 6 };

/* An older sample says nothing of where a task runs now: all of a server's requests may share one
 * coroutine function, and the program may have moved on to other work. */
#define SAMPLE_LIFE (2 * LF_SECOND)

bool lf_locations_init(lf_locations *locations, const lf_shared_state *shared, lf_budget *budget) {
    lf_location_key overflow = {.chain = LF_OVERFLOW};
    locations->shared = shared;
    locations->table = lf_table_of(budget, sizeof(lf_location), sizeof(lf_location_key));
    return lf_stacks_init(&locations->chains.tree, budget) &&
           lf_table_add(&locations->table, &overflow) == LF_OVERFLOW_LOCATION;
}

void lf_locations_release(lf_locations *locations) {
    lf_table_release(&locations->table);
    lf_stacks_release(&locations->chains.tree);
}

uint32_t lf_location_intern(lf_locations *locations, lf_location_key key) {
    uint32_t index = lf_table_intern(&locations->table, &key);
    return index == LF_NO_ROW ? LF_OVERFLOW_LOCATION : index;
}

lf_labels lf_location_labels(const lf_labels *labels) {
    lf_labels kept = *labels;
    kept.query = 0; /* the chain has it */
    kept.trace = (lf_trace_context){0};
    size_t depth = lf_labels_depth(labels);
    if (depth) {
        lf_labels_update(lf_py_scoreboard, &kept);
        lf_call_ref last = kept.calls[depth - 1];
        bool awaits_route = lf_scoreboard_pair(lf_py_scoreboard, last.name)->is_unrouted &&
                            lf_slot_of(lf_py_scoreboard, last);
        memset(kept.calls, 0, sizeof kept.calls);
        kept.calls[0] = awaits_route ? last : kept.calls[0];
    }
    return kept;
}

void lf_locations_on_stack(lf_locations *locations, const lf_shared_thread *thread,
                           const lf_stack *stack, bool is_sample) {
    struct lf_thread_tasks *own = thread->tasks;
    /* A saturated loop has many more samples than its few scans can use. The stack of a thread that
     * sleeps, or is in a long step, is needed all the same. */
    locations->sample_count += is_sample;
    bool is_kept =
        is_sample && (!locations->has_many_samples ||
                      lf_hash_word(stack->step, locations->sample_count) % THINNING == 0);
    bool is_needed = is_kept || !locations->has_many_samples || own->step == stack->step ||
                     thread->position.state != LF_STATE_RUNNING;
    own->chain = is_needed ? lf_chain_of(&locations->chains, stack) : LF_NONE;
    own->has_chain = own->chain != LF_NONE;
    own->step = stack->step;
    if (is_kept && own->has_chain) {
        locations->recent[locations->recent_count++ % LF_RECENT_SAMPLES] = (lf_task_sample){
            thread->position_seen, own->chain, (uint32_t)thread->tid, stack->labels};
    }
}

uint32_t lf_locations_running_chain(lf_locations *locations, const lf_shared_thread *thread,
                                    uint32_t root, lf_labels *labels) {
    if (!thread || !thread->tasks->has_chain) {
        return LF_NONE;
    }
    if (labels) {
        *labels = lf_py_thread_labels(thread->python);
    }
    uint64_t step = 0;
    return lf_py_step_now(thread->python, &step) && step == thread->tasks->step
               ? lf_chain_continue(&locations->chains, root, thread->tasks->chain)
               : LF_NONE;
}

/* The recent samples from the `first` on that lie below a running location, as whole chains. `from`
 * is when the time to be divided began. */
static size_t find_samples(lf_locations *locations, const lf_location_key *key, uint64_t first,
                           lf_time from, lf_task_sample found[LF_RECENT_SAMPLES]) {
    size_t count = 0;
    uint64_t end = locations->recent_count;
    for (uint64_t i = end - lf_time_min(end - first, LF_RECENT_SAMPLES); i < end; i++) {
        found[count] = locations->recent[i % LF_RECENT_SAMPLES];
        if (found[count].thread == key->thread && found[count].time >= from - SAMPLE_LIFE) {
            found[count].chain =
                lf_chain_continue(&locations->chains, key->chain, found[count].chain);
            count += found[count].chain != LF_NONE;
        }
    }
    return count;
}

/* A running stack cannot be read from outside. So the scans say how long a coroutine function ran,
 * and its CPU samples say where: those since the last flush, or else slightly earlier ones. A
 * sample keeps its own labels, which may be those of another request than the scan found. */
static void distribute_running_time(lf_locations *locations, uint32_t index, lf_time from) {
    lf_location running = *lf_location_at(locations, index);
    lf_location_at(locations, index)->flat = lf_location_at(locations, index)->nested = 0;
    lf_task_sample samples[LF_RECENT_SAMPLES];
    size_t count = find_samples(locations, &running.key, locations->recent_flushed, from, samples);
    count = count ? count : find_samples(locations, &running.key, 0, from, samples);
    if (!count) {
        const lf_shared_state *shared = locations->shared;
        const lf_shared_thread *thread = shared->find_thread(shared, (int)running.key.thread);
        lf_task_sample *only = &samples[count++];
        only->chain =
            lf_locations_running_chain(locations, thread, running.key.chain, &only->labels);
        if (only->chain == LF_NONE) {
            only->chain = lf_chain_join(&locations->chains, running.key.chain, LF_MARKER_UNSAMPLED);
            only->labels = running.key.labels;
        }
    }
    for (; count; count--) {
        lf_location_key key = {.chain = samples[count - 1].chain,
                               .thread = running.key.thread,
                               .labels = lf_location_labels(&samples[count - 1].labels)};
        lf_location *exact = lf_location_at(locations, lf_location_intern(locations, key));
        lf_time flat = running.flat / (lf_time)count;
        lf_time nested = running.nested / (lf_time)count;
        exact->flat += flat;
        exact->nested += nested;
        running.flat -= flat;
        running.nested -= nested;
    }
}

static bool has_time(const lf_location *location) {
    return location->flat || location->nested || location->awaits;
}

static bool write_weights(lf_batch *batch, const lf_record_task_time *record) {
    return !(record->flat || record->nested) ||
           lf_batch_write(batch, LF_RECORD_TASK_TIME, record, sizeof *record, (lf_bytes){0});
}

/* Writes one record for each multiple of `width` between `from` and `to`, or with 0 just one. What
 * finds no room in the batch stays for the next. */
static void write_time(lf_locations *locations, lf_location *location, lf_time from, lf_time to,
                       lf_time width) {
    lf_batch *batch = locations->shared->batch;
    const lf_location_key *key = &location->key;
    lf_record_task_time record = {
        .thread = key->thread,
        .labels = lf_batch_labels(batch, &key->labels),
        .stack = lf_chain_write(&locations->chains, lf_chain_or_unsampled(key->chain), batch),
    };
    lf_batch_count_loss(batch, LF_LOSS_MEMORY_LIMIT, key->chain == LF_OVERFLOW);
    while (has_time(location)) {
        lf_time end = width ? lf_time_min(to, from - from % width + width) : to;
        double share = end < to ? (double)(end - from) / (double)(to - from) : 1;
        record.time = from + (end - from) / 2;
        record.flat = (lf_time)((double)location->flat * share);
        record.nested = (lf_time)((double)location->nested * share);
        lf_record_task_time awaits = record;
        awaits.source = LF_SOURCE_AWAITS;
        awaits.flat = (lf_time)((double)location->awaits * share);
        awaits.nested = 0;
        if (!write_weights(batch, &record)) {
            return;
        }
        location->flat -= record.flat;
        location->nested -= record.nested;
        if (!write_weights(batch, &awaits)) {
            return;
        }
        location->awaits -= awaits.flat;
        from = end;
    }
}

void lf_locations_flush(lf_locations *locations, lf_time from, lf_time to) {
    if (to - locations->counted_from >= LF_SECOND) {
        lf_time periods =
            (to - locations->counted_from) / lf_time_max(locations->shared->period, 1);
        locations->has_many_samples = locations->sample_count * 100 > periods * MANY_SAMPLES;
        locations->sample_count = 0;
        locations->counted_from = to;
    }
    lf_time with_time = 0;
    /* This also reaches the locations that it adds. */
    for (uint32_t i = 0; i < locations->table.rows.count; i++) {
        lf_location *location = lf_location_at(locations, i);
        with_time += has_time(location);
        if (location->key.kind == LF_LOCATION_UNSTARTED) {
            location->flat = location->nested = location->awaits = 0;
        } else if (location->key.kind == LF_LOCATION_RUNNING && has_time(location)) {
            distribute_running_time(locations, i, from);
        }
    }
    locations->recent_flushed = with_time ? locations->recent_count : locations->recent_flushed;
    /* The store's buckets are of a second. */
    lf_time width = (1 + (to - from) / LF_SECOND * with_time / MOST_RECORDS) * LF_SECOND;
    for (uint32_t i = 0; with_time && i < locations->table.rows.count; i++) {
        if (has_time(lf_location_at(locations, i))) {
            write_time(locations, lf_location_at(locations, i), from, to,
                       to - from > width ? width : 0);
        }
    }
}

static void visit_chains(void *owner, const lf_table *nodes, lf_table_action *action) {
    lf_locations *locations = owner;
    for (uint32_t i = 0; i < locations->table.rows.count; i++) {
        if (*lf_table_mark(&locations->table, i)) {
            action(nodes, &lf_location_at(locations, i)->key.chain);
        }
    }
    for (size_t i = 0; i < LF_RECENT_SAMPLES; i++) {
        action(nodes, &locations->recent[i].chain);
    }
    for (size_t i = 0; i < locations->shared->thread_count; i++) {
        struct lf_thread_tasks *own = locations->shared->threads[i]->tasks;
        if (own->has_chain) {
            action(nodes, &own->chain);
        }
    }
}

static size_t size_of(const lf_locations *locations) {
    return (size_t)locations->table.rows.count + locations->chains.tree.nodes.rows.count;
}

void lf_locations_compact(lf_locations *locations, lf_references *references, void *owner) {
    lf_table *table = &locations->table;
    bool is_tight = table->rows.budget->used > table->rows.budget->limit / 8 * 7;
    size_t garbage_allowed = is_tight ? 0 : FEWEST_TO_COMPACT + locations->compacted_size;
    if (size_of(locations) <= locations->compacted_size + garbage_allowed) {
        return;
    }
    for (uint32_t i = 0; i < table->rows.count; i++) {
        lf_location *location = lf_location_at(locations, i);
        location->row.mark = i == LF_OVERFLOW_LOCATION || has_time(location) || location->omitted ||
                             location->nested_tasks;
    }
    references(owner, table, lf_table_keep);
    lf_table_renumber(table);
    references(owner, table, lf_table_move);
    lf_chains_compact(&locations->chains, visit_chains, locations);
    lf_table_sweep(table);
    locations->compacted_size = size_of(locations);
}
