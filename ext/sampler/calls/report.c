/* Writes what is known of calls into the batch. */
#include "sampler/calls/state.h"

#include "base/hash.h"
#include "os/greenlet_set.h"
#include "sampler/calls/queries.h"

/* An ending may have found no room on the scoreboard, or its thread be about to post it. */
#define ENDING_GRACE LF_SECOND

enum { DENSE_INTERVALS = 4 };

static _Atomic lf_time slow_after;

void lf_calls_set_slow_after(lf_time duration) {
    slow_after = duration;
}

static uint64_t id_of(const lf_calls *calls, uint32_t serial) {
    return lf_call_id(lf_batch_pid(calls->shared->batch), serial);
}

static void write_call(lf_calls *calls, lf_record_call record, uint16_t name,
                       const lf_record_wait *waits) {
    char tail[LF_CALL_WAITS * sizeof *waits + LF_MAX_LABEL_SIZE];
    lf_bytes text = lf_scoreboard_value(lf_py_scoreboard, name);
    size_t size = record.waits * sizeof *waits;
    if (size) {
        memcpy(tail, waits, size);
    }
    memcpy(tail + size, text.data, text.size);
    record.until = lf_time_max(record.until, record.start);
    lf_batch_write(calls->shared->batch, LF_RECORD_CALL, &record, sizeof record,
                   (lf_bytes){tail, size + text.size});
}

void lf_report_followed(lf_calls *calls, lf_followed_call *call, lf_call_phase phase,
                        lf_time until) {
    lf_record_wait waits[LF_CALL_WAITS];
    for (size_t i = 0; i < call->wait_count; i++) {
        const lf_location_key *key = lf_calls_location(calls, call->waits[i].location);
        uint32_t chain = lf_chain_or_unsampled(key->chain);
        waits[i] = (lf_record_wait){
            .stack = lf_chain_write(&calls->locations->chains, chain, calls->shared->batch),
            .thread = key->thread,
            .labels = lf_batch_labels(calls->shared->batch, &key->labels),
            .elapsed = call->waits[i].elapsed,
            .undelegated = call->waits[i].undelegated,
        };
    }
    lf_record_call record = {id_of(calls, call->ref.serial), 0, call->start, until, phase,
                             .waits = call->wait_count};
    lf_copy_trace_id(lf_py_scoreboard, call->ref, call->trace_id);
    memcpy(record.trace_id, call->trace_id, sizeof record.trace_id);
    write_call(calls, record, call->ref.name, waits);
    call->wait_count = 0;
    call->is_reported = true;
}

static void write_slow(lf_calls *calls, lf_call_ref ref, lf_record_slow_call record) {
    record.call = id_of(calls, ref.serial);
    record.is_job = lf_scoreboard_pair(lf_py_scoreboard, ref.name)->is_job;
    lf_batch_write(calls->shared->batch, LF_RECORD_SLOW_CALL, &record, sizeof record,
                   lf_scoreboard_value(lf_py_scoreboard, ref.name));
}

static void locate_in_tasks(lf_calls *calls, const lf_followed_call *call,
                            lf_record_slow_call *record) {
    uint32_t location = lf_waits_location(calls, call);
    if (location != LF_NONE) {
        const lf_location_key *key = lf_calls_location(calls, location);
        record->thread = key->thread;
        record->stack = lf_chain_write(&calls->locations->chains, key->chain, calls->shared->batch);
        record->state = LF_STATE_WAITING;
    }
}

