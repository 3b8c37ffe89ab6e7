#include "api/convert.h"

#include "api/assets.h"
#include "api/parameters.h"
#include "formats/encoder.h"
#include "formats/load/load.h"
#include "formats/text/report.h"
#include "model/enum_names.h"

static lf_mode read_mode(lf_parameters *given, lf_format format) {
    static const char *const names[] = {"cpu", "wall", "gil", "tasks", "all", NULL};
    size_t index = lf_parameters_choice(given, "mode", names);
    lf_mode mode = names[index + 1] ? (lf_mode)index : LF_MODE_ALL;
    if (mode == LF_MODE_ALL && format >= LF_FORMAT_FOLDED && format <= LF_FORMAT_SPEEDSCOPE) {
        lf_parameters_reject(given, "mode", "cpu, wall, gil or tasks in this format");
    }
    if (!lf_parameters_flag(given, "nest")) {
        return mode;
    }
    if (mode != LF_MODE_TASKS) {
        lf_parameters_reject(given, "nest", "false unless mode is tasks");
    }
    return LF_MODE_NESTED_TASKS;
}

static void read_filters(lf_parameters *given, lf_mode mode, lf_query *query) {
    query->pid = (uint32_t)lf_parameters_whole(given, "pid", 1, UINT32_MAX, 0);
    query->thread = lf_parameters_text(given, "thread");
    query->label = lf_parameters_text(given, "label");
    if (query->label && !strchr(query->label, ':')) {
        lf_parameters_reject(given, "label", "KEY:VALUE");
    }
    query->by_state = lf_parameters_text(given, "state") != NULL;
    query->state = (lf_state)lf_parameters_choice(given, "state", lf_state_names);
    if (query->by_state && (mode == LF_MODE_TASKS || mode == LF_MODE_NESTED_TASKS)) {
        lf_parameters_reject(given, "state", "left out with mode tasks, whose time has none");
    }
}

static void read_request(lf_parameters *given, lf_load_request *request, lf_encoding *encoding) {
    lf_parameters_allow(given, (const char *[]){"format", "mode", "nest", "lines", "width", "pid",
                                                "thread", "state", "label", NULL});
    lf_format format = (lf_format)lf_parameters_choice(given, "format", lf_export_names);
    lf_mode mode = read_mode(given, format);
    bool has_mode = lf_parameters_text(given, "mode") != NULL;
    encoding->format = format;
    encoding->mode = mode;
    encoding->width = (unsigned)lf_parameters_whole(given, "width", LF_TEXT_MIN_WIDTH,
                                                    LF_TEXT_MAX_WIDTH, LF_TEXT_WIDTH);

    bool takes_all = format == LF_FORMAT_TEXT || format == LF_FORMAT_HTML ||
                     (format == LF_FORMAT_JSON && !has_mode);
    request->query.mode = takes_all ? LF_MODE_ALL : mode;
    request->query.lines = lf_parameters_flag(given, "lines");
    request->query.split = format == LF_FORMAT_PPROF;
    read_filters(given, mode, &request->query);
    bool needs_all = mode == LF_MODE_ALL || format == LF_FORMAT_HTML;
    request->needs = needs_all ? (1U << LF_MODE_ALL) - 1 : (unsigned)has_mode << mode;
}

static unsigned answer(lf_buffer *out, unsigned outcome, const char *message) {
    lf_buffer_text(out, message);
    return out->failed ? LF_CANNOT_CONVERT : outcome;
}

static unsigned encode(lf_saved *saved, const lf_encoding *encoding, lf_buffer *out) {
    enum { CHUNK_SIZE = 64 << 10 };
    lf_encoder *encoder = lf_encoder_of(out->budget, saved, encoding);
    if (!encoder) {
        return LF_CANNOT_CONVERT;
    }
    for (char *chunk; (chunk = lf_buffer_extend(out, CHUNK_SIZE));) {
        size_t size = lf_encoder_read(encoder, chunk, CHUNK_SIZE);
        lf_buffer_rewind(out, out->size - CHUNK_SIZE + size);
        if (size < CHUNK_SIZE) {
            break;
        }
    }
    lf_encoder_free(encoder);
    return out->failed ? LF_CANNOT_CONVERT : LF_CONVERTED;
}

unsigned lf_saved_convert(lf_bytes file, const lf_parameter *parameters, size_t count,
                          const lf_asset *assets, lf_buffer *out) {
    lf_parameters given = {0};
    for (size_t i = 0; i < count; i++) {
        lf_parameters_add(&given, parameters[i].name, parameters[i].value);
    }
    lf_load_request request = {0};
    lf_encoding encoding = {0};
    read_request(&given, &request, &encoding);
    if (given.problem.status) {
        return answer(out, LF_BAD_PARAMETER, given.problem.message);
    }
    const lf_asset *page = lf_assets_find(assets, "/offline.html");
    encoding.page = page ? (lf_bytes){(const char *)page->data, page->size} : (lf_bytes){0};

    lf_saved saved;
    lf_load_error error;
    lf_status status = lf_saved_load(file, &request, out->budget, &saved, &error);
    if (status) {
        return status == LF_INVALID ? answer(out, LF_BAD_FILE, error.text) : LF_CANNOT_CONVERT;
    }
    return encode(&saved, &encoding, out);
}
