#include "routes/routes.h"

#include "encode/json.h"
#include "net/assets.h"

enum { MAX_HZ = 1000, MAX_WAIT_SECONDS = 3600, MAX_SECONDS = 1000000000 };
enum { DEFAULT_ROWS = 1000, MAX_ROWS = 100000, MAX_OFFSET = 1000000000 };
enum { DEFAULT_LANES = 50, MAX_LANES = 1000, DEFAULT_LANE_SECONDS = 60 };

#define MAX_ID (((uint64_t)1 << 53) - 1)

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_NAMES ((const char *const[]){NULL})

/* A handler reads its parameters, and acts only if they are sound. It tells of a failure in the
 * request's problem. */
typedef void handler(lf_request *request, lf_reply *reply);

static bool is_sound(const lf_request *request) {
    return !request->parameters.problem.status;
}

static bool check_may_wait(lf_request *request) {
    return request->may_wait ||
           lf_problem_set(&request->parameters.problem, 429, "too_many_requests",
                          "too many streams and requests with seconds are open: close one, or "
                          "try again later");
}

static void get_health(lf_request *request, lf_reply *reply) {
    (void)request;
    reply->type = LF_TEXT_TYPE;
    reply->body = lf_bytes_of("ok");
}

static void get_status(lf_request *request, lf_reply *reply) {
    (void)request;
    lf_profiler_collect(reply->profiler, LF_WANTED_NOTHING);
    lf_reply_status(reply);
}

static void post_start(lf_request *request, lf_reply *reply) {
    lf_parameters *parameters = &request->parameters;
    lf_profiler *profiler = reply->profiler;
    unsigned hz = lf_parameters_whole(parameters, "hz", 1, MAX_HZ, profiler->config.settings.hz);
    lf_time duration = lf_parameters_duration(parameters, "seconds", MAX_SECONDS, LF_NEVER);
    bool native = lf_parameters_text(parameters, "native")
                      ? lf_parameters_flag(parameters, "native")
                      : profiler->config.settings.native;
    if (is_sound(request) &&
        lf_profiler_start(profiler, hz, native, duration, &parameters->problem)) {
        lf_reply_status(reply);
    }
}

static void post_stop(lf_request *request, lf_reply *reply) {
    lf_profiler_stop(reply->profiler);
    get_status(request, reply);
}

static void post_reset(lf_request *request, lf_reply *reply) {
    (void)request;
    lf_profiler_reset(reply->profiler);
    lf_reply_status(reply);
}

static void get_threads(lf_request *request, lf_reply *reply) {
    bool native = lf_parameters_flag(&request->parameters, "native");
    if (is_sound(request)) {
        lf_reply_profile(reply, lf_profiler_list_threads(reply->profiler, native),
                         LF_FORMAT_THREADS);
    }
}

static void get_tasks(lf_request *request, lf_reply *reply) {
    lf_parameters *parameters = &request->parameters;
    const char *name = lf_parameters_text(parameters, "name");
    lf_task_query query = {.name = name && *name ? name : NULL};
    query.id = lf_parameters_whole(parameters, "id", 1, MAX_ID, 0);
    query.group = lf_parameters_whole(parameters, "group", 1, MAX_ID, 0);
    query.awaited_by = lf_parameters_whole(parameters, "awaited_by", 1, MAX_ID, 0);
    query.limit = lf_parameters_whole(parameters, "limit", 0, MAX_ROWS, DEFAULT_ROWS);
    query.offset = lf_parameters_whole(parameters, "offset", 0, MAX_OFFSET, 0);
    if (is_sound(request)) {
        lf_reply_profile(reply, lf_profiler_list_tasks(reply->profiler, &query), LF_FORMAT_TASKS);
    }
}

static void get_findings(lf_request *request, lf_reply *reply) {
    (void)request;
    lf_profiler *profiler = reply->profiler;
    lf_profiler_collect(profiler, LF_WANTED_NOTHING);
    lf_profile *findings = NULL;
    lf_status outcome = lf_store_findings(profiler->store, &profiler->answer_budget, &findings);
    lf_reply_profile(reply, outcome == LF_OK ? findings : NULL, LF_FORMAT_FINDINGS);
}