static void report_ending(lf_calls *calls, lf_call_ending ending) {
    lf_followed_call *call = lf_followed_find(calls, ending.serial);
    lf_call_ref ref = {ending.serial, LF_NO_SLOT, ending.name};
    lf_time start = lf_calls_time(calls, ending.start_ns);
    lf_time end = lf_calls_time(calls, ending.end_ns);
    if (end - start >= slow_after && calls->shared->is_sampling) {
        lf_record_slow_call slow = {0, start, end, LF_NO_THREAD, LF_NO_STACK, .is_over = true};
        if (call && !call->is_slow) {
            locate_in_tasks(calls, call, &slow);
        }
        write_slow(calls, ref, slow);
    }
    if (!call) {
        lf_record_call record = {id_of(calls, ref.serial), 0, start, end, .phase = LF_CALL_OVER};
        memcpy(record.trace_id, ending.trace_id, sizeof record.trace_id);
        write_call(calls, record, ref.name, NULL);
        return;
    }
    /* A call that is not among the slowest matters only if it has been reported. */
    if (!ending.is_watched || call->is_reported) {
        call->ref.name = ending.name;
        memcpy(call->trace_id, ending.trace_id, sizeof call->trace_id);
        lf_waits_extend(calls, call, calls->shared->is_sampling ? end : 0);
        lf_report_followed(calls, call, LF_CALL_OVER, end);
    }
    lf_followed_remove(calls, call);
}

void lf_report_endings(lf_calls *calls, lf_time now) {
    lf_scoreboard *scoreboard = lf_py_scoreboard;
    for (uint64_t head = scoreboard->ending_head; scoreboard->ending_tail < head;
         scoreboard->ending_tail++) {
        lf_call_ending ending = scoreboard->endings[scoreboard->ending_tail % LF_ENDINGS];
        /* A call that is both watched and among the slowest is posted twice. */
        if (ending.serial != calls->last_ended) {
            report_ending(calls, ending);
        }
        calls->last_ended = ending.serial;
    }
    for (uint32_t i = calls->followed.count; i-- > 0;) {
        lf_followed_call *call = lf_followed_at(calls, i);
        call->vanished = call->vanished || lf_slot_of(scoreboard, call->ref) ? call->vanished : now;
        if (call->vanished && now - call->vanished > ENDING_GRACE) {
            report_ending(calls,
                          (lf_call_ending){call->start * 1000 - calls->offset_ns,
                                           call->vanished * 1000 - calls->offset_ns,
                                           call->ref.serial, call->ref.name, .is_watched = true});
        }
    }
}

static void locate_in_thread(lf_calls *calls, lf_followed_call *call,
                             const lf_shared_thread *thread, lf_record_slow_call *record) {
    lf_thread_sample sample;
    record->thread = thread->id;
    if (lf_thread_was_asleep(thread) && call->reported_tid == thread->tid &&
        call->reported_cpu_ns == thread->asleep_cpu_ns) {
        return;
    }
    call->reported_tid = 0;
    if (calls->shared->read_sleeper(calls->shared, thread, &sample) &&
        sample.result == LF_STACK_READ &&
        lf_labels_have_call(&sample.stack.labels, call->ref.serial)) {
        record->stack = lf_batch_stack(calls->shared->batch, &sample.stack);
        record->state = (uint8_t)sample.state;
        call->reported_tid = thread->tid;
        call->reported_cpu_ns = thread->asleep_cpu_ns;
    } else if (call->has_thread_sample) {
        record->thread = call->thread_sample.thread;
        record->stack = call->thread_sample.stack;
        record->state = call->thread_sample.state;
    }
}

/* A finding goes on showing a wait that has ended, for a quarter of that wait's length and at most
 * a second. Otherwise the finding of a call that ends would blame whatever little the call did
 * after the wait that made it slow. */
static bool keeps_shown_wait(const lf_calls *calls, lf_followed_call *call,
                             const lf_shared_thread *thread, lf_time now) {
    uint64_t wait = !thread ? (uint32_t)(lf_waits_location(calls, call) + 1)
                    : lf_thread_was_asleep(thread)
                        ? lf_hash_word(thread->tid, thread->asleep_cpu_ns)
                        : 0;
    if (!wait || wait != call->shown_wait) {
        lf_time held = call->shown_wait ? call->shown_until - call->shown_since : 0;
        if (now - call->shown_until < lf_time_min(held / 4, LF_SECOND)) {
            return true;
        }
        call->shown_wait = wait;
        call->shown_since = call->is_slow ? now : call->start;
    }
    call->shown_until = now;
    return false;
}

