/* The routes that answer with samples: as an export, a stream, or the weights of a file's lines. */
#include "api/assets.h"
#include "api/handlers.h"
#include "api/source.h"

enum { MAX_WAIT_SECONDS = 3600, GO_SECONDS = 30 };

static bool check_may_wait(lf_request *request) {
    return request->may_wait ||
           lf_problem_set(&request->parameters.problem, 429, "too_many_requests",
                          "too many streams and requests with seconds are open: close one, or "
                          "try again later");
}

/* True once the reply's wait has recorded the next `duration`. */
static bool record(lf_request *request, lf_reply *reply, const lf_query *query, lf_time duration) {
    lf_problem *problem = &request->parameters.problem;
    if (!reply->wait && !(check_may_wait(request) &&
                          (reply->wait = lf_profiler_begin_wait(reply->profiler, problem)))) {
        return false;
    }
    if (!reply->wait->recording) {
        if (!lf_reply_collect(reply, 0, lf_wanted_for(query->mode))) {
            return false;
        }
        lf_collection_release(&reply->collection);
        if (!lf_profiler_begin_recording(reply->profiler, reply->wait, query, duration)) {
            return lf_problem_no_memory(problem);
        }
    }
    reply->is_pending = lf_clock_now() < reply->wait->until;
    return !reply->is_pending;
}

/* Of the next `duration`, unless that is 0. */
static void export(lf_request *request, lf_reply *reply, lf_query_scope scope,
                   const lf_encoding *encoding, lf_time duration) {
    if (!lf_request_is_valid(request)) {
        return;
    }
    /* The headers do not depend on the window, so a HEAD need not sample or wait. */
    if (duration && strcmp(request->method, "HEAD") != 0) {
        if (!record(request, reply, &scope.query, duration)) {
            return;
        }
        scope.recording = reply->wait->recording;
    }
    /* Measuring takes the allocator's locks, which a thread that is ending the process may hold. */
    reply->collection.measures_memory =
        !request->is_local && lf_format_table[encoding->format].has_lists;
    if (lf_reply_collect_for(reply, &scope.query)) {
        lf_reply_export(reply, &scope, encoding, NULL, &request->parameters.problem);
    }
}

void lf_get_profile(lf_request *request, lf_reply *reply) {
    lf_parameters *parameters = &request->parameters;
    lf_parameters_exclude(parameters, "seconds", LF_NAMES("last", "from", "to"));
    lf_query_scope scope = lf_read_scope(parameters, true);
    lf_time duration = lf_parameters_duration(parameters, "seconds", MAX_WAIT_SECONDS, 0);
    lf_encoding encoding = lf_read_encoding(parameters, &scope.query);
    scope.query.lines |= lf_lines_by_default(parameters, encoding.format);
    encoding.page = lf_assets_offline_page(reply->profiler->config.assets);
    if (lf_format_table[encoding.format].needs_page && !encoding.page.size) {
        lf_problem_set(&parameters->problem, 404, "not_found",
                       "format=html needs the dashboard, and this build has none");
    }
    export(request, reply, scope, &encoding, duration);
}

static void export_as_go(lf_request *request, lf_reply *reply, lf_mode mode) {
    lf_parameters *parameters = &request->parameters;
    bool folded = lf_parameters_choice(parameters, "format", LF_NAMES("pprof", "folded")) == 1;
    lf_time duration =
        lf_parameters_duration(parameters, "seconds", MAX_WAIT_SECONDS, GO_SECONDS * LF_SECOND);
    const lf_query_scope scope = {.query = {.mode = mode, .lines = !folded, .split = !folded}};
    const lf_encoding encoding = {
        .format = folded ? LF_FORMAT_FOLDED : LF_FORMAT_PPROF, .mode = mode, .scraped = true};
    export(request, reply, scope, &encoding, duration);
}

void lf_get_go_cpu(lf_request *request, lf_reply *reply) {
    export_as_go(request, reply, LF_MODE_CPU);
}

void lf_get_go_wall(lf_request *request, lf_reply *reply) {
    export_as_go(request, reply, LF_MODE_WALL);
}