/* `names` is in the order of `modes`, and may end early. */
static lf_mode read_mode(lf_parameters *parameters, const char *const *names) {
    static const lf_mode modes[] = {LF_MODE_CPU, LF_MODE_WALL, LF_MODE_GIL, LF_MODE_TASKS,
                                    LF_MODE_ALL};
    lf_mode mode = modes[lf_parameters_choice(parameters, "mode", names)];
    bool nest = lf_parameters_flag(parameters, "nest");
    if (nest && mode != LF_MODE_TASKS) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                       "nest=true needs mode=tasks: only tasks can be nested");
    }
    return nest ? LF_MODE_NESTED_TASKS : mode;
}

/* The window and the thread. */
static lf_query read_scope(lf_parameters *parameters) {
    lf_parameters_exclude(parameters, "last", NAMES("from", "to"));
    lf_query query = {.thread = lf_parameters_text(parameters, "thread")};
    query.last = lf_parameters_duration(parameters, "last", MAX_SECONDS, 0);
    query.has_from = lf_parameters_point(parameters, "from", &query.from);
    query.has_to = lf_parameters_point(parameters, "to", &query.to);
    if (query.has_from && query.has_to && query.from > query.to) {
        lf_parameters_reject(parameters, "from", "no later than to");
    }
    if (query.thread && !query.thread[0]) {
        lf_parameters_reject(parameters, "thread", "a thread's id or name");
    }
    return query;
}

static lf_query read_query(lf_parameters *parameters, const char *const *modes) {
    lf_query query = read_scope(parameters);
    query.mode = read_mode(parameters, modes);
    query.lines = lf_parameters_flag(parameters, "lines");
    query.by_state = lf_parameters_text(parameters, "state") != NULL;
    query.state = (lf_state)lf_parameters_choice(parameters, "state", lf_state_names);
    if (query.by_state && (query.mode == LF_MODE_TASKS || query.mode == LF_MODE_NESTED_TASKS)) {
        lf_problem_set(
            &parameters->problem, 400, "invalid_parameter",
            "state cannot be used with mode=tasks: it is a thread's state, and task time has none");
    }
    return query;
}

static void get_lanes(lf_request *request, lf_reply *reply) {
    lf_profiler *profiler = reply->profiler;
    lf_query query = read_scope(&request->parameters);
    uint32_t limit =
        lf_parameters_whole(&request->parameters, "limit", 0, MAX_LANES, DEFAULT_LANES);
    if (!query.last && !query.has_from && !query.has_to) {
        query.last = DEFAULT_LANE_SECONDS * LF_SECOND;
    }
    if (is_sound(request)) {
        lf_profiler_collect(profiler, LF_WANTED_NOTHING);
        lf_profile *lanes = NULL;
        lf_status outcome =
            lf_store_lanes(profiler->store, &query, limit, &profiler->answer_budget, &lanes);
        lf_reply_profile(reply, outcome == LF_OK ? lanes : NULL, LF_FORMAT_LANES);
    }
}

static void get_profile(lf_request *request, lf_reply *reply) {
    lf_parameters *parameters = &request->parameters;
    lf_profiler *profiler = reply->profiler;
    lf_parameters_exclude(parameters, "seconds", NAMES("last", "from", "to"));
    lf_query query = read_query(parameters, NAMES("cpu", "wall", "gil", "tasks", "all"));
    lf_time duration = lf_parameters_duration(parameters, "seconds", MAX_WAIT_SECONDS, 0);
    bool folded = lf_parameters_choice(parameters, "format", NAMES("json", "folded")) == 1;
    if (folded && query.mode == LF_MODE_ALL) {
        lf_parameters_reject(parameters, "mode", "cpu, wall, gil or tasks with format=folded");
    }
    if (!is_sound(request)) {
        return;
    }
    reply->format = folded ? LF_FORMAT_FOLDED : LF_FORMAT_JSON;
    /* The headers do not depend on the window, so a HEAD need not sample or wait. */
    if (!duration || !strcmp(request->method, "HEAD")) {
        lf_profiler_collect(profiler, lf_wanted_for(query.mode));
        lf_profile *profile = NULL;
        lf_status outcome =
            lf_store_query(profiler->store, &query, &profiler->answer_budget, &profile);
        lf_reply_profile(reply, outcome == LF_OK ? profile : NULL, reply->format);
    } else if (check_may_wait(request)) {
        reply->wait = lf_profiler_begin_wait(profiler, &query, duration, &parameters->problem);
    }
}

