#include "profiler/whole_profile.h"

#include "base/fork_gate.h"

/* An answer of the store's takes up to half of what is free. To leave room for others, a part of
 * the budget is held back meanwhile; but never so much that the store would refuse. */
enum { LEAST_FREE = 192 << 10, SMALL_SHARE = 4, LEAST_SHARE = 16 };

/* What a gathered `lf_whole_profile` has for its `owner`. */
typedef struct {
    lf_budget *budget;
    lf_task_list *tasks; /* once there is an encoder; a try that fails leaves them for the next */
} saved_owner;

static void release(lf_whole_profile *saved) {
    saved_owner *owner = saved->owner;
    saved->tasks = owner->tasks;
    lf_whole_profile_free_results(saved);
    lf_operation_table_free((lf_operation_table *)saved->operations);
    lf_free(owner->budget, (void *)saved->processes);
    lf_free(owner->budget, (void *)saved->source);
    lf_free(owner->budget, owner);
}

/* NULL without memory. */
static saved_owner *begin_saved(lf_budget *budget, lf_whole_profile *saved) {
    saved_owner *owner = lf_alloc(budget, sizeof *owner);
    *saved = (lf_whole_profile){.release = owner ? release : NULL, .owner = owner};
    if (owner) {
        owner->budget = budget;
    }
    return owner;
}

size_t lf_hold_back(lf_budget *budget, size_t left) {
    size_t room = lf_budget_room(budget);
    return room > left && lf_budget_take(budget, room - left) ? room - left : 0;
}

/* Leaves one `share`-th of what is free. */
static size_t leave_share(lf_budget *budget, size_t share) {
    size_t left = lf_budget_room(budget) / share;
    return lf_hold_back(budget, left > LEAST_FREE ? left : LEAST_FREE);
}

static bool copy_threads(lf_profiler *profiler, uint32_t pid, lf_whole_profile *saved) {
    size_t held = leave_share(&profiler->answer_budget, SMALL_SHARE);
    lf_thread_list *threads = NULL;
    lf_store_list_threads(profiler->store, NULL, 0, pid, &profiler->answer_budget, &threads);
    saved->threads = threads;
    lf_budget_give(&profiler->answer_budget, held);
    return saved->threads;
}

static bool copy_findings(lf_profiler *profiler, uint32_t pid, lf_whole_profile *saved) {
    size_t held = leave_share(&profiler->answer_budget, SMALL_SHARE);
    lf_finding_list *findings = NULL;
    lf_store_list_findings(profiler->store, pid, &profiler->answer_budget, &findings);
    saved->findings = findings;
    lf_budget_give(&profiler->answer_budget, held);
    return findings;
}

/* The awaits of a trace's tasks are known only to its call, and a slow call is kept for longer. */
static lf_status query_trace(lf_profiler *profiler, const lf_query *query, lf_profile **profile) {
    lf_budget *budget = &profiler->answer_budget;
    uint64_t call = lf_operations_call_of_trace(profiler->operations, query->trace_id);
    bool needs_waits = query->mode == LF_MODE_ALL || lf_mode_table[query->mode].has_waits;
    lf_status outcome =
        call && needs_waits ? LF_INVALID : lf_store_query(profiler->store, query, budget, profile);
    if (outcome == LF_INVALID && call) {
        lf_query of_call = *query;
        memset(of_call.trace_id, 0, sizeof of_call.trace_id);
        outcome = lf_operations_profile(profiler->operations, call, &of_call, budget, profile);
    }
    if (outcome == LF_OK) {
        lf_query_describe(query, &(*profile)->filters);
    }
    return outcome;
}

