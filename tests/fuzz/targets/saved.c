/* A saved file, to every format. Input: a byte that picks the request, then the file. */
#include "api/convert.h"
#include "formats/load/load.h"
#include "formats/load/merge.h"
#include "replies.h"

static const lf_parameter requests[][3] = {
    {{"format", "json"}},
    {{"format", "text"}, {"width", "40"}},
    {{"format", "text"}, {"mode", "wall"}, {"pid", "42"}},
    {{"format", "folded"}, {"mode", "wall"}, {"lines", "true"}},
    {{"format", "speedscope"}, {"label", "tenant:a:b"}},
    {{"format", "pprof"}, {"state", "running"}},
    {{"format", "json"}, {"mode", "tasks"}, {"nest", "true"}},
    {{"format", "otlp"}},
    {{"format", "pprof"}, {"mode", "heap"}},
};

static unsigned convert(lf_bytes file, const lf_parameter *request, size_t count, lf_buffer *out) {
    return lf_saved_convert(&(lf_saved_file){"", {text_of(file), file.size}, request, count},
                            (lf_asset[]){{0}}, out);
}

/* A file that loads can be merged with itself, and has twice its samples then. */
static void check_merge(lf_bytes file, lf_budget *budget) {
    lf_whole_profile parts[2];
    lf_whole_profile merged;
    lf_load_error error;
    REQUIRE(!lf_saved_load((lf_bytes){text_of(file), file.size},
                           &(lf_load_request){.query.mode = LF_MODE_ALL}, budget, parts, &error));
    parts[1] = parts[0];
    REQUIRE(lf_merge(parts, 2, budget, &merged) == LF_OK);
    REQUIRE(merged.profile->sample_count == 2 * parts->profile->sample_count);
    lf_whole_profile_release(&merged);
    lf_whole_profile_release(parts);
}

void fuzz(lf_bytes input) {
    size_t choice = take_number(&input, 1) % (sizeof requests / sizeof *requests);
    const lf_parameter *request = requests[choice];
    size_t count = request[2].name ? 3 : request[1].name ? 2 : 1;
    lf_budget budget;
    lf_budget_init(&budget, 1 << 30);
    lf_buffer out = {.budget = &budget};
    unsigned outcome = convert(input, request, count, &out);
    REQUIRE(outcome == LF_CONVERTED || (outcome == LF_BAD_FILE && out.size));

    lf_bytes reply = {out.data, out.size};
    const char *format = outcome == LF_CONVERTED ? request->value : "";
    if (!strcmp(format, "text")) {
        REQUIRE(is_clean_text(reply));
        for (size_t i = 0; i < reply.size; i++) {
            REQUIRE(reply.data[i] == '\n' || (unsigned char)reply.data[i] >= ' ');
        }
    } else if (!strcmp(format, "speedscope")) {
        cJSON_Delete(require_json(reply));
    } else if (!strcmp(format, "json")) {
        /* What we write, we read. */
        cJSON_Delete(require_json(reply));
        lf_buffer again = {.budget = &budget};
        REQUIRE(convert(reply, request, 1, &again) == LF_CONVERTED);
        lf_buffer_release(&again);
        check_merge(reply, &budget);
    }
    lf_buffer_release(&out);
    REQUIRE(!budget.used);
}
