#include "api/routes.h"

#include "api/assets.h"
#include "api/handlers.h"

#define NO_NAMES ((const char *const[]){NULL})
#define WINDOW "last", "from", "to"
#define FILTERS "pid", "label", "thread", "state"

const lf_route lf_routes[] = {
    {"GET", "/healthz", lf_get_health, NO_NAMES, true},
    {"GET", "/metrics", lf_get_metrics, NO_NAMES, false},
    {"GET", "/debug/pprof/profile", lf_get_go_cpu, LF_NAMES("seconds"), false},
    {"GET", "/debug/pprof/heap", lf_get_go_heap, LF_NAMES("seconds", "debug", "gc"), false},
    {"GET", "/debug/pprof/allocs", lf_get_go_allocs, LF_NAMES("seconds", "debug", "gc"), false},
    {"GET", "/debug/pprof/mutex", lf_get_go_mutex, LF_NAMES("seconds", "debug"), false},
    {"GET", "/debug/pprof/block", lf_get_go_block, LF_NAMES("seconds", "debug"), false},
    {"GET", "/debug/pprof/goroutine", lf_get_go_goroutine, LF_NAMES("debug"), false},
    {"GET", "/debug/fgprof", lf_get_go_wall, LF_NAMES("seconds", "format"), false},
    {"GET", "/api/v1/status", lf_get_status, NO_NAMES, false},
    {"POST", "/api/v1/start", lf_post_start, LF_NAMES("hz", "seconds", "native", "heap"), false},
    {"POST", "/api/v1/stop", lf_post_stop, NO_NAMES, false},
    {"POST", "/api/v1/detach", lf_post_detach, NO_NAMES, false},
    {"POST", "/api/v1/reset", lf_post_reset, NO_NAMES, false},
    {"GET", "/api/v1/profile", lf_get_profile,
     LF_NAMES("mode", "format", WINDOW, "seconds", FILTERS, "operation_id", "trace_id", "lines",
              "nest", "by", "width"),
     false},
    {"GET", "/api/v1/stream", lf_get_stream,
     LF_NAMES("mode", "last", FILTERS, "lines", "nest", "by"), false},
    {"GET", "/api/v1/source", lf_get_source,
     LF_NAMES("file", "mode", WINDOW, FILTERS, "operation_id", "trace_id", "nest"), false},
    {"GET", "/api/v1/threads", lf_get_threads, LF_NAMES("native", "pid"), false},
    {"GET", "/api/v1/lanes", lf_get_lanes, LF_NAMES(WINDOW, "pid", "thread", "limit"), false},
    {"GET", "/api/v1/tasks", lf_get_tasks,
     LF_NAMES("pid", "name", "id", "group", "awaited_by", "limit", "offset"), false},
    {"GET", "/api/v1/findings", lf_get_findings, LF_NAMES("pid"), false},
    {"GET", "/api/v1/operations", lf_get_operations, LF_NAMES(WINDOW, "pid"), false},
    {"GET", "/api/v1/processes", lf_get_processes, NO_NAMES, false},
    {"GET", "/api/v1/memory", lf_get_memory, LF_NAMES("pid"), false},
    {"GET", "/api/v1/timeline", lf_get_timeline, LF_NAMES(WINDOW, "pid", "points"), false},
    {"GET", "/api/v1/openapi.json", lf_get_openapi, NO_NAMES, false},
    {0},
};

static const lf_route *find_route(const char *path) {
    const lf_route *route = lf_routes;
    while (route->path && strcmp(route->path, path) != 0) {
        route++;
    }
    return route->path ? route : NULL;
}

bool lf_routes_is_open(const lf_profiler *profiler, const char *path) {
    const lf_route *found = find_route(path);
    return found ? found->is_open : lf_assets_find(profiler->config.assets, path) != NULL;
}

static bool check_method(const lf_request *request, const char *method, lf_reply *reply) {
    bool is_get = !strcmp(method, "GET");
    if (!strcmp(request->method, method) || (is_get && !strcmp(request->method, "HEAD"))) {
        return true;
    }
    lf_problem problem = {0};
    lf_problem_set(&problem, 405, "method_not_allowed", "the method of %s must be %s, not %s",
                   request->path, method, lf_quote(request->method).text);
    lf_reply_problem(reply, &problem);
    reply->allow = is_get ? "GET, HEAD" : method;
    return false;
}

/* A file takes any query: that is the page's own business. */
static void answer_with_asset(const lf_request *request, lf_reply *reply) {
    const lf_asset *asset = lf_assets_find(reply->profiler->config.assets, request->path);
    if (!asset) {
        lf_problem problem = {0};
        lf_problem_set(&problem, 404, "not_found",
                       reply->is_for_go ? "there is nothing at %s: of Go's profiles, liveflame has "
                                          "/debug/pprof/profile, heap, allocs, mutex, block and "
                                          "goroutine, and /debug/fgprof"
                                        : "there is nothing at %s: the dashboard is at /, and "
                                          "/api/v1/openapi.json lists the routes",
                       lf_quote(request->path).text);
        lf_reply_problem(reply, &problem);
    } else if (check_method(request, "GET", reply)) {
        reply->is_asset = true;
        reply->type = lf_assets_type(asset);
        reply->body = (lf_bytes){(const char *)asset->data, asset->size};
    }
}

void lf_routes_answer(lf_request *request, lf_reply *reply) {
    lf_reply_set_path(reply, request->path);
    const lf_route *found = find_route(request->path);
    if (!found) {
        answer_with_asset(request, reply);
    } else if (check_method(request, found->method, reply)) {
        lf_parameters_allow(&request->parameters, found->parameters);
        if (lf_request_is_valid(request)) {
            found->handle(request, reply);
        }
        if (!lf_request_is_valid(request)) {
            lf_reply_problem(reply, &request->parameters.problem);
        }
    }
}