static lf_status copy_profile(lf_profiler *profiler, const lf_query_scope *scope, size_t share,
                              lf_whole_profile *saved) {
    lf_budget *budget = &profiler->answer_budget;
    size_t held = leave_share(budget, share);
    lf_profile *profile = NULL;
    lf_status outcome = LF_OK;
    if (scope->recording) {
        outcome = lf_recording_profile(scope->recording, &profile);
    } else if (scope->operation_id) {
        outcome = lf_operations_profile(profiler->operations, scope->operation_id, &scope->query,
                                        budget, &profile);
    } else if (lf_is_trace_id(scope->query.trace_id)) {
        outcome = query_trace(profiler, &scope->query, &profile);
    } else {
        outcome = lf_store_query(profiler->store, &scope->query, budget, &profile);
    }
    if (profile && scope->operation_id) {
        lf_filters_set_number(&profile->filters, LF_FILTER_OPERATION_ID, scope->operation_id);
    }
    lf_budget_give(budget, held);
    saved->profile = profile;
    return outcome;
}

static bool copy_timeline(lf_profiler *profiler, const lf_query *window, lf_whole_profile *saved) {
    lf_timeline_chart *timeline = NULL;
    lf_store_timeline(profiler->store, window, LF_DEFAULT_POINTS, &profiler->answer_budget,
                      &timeline);
    saved->timeline = timeline;
    return timeline;
}

static bool copy_operations(lf_profiler *profiler, const lf_query *window,
                            lf_whole_profile *saved) {
    saved->operations =
        lf_operations_table(profiler->operations, window, window->pid, &profiler->answer_budget);
    return saved->operations;
}

static bool copy_processes(lf_profiler *profiler, uint32_t pid, lf_whole_profile *saved) {
    size_t count = 0;
    const lf_process_row *rows = lf_profiler_processes(profiler, &count);
    lf_process_row *copies = lf_alloc(&profiler->answer_budget, (count + 1) * sizeof *copies);
    lf_time skew = lf_clock_skew();
    for (size_t i = 0; copies && i < count; i++) {
        if (!pid || rows[i].pid == pid) {
            lf_process_row *copy = &copies[saved->process_count++];
            *copy = rows[i];
            copy->started += skew;
            copy->ended += copy->ended ? skew : 0;
        }
    }
    saved->processes = copies;
    return copies;
}

/* A window that lies outside all that is kept has shrunk to a point at its edge, and rounding that
 * outward would take in a bucket that was not asked for. */
static lf_query window_of(const lf_profile *profile, const lf_query_scope *scope) {
    if (profile->from == profile->to && (scope->query.has_from || scope->query.has_to)) {
        return scope->query;
    }
    return (lf_query){.has_from = true,
                      .has_to = true,
                      .from = profile->from,
                      .to = profile->to,
                      .pid = scope->query.pid};
}

/* `share` is that of the free memory which the profile may work in. */
static lf_status copy_from_store(lf_profiler *profiler, const lf_query_scope *scope, unsigned parts,
                                 size_t share, lf_whole_profile *saved) {
    lf_query window = scope->query;
    if ((parts & LF_PART_CURRENT) && !copy_threads(profiler, window.pid, saved)) {
        return LF_NO_MEMORY;
    }
    if ((parts & LF_PART_FINDINGS) && !copy_findings(profiler, window.pid, saved)) {
        return LF_NO_MEMORY;
    }
    if (parts & LF_PART_PROFILE) {
        lf_status outcome = copy_profile(profiler, scope, share, saved);
        if (outcome != LF_OK) {
            return outcome;
        }
        window = window_of(saved->profile, scope);
    }
    bool ok = (!(parts & LF_PART_TIMELINE) || copy_timeline(profiler, &window, saved)) &&
              (!(parts & LF_PART_OPERATIONS) || copy_operations(profiler, &window, saved));
    return ok ? LF_OK : LF_NO_MEMORY;
}

static lf_status copy_parts(lf_profiler *profiler, const lf_query_scope *scope, unsigned parts,
                            size_t share, lf_whole_profile *saved) {
    if ((parts & LF_PART_PROCESSES) && !copy_processes(profiler, scope->query.pid, saved)) {
        return LF_NO_MEMORY;
    }
    saved->status = lf_profiler_status(profiler);
    bool were_allowed = lf_allow_forks(true);
    lf_status outcome = copy_from_store(profiler, scope, parts, share, saved);
    lf_allow_forks(were_allowed);
    return outcome;
}

