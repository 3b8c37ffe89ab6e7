/* The parameters that say which samples a request is about. */
#include "api/handlers.h"
#include "model/enum_names.h"

uint32_t lf_read_pid(lf_parameters *parameters) {
    return (uint32_t)lf_parameters_whole(parameters, "pid", 1, INT32_MAX, 0);
}

lf_query lf_read_window(lf_parameters *parameters) {
    lf_parameters_exclude(parameters, "last", LF_NAMES("from", "to"));
    lf_query query = {.thread = lf_parameters_text(parameters, "thread")};
    query.pid = lf_read_pid(parameters);
    query.last = lf_parameters_duration(parameters, "last", LF_MAX_SECONDS, 0);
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

static lf_mode read_mode(lf_parameters *parameters, bool takes_all) {
    static const lf_mode modes[] = {LF_MODE_CPU, LF_MODE_WALL, LF_MODE_GIL, LF_MODE_TASKS,
                                    LF_MODE_ALL};
    const char *const *names = LF_NAMES("cpu", "wall", "gil", "tasks", takes_all ? "all" : NULL);
    lf_mode mode = modes[lf_parameters_choice(parameters, "mode", names)];
    bool nest = lf_parameters_flag(parameters, "nest");
    if (nest && mode != LF_MODE_TASKS) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                       "nest=true needs mode=tasks: only tasks can be nested");
    }
    return nest ? LF_MODE_NESTED_TASKS : mode;
}

static void read_filters(lf_parameters *parameters, lf_query *query) {
    query->by_state = lf_parameters_text(parameters, "state") != NULL;
    query->state = (lf_state)lf_parameters_choice(parameters, "state", lf_state_names);
    if (query->by_state && (query->mode == LF_MODE_TASKS || query->mode == LF_MODE_NESTED_TASKS)) {
        lf_problem_set(
            &parameters->problem, 400, "invalid_parameter",
            "state cannot be used with mode=tasks: it is a thread's state, and task time has none");
    }
    query->label = lf_parameters_text(parameters, "label");
    if (query->label && (query->label[0] == ':' || !strchr(query->label, ':'))) {
        lf_parameters_reject(parameters, "label", "KEY:VALUE, such as tenant:acme");
    }
}

lf_query_scope lf_read_scope(lf_parameters *parameters, bool takes_all) {
    lf_parameters_exclude(parameters, "operation_id", LF_NAMES("last", "from", "to", "seconds"));
    lf_query_scope scope = {.query = lf_read_window(parameters)};
    scope.query.mode = read_mode(parameters, takes_all);
    scope.query.lines = lf_parameters_flag(parameters, "lines");
    read_filters(parameters, &scope.query);
    scope.operation_id = lf_parameters_whole(parameters, "operation_id", 1, LF_MAX_ID, 0);
    return scope;
}
