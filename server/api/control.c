/* The routes that drive the profiler, or tell how it is. */
#include "api/handlers.h"
#include "formats/prometheus.h"

enum { MAX_HZ = 1000 };

/* A detach closes the connection that asked for it. */
#define TIME_TO_REPLY (100 * LF_MILLISECOND)

void lf_get_health(lf_request *request, lf_reply *reply) {
    (void)request;
    reply->type = LF_TEXT_TYPE;
    reply->body = lf_bytes_of("ok");
}

void lf_get_openapi(lf_request *request, lf_reply *reply) {
    (void)request;
    reply->body = lf_bytes_of(lf_openapi);
}

void lf_get_status(lf_request *request, lf_reply *reply) {
    (void)request;
    if (lf_reply_collect(reply, 0, LF_WANTED_NOTHING)) {
        lf_reply_status(reply);
    }
}

static bool flag_or(lf_parameters *parameters, const char *name, bool otherwise) {
    return lf_parameters_text(parameters, name) ? lf_parameters_flag(parameters, name) : otherwise;
}

void lf_post_start(lf_request *request, lf_reply *reply) {
    lf_parameters *parameters = &request->parameters;
    lf_profiler *profiler = reply->profiler;
    lf_sampling sampling = lf_options_sampling(&profiler->config.settings);
    sampling.hz = lf_parameters_whole(parameters, "hz", 1, MAX_HZ, sampling.hz);
    lf_time duration = lf_parameters_duration(parameters, "seconds", LF_MAX_SECONDS, LF_NEVER);
    sampling.native = flag_or(parameters, "native", sampling.native);
    sampling.heap = flag_or(parameters, "heap", sampling.heap);
    /* The workers get the desired state first, so they have applied it when they answer. */
    if (reply->is_pending ||
        (lf_request_is_valid(request) &&
         lf_profiler_start(profiler, sampling, duration, &parameters->problem))) {
        lf_get_status(request, reply);
    }
}

void lf_post_stop(lf_request *request, lf_reply *reply) {
    if (!reply->is_pending) {
        lf_profiler_stop(reply->profiler);
    }
    lf_get_status(request, reply);
}

void lf_post_detach(lf_request *request, lf_reply *reply) {
    (void)request;
    const lf_process_table *processes = &reply->profiler->processes;
    lf_buffer_text(&reply->text, "{\"detached\":[");
    for (uint32_t i = 0, count = 0; i < processes->rows.count; i++) {
        const lf_process_row *row = lf_process_table_at(processes, i);
        if (row->alive && (row->owner || row->is_linked)) {
            lf_buffer_text(&reply->text, count++ ? "," : "");
            lf_buffer_integer(&reply->text, row->pid);
        }
    }
    lf_buffer_text(&reply->text, "]}\n");
    lf_reply_use_text(reply, 200, LF_JSON_TYPE);
    if (reply->status == 200) {
        lf_profiler_detach(reply->profiler, TIME_TO_REPLY);
    }
}

void lf_post_reset(lf_request *request, lf_reply *reply) {
    (void)request;
    if (lf_reply_collect(reply, 0, (lf_wanted){.tasks = LF_TASKS_NOW})) {
        lf_profiler_reset(reply->profiler);
        lf_reply_status(reply);
    }
}

void lf_get_metrics(lf_request *request, lf_reply *reply) {
    const lf_query_scope scope = {.query.last = LF_METRICS_SECONDS * LF_SECOND};
    if (!lf_request_collect(request, reply, 0, LF_WANTED_NOTHING)) {
        return;
    }
    lf_whole_profile recent;
    if (lf_copy_parts(reply->profiler, &scope,
                      LF_PART_FINDINGS | LF_PART_TIMELINE | LF_PART_OPERATIONS | LF_PART_PROCESSES,
                      &recent) != LF_OK) {
        lf_problem_no_memory(&request->parameters.problem);
        return;
    }
    uint64_t made[LF_FINDING_KINDS];
    for (lf_finding_kind kind = 0; kind < LF_FINDING_KINDS; kind++) {
        made[kind] = lf_store_findings_made(reply->profiler->store, kind);
    }
    lf_encode_metrics(&reply->text, &recent, made);
    lf_whole_profile_release(&recent);
    lf_reply_use_text(reply, 200, "text/plain; version=0.0.4; charset=utf-8");
}