lf_status lf_copy_parts(lf_profiler *profiler, const lf_query_scope *scope, unsigned parts,
                        lf_whole_profile *saved) {
    lf_status outcome = LF_NO_MEMORY;
    for (size_t share = 1; share <= LEAST_SHARE && outcome == LF_NO_MEMORY; share *= 4) {
        if (begin_saved(&profiler->answer_budget, saved)) {
            outcome = copy_parts(profiler, scope, parts, share, saved);
        }
        if (outcome != LF_OK) {
            lf_whole_profile_release(saved);
        }
    }
    return outcome;
}

/* As one block. */
static bool copy_source(lf_budget *budget, const lf_source *source, lf_whole_profile *saved) {
    const char *note = source->note ? source->note : "";
    size_t sizes[] = {strlen(source->file) + 1, strlen(note) + 1, source->text.size};
    lf_source *copy = lf_alloc(budget, sizeof *copy + sizes[0] + sizes[1] + sizes[2]);
    if (!copy) {
        return false;
    }
    char *text = (char *)(copy + 1);
    copy->file = memcpy(text, source->file, sizes[0]);
    copy->note = source->note ? memcpy(text + sizes[0], note, sizes[1]) : NULL;
    if (sizes[2]) {
        copy->text =
            (lf_bytes){memcpy(text + sizes[0] + sizes[1], source->text.data, sizes[2]), sizes[2]};
    }
    copy->changed = source->changed;
    saved->source = copy;
    return true;
}

bool lf_collect_for(lf_collection *collection, const lf_query *query) {
    if (query->mode != LF_MODE_ALL) {
        lf_mode mode = lf_query_has_awaits(query) ? LF_MODE_TASKS : query->mode;
        lf_wanted wanted = lf_wanted_for(mode);
        wanted.threads = query->basis == LF_FROM_CENSUS;
        return lf_collect(collection, 0, wanted);
    }
    lf_budget *budget = &collection->profiler->answer_budget;
    size_t held = leave_share(budget, SMALL_SHARE);
    const lf_task_query totals = {0};
    lf_wanted wanted = LF_WANTED_LISTING(&totals);
    wanted.memory = collection->measures_memory;
    bool is_complete = lf_collect(collection, query->pid, wanted);
    lf_budget_give(budget, held);
    return is_complete;
}

lf_status lf_make_encoder(lf_collection *collection, const lf_query_scope *scope,
                          const lf_encoding *encoding, const lf_source *source,
                          lf_encoder **encoder) {
    lf_budget *budget = &collection->profiler->answer_budget;
    unsigned parts = scope->query.mode == LF_MODE_ALL ? LF_PARTS_ALL : LF_PART_PROFILE;
    lf_status outcome = LF_NO_MEMORY;
    if (parts == LF_PARTS_ALL && !collection->tasks) {
        return outcome;
    }
    for (size_t share = 1; share <= LEAST_SHARE && outcome == LF_NO_MEMORY; share *= 2) {
        lf_whole_profile saved;
        saved_owner *owner = begin_saved(budget, &saved);
        saved.tasks = collection->tasks;
        if (owner && (!source || copy_source(budget, source, &saved))) {
            outcome = copy_parts(collection->profiler, scope, parts, share, &saved);
        }
        bool were_allowed = lf_allow_forks(true);
        if (outcome == LF_OK && !(*encoder = lf_encoder_of(budget, &saved, encoding))) {
            outcome = LF_NO_MEMORY;
        } else if (outcome == LF_OK) {
            owner->tasks = collection->tasks;
            collection->tasks = NULL;
        }
        lf_whole_profile_release(&saved);
        lf_allow_forks(were_allowed);
    }
    return outcome;
}