static void report_slow(lf_calls *calls, lf_followed_call *call, lf_time now) {
    lf_record_slow_call record = {0, call->start, now, LF_NO_THREAD, .stack = LF_NO_STACK};
    const lf_shared_thread *thread = lf_followed_thread(calls, call, true);
    if (keeps_shown_wait(calls, call, thread, now)) {
        call->reported_tid = 0;
    } else if (thread) {
        locate_in_thread(calls, call, thread, &record);
    } else {
        call->reported_tid = 0;
        locate_in_tasks(calls, call, &record);
    }
    write_slow(calls, call->ref, record);
    /* Among a crowd of tasks, the next scan may be far off. */
    if (!call->is_slow && !thread) {
        lf_tasks_request_scan(calls->tasks, true);
    }
    call->is_slow = true;
}

/* Reports the calls that the batch has samples of, so that those are kept until they end. */
static void report_sampled(lf_calls *calls, lf_time now) {
    lf_labels labels;
    for (uint32_t number = 1; lf_batch_labels_at(calls->shared->batch, number, &labels); number++) {
        for (size_t i = 0; i < lf_labels_depth(&labels); i++) {
            lf_call_ref ref = labels.calls[i];
            lf_record_call record = {.id = id_of(calls, ref.serial),
                                     .parent = i ? id_of(calls, labels.calls[i - 1].serial) : 0};
            lf_followed_call *call = lf_followed_find(calls, ref.serial);
            lf_slot *slot = call ? NULL : lf_slot_of(lf_py_scoreboard, ref);
            if (call) {
                call->is_reported = true;
            } else if (slot) {
                lf_time start = lf_calls_time(calls, slot->start_ns);
                slot->watched = ref.serial;
                if (slot->serial == ref.serial) {
                    record = (lf_record_call){record.id, record.parent, start, now,
                                              .phase = LF_CALL_SAMPLED};
                    lf_copy_trace_id(lf_py_scoreboard, ref, record.trace_id);
                }
            }
            write_call(calls, record, lf_latest_name(lf_py_scoreboard, ref), NULL);
        }
    }
}

static lf_time percentile(const lf_record_bin *bins, size_t count, uint64_t percent) {
    uint64_t below = 0;
    for (size_t i = 0; i < count; i++) {
        below += bins[i].count;
    }
    size_t at = 0;
    for (below = below * percent / 100; bins[at].count <= below; at++) {
        below -= bins[at].count;
    }
    return lf_bin_middle(bins[at].bin);
}

/* Reading every call that is in flight would be costly, and the fast ones are of no interest. So a
 * call is followed once it is slower than is usual, or has had an eighth of the time of the
 * slowest. Under a load that makes the polls rare, only the slowest tenth are followed. */
static uint32_t least_age_for(const lf_calls *calls, const lf_record_bin *bins, size_t count) {
    lf_time age =
        lf_time_min(2 * percentile(bins, count, 50), lf_bin_middle(bins[count - 1].bin) / 8);
    if (lf_pacer_is_short_of_credit(&calls->polls)) {
        age = lf_time_max(age, percentile(bins, count, 90));
    }
    return (uint32_t)lf_time_min(age, lf_time_min(LF_SECOND, slow_after / 8));
}

static void report_counts(lf_calls *calls, uint32_t index) {
    lf_counter *counter = &lf_py_scoreboard->counters[index];
    struct {
        lf_record_calls record;
        lf_record_bin bins[LF_BINS];
    } head;
    uint32_t count = 0;
    bool has_new_counts =
        counter->has_new_counts && atomic_exchange(&counter->has_new_counts, false);
    for (uint32_t bin = 0; has_new_counts && bin < LF_BINS; bin++) {
        if (counter->bins[bin]) {
            head.bins[count++] = (lf_record_bin){bin, counter->bins[bin]};
        }
    }
    calls->least_age[index] = count ? least_age_for(calls, head.bins, count) : 0;
    if (!count) {
        return;
    }
    calls->is_busy = true;
    head.record = (lf_record_calls){.bins = count};
    /* What finds no room stays on the scoreboard for the next batch. */
    if (!lf_batch_write_if_roomy(calls->shared->batch, LF_RECORD_CALLS, &head,
                                 sizeof head.record + count * sizeof *head.bins,
                                 lf_scoreboard_value(lf_py_scoreboard, counter->name))) {
        counter->has_new_counts = true;
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        counter->bins[head.bins[i].bin] -= head.bins[i].count;
        calls->ended += head.bins[i].count;
    }
}

