#include "api/convert.h"

#include "api/assets.h"
#include "api/query.h"
#include "formats/load/load.h"
#include "formats/load/merge.h"
#include "formats/text/diff.h"
#include "formats/text/replicas.h"

static void read_request(lf_parameters *given, lf_load_request *request, lf_encoding *encoding) {
    if (lf_parameters_text(given, "trace_id")) {
        lf_problem_set(&given->problem, 400, "invalid_parameter",
                       "a saved profile keeps no traces: ask the running service for trace_id");
    }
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

static unsigned refuse(lf_buffer *out, unsigned outcome, const char *const *words) {
    for (; *words; words++) {
        lf_buffer_text(out, *words);
    }
    return out->failed ? LF_CANNOT_CONVERT : outcome;
}

static unsigned load(const lf_saved_file *file, lf_whole_profile *saved, lf_encoding *encoding,
                     lf_buffer *out) {
    lf_parameters given = {0};
    for (size_t i = 0; i < file->count; i++) {
        lf_parameters_add(&given, file->parameters[i].name, file->parameters[i].value);
    }
    lf_load_request request = {0};
    read_request(&given, &request, encoding);
    if (given.problem.status) {
        return refuse(out, LF_BAD_PARAMETER, LF_NAMES(given.problem.message));
    }
    lf_load_error error;
    lf_status status = lf_saved_load(file->content, &request, out->budget, saved, &error);
    if (status == LF_INVALID) {
        return refuse(out, LF_BAD_FILE, LF_NAMES(file->name, *file->name ? " " : "", error.text));
    }
    return status ? LF_CANNOT_CONVERT : LF_CONVERTED;
}

static unsigned encode(lf_whole_profile *saved, const lf_encoding *encoding, lf_buffer *out) {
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

unsigned lf_saved_convert(const lf_saved_file *file, const lf_asset *assets, lf_buffer *out) {
    lf_whole_profile saved;
    lf_encoding encoding;
    unsigned outcome = load(file, &saved, &encoding, out);
    encoding.page = lf_assets_offline_page(assets);
    return outcome == LF_CONVERTED ? encode(&saved, &encoding, out) : outcome;
}

static unsigned combine(const lf_whole_profile *parts, const char *const *names, uint32_t count,
                        const lf_encoding *encoding, lf_buffer *out) {
    /* Without the parameter `mode`, each file has given the first that it has. */
    lf_mode first = parts->profile->mode;
    for (uint32_t i = 1; i < count; i++) {
        lf_mode own = parts[i].profile->mode;
        if (own != first && lf_format_table[encoding->format].modes == LF_TAKES_ONE_MODE) {
            return refuse(out, LF_BAD_PARAMETER,
                          LF_NAMES(names[0], " has ", lf_field_of_mode(first), " and ", names[i],
                                   " has ", lf_field_of_mode(own),
                                   ", but this format holds one mode: give --mode"));
        }
    }
    lf_whole_profile merged;
    if (lf_merge(parts, count, out->budget, &merged) != LF_OK) {
        return LF_CANNOT_CONVERT;
    }
    if (encoding->format == LF_FORMAT_TEXT && count > 1) {
        lf_page_writer page = lf_page_of(out, encoding->width);
        lf_text_replicas(&page, parts, names, count, lf_ranking_mode(merged.profile, encoding));
    }
    return encode(&merged, encoding, out);
}

unsigned lf_saved_combine(const lf_saved_file *files, uint32_t count, const lf_asset *assets,
                          lf_buffer *out, lf_buffer *left_out) {
    lf_whole_profile *parts = lf_alloc(out->budget, count * sizeof *parts);
    const char **names = lf_alloc(out->budget, count * sizeof *names);
    lf_encoding encoding = {0};
    unsigned outcome = parts && names ? LF_BAD_FILE : LF_CANNOT_CONVERT;
    uint32_t loaded = 0;
    for (uint32_t i = 0; i < count && (outcome == LF_BAD_FILE || outcome == LF_CONVERTED); i++) {
        lf_buffer_rewind(out, 0);
        outcome = load(&files[i], &parts[loaded], &encoding, out);
        if (outcome == LF_CONVERTED) {
            names[loaded++] = files[i].name;
        } else if (outcome == LF_BAD_FILE) {
            lf_buffer_append(left_out, out->data, out->size);
            lf_buffer_text(left_out, "\n");
        }
    }
    if (loaded && (outcome == LF_BAD_FILE || outcome == LF_CONVERTED)) {
        lf_buffer_rewind(out, 0);
        encoding.page = lf_assets_offline_page(assets);
        outcome = combine(parts, names, loaded, &encoding, out);
    }
    while (loaded) {
        lf_whole_profile_release(&parts[--loaded]);
    }
    lf_free(out->budget, (void *)names);
    lf_free(out->budget, parts);
    return outcome;
}

static unsigned compare(lf_comparison *comparison, unsigned width, lf_buffer *out) {
    const lf_compared_run *runs = comparison->runs;
    for (const lf_compared_run *run = runs; run < runs + LF_RUNS; run++) {
        if (lf_sample_weight(&run->saved->status, NULL, run->mode) <= 0) {
            return refuse(out, LF_BAD_FILE,
                          LF_NAMES(run->name, " does not say how finely its ",
                                   lf_mode_table[run->mode].noun, " was sampled"));
        }
    }
    if (!lf_compare(comparison)) {
        return LF_CANNOT_CONVERT;
    }
    for (int run = 0; run < LF_RUNS; run++) {
        if (runs[run].total <= 0) {
            return refuse(out, LF_BAD_FILE,
                          LF_NAMES(runs[run].name, " has no ", lf_mode_table[runs[run].mode].noun,
                                   " to compare"));
        }
    }
    if (!comparison->has_common_code) {
        return refuse(out, LF_BAD_FILE,
                      LF_NAMES(runs[LF_BEFORE].name, " and ", runs[LF_AFTER].name,
                               " have too little code in common to compare"));
    }
    lf_text_diff(lf_page_of(out, width), comparison);
    return out->failed ? LF_CANNOT_CONVERT : LF_CONVERTED;
}

unsigned lf_saved_diff(const lf_saved_file files[2], lf_buffer *out) {
    lf_whole_profile saved[LF_RUNS] = {0};
    lf_comparison comparison = {.budget = out->budget};
    lf_encoding encoding = {0};
    unsigned outcome = LF_CONVERTED;
    for (int run = 0; run < LF_RUNS && outcome == LF_CONVERTED; run++) {
        outcome = load(&files[run], &saved[run], &encoding, out);
        comparison.runs[run] =
            (lf_compared_run){files[run].name, &saved[run], .mode = encoding.mode};
    }
    if (outcome == LF_CONVERTED) {
        outcome = compare(&comparison, encoding.width, out);
        lf_comparison_release(&comparison);
    }
    lf_whole_profile_release(&saved[LF_BEFORE]);
    lf_whole_profile_release(&saved[LF_AFTER]);
    return outcome;
}
