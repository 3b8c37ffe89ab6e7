/* The routes that answer with rows: of threads, tasks, findings, processes, operations or time. */
#include "api/handlers.h"

enum { DEFAULT_ROWS = 1000, MAX_ROWS = 100000, MAX_OFFSET = 1000000000 };
enum { DEFAULT_LANES = 50, MAX_LANES = 1000, DEFAULT_LANE_SECONDS = 60 };

void lf_get_threads(lf_request *request, lf_reply *reply) {
    bool native = lf_parameters_flag(&request->parameters, "native");
    uint32_t pid = lf_read_pid(&request->parameters);
    if (lf_request_collect(request, reply, pid, (lf_wanted){.threads = true, .dump = native})) {
        lf_profiler *profiler = reply->profiler;
        lf_thread_list *threads = reply->collection.threads;
        reply->collection.threads = NULL;
        if (!native) {
            lf_store_list_threads(profiler->store, NULL, 0, pid, &profiler->answer_budget,
                                  &threads);
        }
        lf_reply_answer(reply, (lf_whole_profile){.threads = threads}, LF_FORMAT_THREADS,
                        &request->parameters.problem);
    }
}

void lf_get_tasks(lf_request *request, lf_reply *reply) {
    lf_parameters *parameters = &request->parameters;
    const char *name = lf_parameters_text(parameters, "name");
    lf_task_query query = {.name = name && *name ? name : NULL};
    query.id = lf_parameters_whole(parameters, "id", 1, LF_MAX_ID, 0);
    query.group = lf_parameters_whole(parameters, "group", 1, LF_MAX_ID, 0);
    query.awaited_by = lf_parameters_whole(parameters, "awaited_by", 1, LF_MAX_ID, 0);
    query.limit = lf_parameters_whole(parameters, "limit", 0, MAX_ROWS, DEFAULT_ROWS);
    query.offset = lf_parameters_whole(parameters, "offset", 0, MAX_OFFSET, 0);
    uint32_t pid = lf_read_pid(parameters);
    if (lf_request_collect(request, reply, pid, LF_WANTED_LISTING(&query))) {
        lf_task_list *tasks = reply->collection.tasks;
        reply->collection.tasks = NULL;
        lf_reply_answer(reply, (lf_whole_profile){.tasks = tasks}, LF_FORMAT_TASKS,
                        &request->parameters.problem);
    }
}

void lf_get_findings(lf_request *request, lf_reply *reply) {
    lf_profiler *profiler = reply->profiler;
    uint32_t pid = lf_read_pid(&request->parameters);
    if (lf_request_collect(request, reply, 0, LF_WANTED_NOTHING)) {
        lf_finding_list *findings = NULL;
        lf_store_list_findings(profiler->store, pid, &profiler->answer_budget, &findings);
        lf_reply_answer(reply, (lf_whole_profile){.findings = findings}, LF_FORMAT_FINDINGS,
                        &request->parameters.problem);
    }
}

void lf_get_lanes(lf_request *request, lf_reply *reply) {
    lf_profiler *profiler = reply->profiler;
    lf_query query = lf_read_window(&request->parameters);
    uint32_t limit =
        lf_parameters_whole(&request->parameters, "limit", 0, MAX_LANES, DEFAULT_LANES);
    if (!query.last && !query.has_from && !query.has_to) {
        query.last = DEFAULT_LANE_SECONDS * LF_SECOND;
    }
    if (lf_request_collect(request, reply, 0, LF_WANTED_NOTHING)) {
        lf_lanes *lanes = NULL;
        lf_store_lanes(profiler->store, &query, limit, &profiler->answer_budget, &lanes);
        lf_reply_answer(reply, (lf_whole_profile){.lanes = lanes}, LF_FORMAT_LANES,
                        &request->parameters.problem);
    }
}

void lf_get_timeline(lf_request *request, lf_reply *reply) {
    lf_profiler *profiler = reply->profiler;
    lf_query query = lf_read_window(&request->parameters);
    uint32_t points =
        lf_parameters_whole(&request->parameters, "points", 1, LF_MAX_POINTS, LF_DEFAULT_POINTS);
    if (lf_request_collect(request, reply, 0, LF_WANTED_NOTHING)) {
        lf_timeline_chart *timeline = NULL;
        lf_store_timeline(profiler->store, &query, points, &profiler->answer_budget, &timeline);
        lf_reply_answer(reply, (lf_whole_profile){.timeline = timeline}, LF_FORMAT_TIMELINE,
                        &request->parameters.problem);
    }
}

static void reply_with_part(lf_request *request, lf_reply *reply, unsigned part, lf_format format,
                            lf_wanted wanted) {
    const lf_query_scope scope = {.query = lf_read_window(&request->parameters)};
    if (!lf_request_collect(request, reply, wanted.memory ? scope.query.pid : 0, wanted)) {
        return;
    }
    lf_whole_profile saved;
    if (lf_copy_parts(reply->profiler, &scope, part, &saved) == LF_OK) {
        reply->encoder = lf_encoder_of(&reply->profiler->answer_budget, &saved,
                                       &(lf_encoding){.format = format});
    }
    if (!reply->encoder) {
        lf_problem_no_memory(&request->parameters.problem);
    }
}

void lf_get_processes(lf_request *request, lf_reply *reply) {
    reply_with_part(request, reply, LF_PART_PROCESSES, LF_FORMAT_PROCESSES, LF_WANTED_NOTHING);
}

void lf_get_memory(lf_request *request, lf_reply *reply) {
    reply_with_part(request, reply, LF_PART_PROCESSES, LF_FORMAT_MEMORY,
                    (lf_wanted){.memory = true});
}

void lf_get_operations(lf_request *request, lf_reply *reply) {
    reply_with_part(request, reply, LF_PART_OPERATIONS, LF_FORMAT_OPERATIONS, LF_WANTED_NOTHING);
}