/* The pages of the scoreboard that are in use. They cannot be refused, so the tasks get less. */
static void charge_scoreboard(lf_calls *calls) {
    const lf_scoreboard *scoreboard = lf_py_scoreboard;
    size_t used =
        scoreboard->text_size + scoreboard->pair_count * sizeof(lf_pair) +
        scoreboard->counter_count * sizeof(lf_counter) + scoreboard->reach * sizeof(lf_slot) +
        (scoreboard->reach ? sizeof scoreboard->renamings + sizeof scoreboard->endings : 0) +
        scoreboard->query_count * sizeof(lf_query_text) +
        (scoreboard->query_count
             ? sizeof scoreboard->query_totals + sizeof scoreboard->running_queries
             : 0);
    calls->scoreboard_budget->used += used - calls->charged;
    calls->charged = used;
}

void lf_calls_report(lf_calls *calls, bool afresh) {
    lf_scoreboard *scoreboard = lf_py_scoreboard;
    if (scoreboard) {
        scoreboard->follows_greenlets = lf_greenlet_set_count();
    }
    if (!scoreboard || !scoreboard->is_used) {
        return;
    }
    lf_time now = lf_clock_now();
    report_sampled(calls, now);
    lf_report_endings(calls, now);
    scoreboard->round++;
    calls->is_busy = scoreboard->running || calls->followed.count || scoreboard->has_new_queries;
    calls->has_slow = false;
    calls->ended = 0;
    calls->posted = scoreboard->ending_tail - calls->reported_tail;
    calls->reported_tail = scoreboard->ending_tail;
    calls->duration = now - lf_batch_began(calls->shared->batch);
    for (uint32_t i = 0; i < scoreboard->counter_count; i++) {
        report_counts(calls, i);
    }
    lf_queries_report(calls->shared);
    for (uint32_t i = 0; i < calls->followed.count; i++) {
        lf_followed_call *call = lf_followed_at(calls, i);
        call->ref.name = lf_latest_name(scoreboard, call->ref);
        call->reported_tid = afresh ? 0 : call->reported_tid;
        call->shown_wait = afresh ? 0 : call->shown_wait;
        if (calls->shared->is_sampling || call->wait_count) {
            lf_report_followed(calls, call, LF_CALL_FOLLOWED,
                               call->vanished ? call->vanished : now);
        }
        if (calls->shared->is_sampling && !call->vanished && now - call->start >= slow_after) {
            report_slow(calls, call, now);
            calls->has_slow = true;
        }
        call->has_thread_sample = false;
    }
    if (calls->followed.capacity > 4 * calls->followed.count + 16) {
        lf_array_trim(&calls->followed);
    }
    lf_batch_count_loss(calls->shared->batch, LF_LOSS_BUFFER_FULL,
                        atomic_exchange(&scoreboard->refused, 0));
    charge_scoreboard(calls);
}

bool lf_calls_are_busy(const lf_calls *calls) {
    return calls->is_busy;
}

bool lf_calls_are_dense(const lf_calls *calls, lf_time interval) {
    return lf_py_scoreboard &&
           (lf_py_scoreboard->running ||
            (lf_time)calls->ended * DENSE_INTERVALS * interval > calls->duration);
}

bool lf_calls_are_urgent(const lf_calls *calls) {
    return calls->has_slow || calls->posted > LF_ENDINGS / 8 || calls->ended > LF_RENAMINGS / 4;
}