/* All since the start, which only rises; or with `seconds`, what the next seconds add. */
static void export_go_totals(lf_request *request, lf_reply *reply, lf_go_profile go, lf_mode mode) {
    lf_parameters_choice(&request->parameters, "debug", LF_NAMES("0"));
    lf_time duration = lf_parameters_duration(&request->parameters, "seconds", MAX_WAIT_SECONDS, 0);
    const lf_query query = {
        .mode = lf_mode_table[mode].unit == LF_UNIT_BYTES ? LF_MODE_ALL : mode,
        .basis = duration ? LF_FROM_HISTORY : LF_FROM_TOTALS,
        .lines = true,
        .by_state = duration && go == LF_GO_BLOCK,
        .state = LF_STATE_LOCK_WAIT,
    };
    const lf_encoding encoding = {LF_FORMAT_PPROF, mode, .scraped = true, .go = go};
    export(request, reply, (lf_query_scope){.query = query}, &encoding, duration);
}

void lf_get_go_heap(lf_request *request, lf_reply *reply) {
    export_go_totals(request, reply, LF_GO_HEAP, LF_MODE_HEAP);
}

void lf_get_go_allocs(lf_request *request, lf_reply *reply) {
    export_go_totals(request, reply, LF_GO_ALLOCS, LF_MODE_ALLOC);
}

void lf_get_go_mutex(lf_request *request, lf_reply *reply) {
    export_go_totals(request, reply, LF_GO_MUTEX, LF_MODE_CONTENTION);
}

void lf_get_go_block(lf_request *request, lf_reply *reply) {
    export_go_totals(request, reply, LF_GO_BLOCK, LF_MODE_WALL);
}

void lf_get_go_goroutine(lf_request *request, lf_reply *reply) {
    lf_parameters_choice(&request->parameters, "debug", LF_NAMES("0"));
    const lf_query query = {LF_MODE_TASKS, LF_FROM_CENSUS, .lines = true};
    const lf_encoding encoding = {LF_FORMAT_PPROF, query.mode, .scraped = true,
                                  .go = LF_GO_GOROUTINE};
    export(request, reply, (lf_query_scope){.query = query}, &encoding, 0);
}

void lf_get_stream(lf_request *request, lf_reply *reply) {
    lf_problem *problem = &request->parameters.problem;
    lf_profiler *profiler = reply->profiler;
    lf_query_scope scope = lf_read_scope(&request->parameters, false);
    if (!request->is_upgrade) {
        lf_problem_set(problem, 426, "upgrade_required",
                       "this route is a WebSocket: send a GET with Connection: Upgrade, Upgrade: "
                       "websocket, Sec-WebSocket-Version: 13 and a Sec-WebSocket-Key");
    }
    if (lf_request_is_valid(request) && check_may_wait(request) &&
        lf_request_collect(request, reply, 0, LF_WANTED_BY_STREAMS)) {
        reply->stream = lf_stream_new(profiler->store, &scope.query, &profiler->answer_budget);
        if (!reply->stream) {
            lf_problem_no_memory(problem);
        }
    }
}

/* In Unix microseconds: of that process, or else of the oldest that lives. */
static lf_time start_of(lf_profiler *profiler, uint32_t pid) {
    size_t count = 0;
    const lf_process_row *rows = lf_profiler_processes(profiler, &count);
    for (size_t i = 0; i < count; i++) {
        if (pid ? rows[i].pid == pid : rows[i].alive) {
            return rows[i].started + lf_clock_skew();
        }
    }
    return LF_NEVER;
}

void lf_get_source(lf_request *request, lf_reply *reply) {
    lf_parameters *parameters = &request->parameters;
    lf_profiler *profiler = reply->profiler;
    lf_query_scope scope = lf_read_scope(parameters, false);
    scope.query.lines = true;
    const char *file = lf_parameters_text(parameters, "file");
    if (!file || !*file) {
        lf_parameters_reject(parameters, "file", "the file of a sampled frame");
        return;
    }
    if (!lf_request_is_valid(request) || !lf_reply_collect_for(reply, &scope.query)) {
        return;
    }
    if (!lf_store_names_file(profiler->store, file)) {
        lf_problem_set(&parameters->problem, 404, "not_found",
                       "no sampled Python frame names the file %s: give a frame's file exactly",
                       lf_quote(file).text);
        return;
    }
    lf_source_file found;
    lf_source_read(&found, file, profiler->config.roots, &profiler->answer_budget);
    const lf_source source = {
        .file = file,
        .note = found.note[0] ? found.note : NULL,
        .text = {found.text.data, found.text.size},
        .changed = !found.note[0] && found.modified > start_of(profiler, scope.query.pid),
    };
    lf_reply_export(reply, &scope, &(lf_encoding){.format = LF_FORMAT_SOURCE}, &source,
                    &request->parameters.problem);
    lf_buffer_release(&found.text);
}
