#include "api/query.h"

#include "formats/text/layout.h"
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
    const char *names[LF_MODE_ALL + 2] = {0};
    lf_mode modes[LF_MODE_ALL + 1];
    size_t count = 0;
    for (lf_mode mode = 0; mode <= LF_MODE_ALL; mode++) {
        if (mode == LF_MODE_ALL ? takes_all : lf_mode_is_offered(mode)) {
            names[count] = lf_name_of_mode(mode);
            modes[count++] = mode;
        }
    }
    lf_mode mode = modes[lf_parameters_choice(parameters, "mode", names)];
    if (!lf_parameters_flag(parameters, "nest")) {
        return mode;
    }
    for (lf_mode nested = 0; nested < LF_MODE_ALL; nested++) {
        if (lf_mode_table[nested].nested &&
            !strcmp(lf_name_of_mode(nested), lf_name_of_mode(mode))) {
            return nested;
        }
    }
    lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                   "nest=true needs mode=tasks: only tasks can be nested");
    return mode;
}

static void read_filters(lf_parameters *parameters, lf_query *query) {
    query->by_state = lf_parameters_text(parameters, "state") != NULL;
    query->state = (lf_state)lf_parameters_choice(parameters, "state", lf_state_names);
    if (query->by_state && query->mode != LF_MODE_ALL &&
        !lf_source_has_state(lf_mode_table[query->mode].source)) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                       "state cannot be used with mode=%s: it is a thread's state, and %s has none",
                       lf_name_of_mode(query->mode), lf_mode_table[query->mode].noun);
    }
    query->label = lf_parameters_text(parameters, "label");
    if (query->label && (query->label[0] == ':' || !strchr(query->label, ':'))) {
        lf_parameters_reject(parameters, "label", "KEY:VALUE, such as tenant:acme");
    }
}

static void read_trace_id(lf_parameters *parameters, uint8_t id[LF_TRACE_ID_SIZE]) {
    const char *text = lf_parameters_text(parameters, "trace_id");
    if (text && !(lf_trace_id_parse(text, id) && lf_is_trace_id(id))) {
        lf_parameters_reject(parameters, "trace_id", "32 hexadecimal digits that are not all 0");
    }
}

lf_query_scope lf_read_scope(lf_parameters *parameters, bool takes_all) {
    lf_parameters_exclude(parameters, "operation_id", LF_NAMES("last", "from", "to", "seconds"));
    lf_query_scope scope = {.query = lf_read_window(parameters)};
    scope.query.mode = read_mode(parameters, takes_all);
    scope.query.lines = lf_parameters_flag(parameters, "lines");
    read_filters(parameters, &scope.query);
    lf_parameters_exclude(parameters, "trace_id", LF_NAMES("operation_id", "seconds"));
    read_trace_id(parameters, scope.query.trace_id);
    scope.query.by_operation = lf_parameters_text(parameters, "by") != NULL;
    lf_parameters_choice(parameters, "by", LF_NAMES("operation"));
    scope.operation_id = lf_parameters_whole(parameters, "operation_id", 1, LF_MAX_ID, 0);
    return scope;
}

lf_encoding lf_read_encoding(lf_parameters *parameters, lf_query *query) {
    const char *names[LF_EXPORTS + 1] = {0};
    for (size_t i = 0; i < LF_EXPORTS; i++) {
        names[i] = lf_format_table[i].name;
    }
    lf_encoding encoding = {(lf_format)lf_parameters_choice(parameters, "format", names),
                            .mode = query->mode};
    const lf_format_info *format = &lf_format_table[encoding.format];
    encoding.width =
        lf_parameters_whole(parameters, "width", LF_TEXT_MIN_WIDTH, LF_TEXT_MAX_WIDTH, 0);
    if (encoding.width && !format->has_width) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter", "width needs format=text");
    }
    if (format->modes == LF_TAKES_ALL_MODES) {
        encoding.mode = query->mode = LF_MODE_ALL;
    } else if (format->modes == LF_TAKES_ALL_RANKS_ONE) {
        encoding.mode = query->mode == LF_MODE_ALL ? LF_MODE_CPU : query->mode;
        query->mode = LF_MODE_ALL;
    } else if (format->modes == LF_TAKES_ONE_MODE && query->mode == LF_MODE_ALL) {
        read_mode(parameters, false); /* for its refusal, which lists the modes */
    }
    query->split = format->is_detailed;
    query->has_links = format->has_links;
    return encoding;
}

bool lf_lines_by_default(const lf_parameters *parameters, lf_format format) {
    return lf_format_table[format].is_detailed && !lf_parameters_text(parameters, "lines");
}