static void get_stream(lf_request *request, lf_reply *reply) {
    lf_problem *problem = &request->parameters.problem;
    lf_profiler *profiler = reply->profiler;
    lf_query query = read_query(&request->parameters, NAMES("cpu", "wall", "gil", "tasks"));
    if (!request->is_upgrade) {
        lf_problem_set(problem, 426, "upgrade_required",
                       "this route is a WebSocket: send a GET with Connection: Upgrade, Upgrade: "
                       "websocket, Sec-WebSocket-Version: 13 and a Sec-WebSocket-Key");
    }
    if (is_sound(request) && check_may_wait(request)) {
        lf_profiler_collect(profiler, LF_WANTED_BY_STREAMS);
        reply->stream = lf_stream_new(profiler->store, &query, &profiler->answer_budget);
        if (!reply->stream) {
            lf_problem_no_memory(problem);
        }
    }
}

typedef struct {
    const char *method;
    const char *path;
    handler *handle;
    const char *const *parameters;
    bool is_open;
} route;

static const route routes[] = {
    {"GET", "/healthz", get_health, NO_NAMES, true},
    {"GET", "/api/v1/status", get_status, NO_NAMES, false},
    {"POST", "/api/v1/start", post_start, NAMES("hz", "seconds", "native"), false},
    {"POST", "/api/v1/stop", post_stop, NO_NAMES, false},
    {"POST", "/api/v1/reset", post_reset, NO_NAMES, false},
    {"GET", "/api/v1/profile", get_profile,
     NAMES("mode", "format", "last", "from", "to", "seconds", "thread", "state", "lines", "nest"),
     false},
    {"GET", "/api/v1/threads", get_threads, NAMES("native"), false},
    {"GET", "/api/v1/lanes", get_lanes, NAMES("last", "from", "to", "thread", "limit"), false},
    {"GET", "/api/v1/tasks", get_tasks,
     NAMES("name", "id", "group", "awaited_by", "limit", "offset"), false},
    {"GET", "/api/v1/findings", get_findings, NO_NAMES, false},
    {"GET", "/api/v1/stream", get_stream, NAMES("mode", "last", "thread", "state", "lines", "nest"),
     false},
};

static const route *find_route(const char *path) {
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        if (!strcmp(routes[i].path, path)) {
            return &routes[i];
        }
    }
    return NULL;
}

bool lf_routes_is_open(const lf_profiler *profiler, const char *path) {
    const route *found = find_route(path);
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
                       "there is nothing at %s: the dashboard is at /, and the routes under "
                       "/api/v1/ are status, start, stop, reset, profile, lanes, threads, tasks, "
                       "findings and stream",
                       lf_quote(request->path).text);
        lf_reply_problem(reply, &problem);
    } else if (check_method(request, "GET", reply)) {
        reply->is_asset = true;
        reply->type = lf_assets_type(asset);
        reply->body = (lf_bytes){(const char *)asset->data, asset->size};
    }
}

void lf_routes_answer(lf_profiler *profiler, lf_request *request, lf_reply *reply) {
    lf_reply_init(reply, profiler);
    const route *found = find_route(request->path);
    if (!found) {
        answer_with_asset(request, reply);
    } else if (check_method(request, found->method, reply)) {
        lf_parameters_allow(&request->parameters, found->parameters);
        if (is_sound(request)) {
            found->handle(request, reply);
        }
        if (!is_sound(request)) {
            lf_reply_problem(reply, &request->parameters.problem);
        }
    }
}
