#include "api/convert.h"

#include "api/assets.h"
#include "api/query.h"
#include "formats/load/load.h"

static void read_request(lf_parameters *given, lf_load_request *request, lf_encoding *encoding) {
    lf_parameters_allow(given, LF_NAMES("format", "mode", "nest", "lines", "width", "pid", "thread",
                                        "state", "label"));
    request->query = lf_read_scope(given, true).query;
    request->needed = request->query.mode;
    request->needs_mode = lf_parameters_text(given, "mode") != NULL;
    *encoding = lf_read_encoding(given, &request->query);
    request->prefers_lines = lf_lines_by_default(given, encoding->format);
    lf_format_modes modes = lf_format_table[encoding->format].modes;
    if (modes == LF_TAKES_ALL_MODES) {
        request->needed = LF_MODE_ALL;
        request->needs_mode = true;
    } else if (modes == LF_TAKES_ANY_MODE && !request->needs_mode) {
        request->query.mode = LF_MODE_ALL;
    }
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
