/* What kind of file it is, its head, and whether it has what was asked for. */
#include "formats/load/state.h"
#include "model/enum_names.h"

#include <inttypes.h>

enum { NEWEST_VERSION = 1 };

/* cJSON reports a fault at the start of its token, which may be a long string. */
enum { LONGEST_TOKEN = 1024 };

#define ONLY_JSON "liveflame reads only its own .json profiles"

static bool is_folded(const char *text) {
    size_t size = strcspn(text, "\r\n");
    const char *space = memrchr(text, ' ', size);
    size_t digits = space ? strspn(space + 1, "0123456789") : 0;
    return digits && space + 1 + digits == text + size && strcspn(text, ";([") < size;
}

static bool is_binary(lf_bytes file) {
    for (size_t i = 0; i < file.size && i < 4096; i++) {
        unsigned char byte = (unsigned char)file.data[i];
        if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') {
            return true;
        }
    }
    return false;
}

static bool is_blank(const char *text, const char *end) {
    return text + strspn(text, " \t\r\n") >= end;
}

/* Whether every string and bracket that opens also closes. */
static bool is_closed(const char *text) {
    bool is_in_string = false;
    int64_t depth = 0;
    for (; *text; text++) {
        is_in_string ^= *text == '"';
        text += is_in_string && *text == '\\' && text[1];
        depth += is_in_string ? 0 : (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
    }
    return !is_in_string && depth <= 0;
}

static void explain_other_kind(lf_loader *loader, lf_bytes file, const char *start) {
    if (is_blank(start, file.data + file.size)) {
        lf_load_fail(loader, "is empty");
    } else if (!strncmp(start, "\x1f\x8b", 2)) {
        lf_load_fail(loader, "is gzipped, as a pprof profile is: " ONLY_JSON ", uncompressed");
    } else if (is_binary(file)) {
        lf_load_fail(loader, "is a binary file: " ONLY_JSON);
    } else if (is_folded(start)) {
        lf_load_fail(loader, "is in the folded format: " ONLY_JSON);
    } else if (*start == '<') {
        lf_load_fail(loader, "is a page for a browser: " ONLY_JSON);
    } else {
        lf_load_fail(loader, "is not JSON: " ONLY_JSON);
    }
}

static cJSON *parse(lf_loader *loader, lf_bytes file) {
    const char *start = file.data + (strncmp(file.data, "\xef\xbb\xbf", 3) ? 0 : 3);
    start += strspn(start, " \t\r\n");
    const char *end = start;
    cJSON *root = cJSON_ParseWithOpts(start, &end, false);
    if (root && is_blank(end, file.data + file.size)) {
        return root;
    }
    size_t at = (size_t)(end - file.data);
    if (*start != '{') {
        explain_other_kind(loader, file, start);
    } else if (root) {
        lf_load_fail(loader, "is damaged: more follows the end of its JSON, at byte %zu", at);
    } else if (!is_closed(start) && at + LONGEST_TOKEN >= strlen(file.data)) {
        lf_load_fail(loader, "is damaged: it is cut short after %zu bytes", strlen(file.data));
    } else {
        lf_load_fail(loader, "is damaged: it stops being JSON at byte %zu", at);
    }
    cJSON_Delete(root);
    return NULL;
}

static void check_kind(lf_loader *loader, const cJSON *root) {
    const char *format = cJSON_GetStringValue(lf_field(root, "format"));
    const char *schema = cJSON_GetStringValue(lf_field(root, "$schema"));
    const char *refusal = cJSON_GetStringValue(lf_field(lf_field(root, "error"), "message"));
    if (format && !strcmp(format, "liveflame.profile")) {
        int64_t version = lf_item_whole(loader, lf_field(root, "version"), "version", 1, INT32_MAX);
        if (version > NEWEST_VERSION) {
            lf_load_fail(loader,
                         "is of format version %" PRId64 ", and this liveflame reads up to %d: "
                         "upgrade liveflame",
                         version, NEWEST_VERSION);
        }
    } else if (schema && strstr(schema, "speedscope")) {
        lf_load_fail(loader, "is in speedscope's format: " ONLY_JSON);
    } else if (refusal) {
        lf_load_fail(loader, "holds no profile, but an error that was answered: %s", refusal);
    } else {
        lf_load_fail(loader, "is JSON, but not a liveflame profile");
    }
}

/* Returns a bit for each mode that it has, and names their fields. */
static unsigned read_modes(lf_loader *loader, const cJSON *root, const char **fields) {
    unsigned modes = 0;
    lf_items items = lf_field_items(loader, root, "modes");
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        fields[mode] = lf_field_of_mode(mode);
        for (const cJSON *item = items.first; item; item = item->next) {
            modes |= (cJSON_IsString(item) && !strcmp(item->valuestring, fields[mode])) << mode;
        }
    }
    for (lf_mode mode = 0; modes && !(modes & (modes - 1)) && mode < LF_MODE_ALL; mode++) {
        const char *name = lf_name_of_mode(mode);
        if (lf_mode_table[mode].nested && !strcmp(name, fields[__builtin_ctz(modes)]) &&
            lf_field_flag(loader, root, "nest")) {
            fields[mode] = name;
            modes = lf_mode_bits(mode);
        }
    }
    lf_load_check(loader, modes != 0, "modes", "a list with a known mode, such as cpu");
    return modes;
}

static void choose_mode(lf_loader *loader, const cJSON *root, const lf_load_request *request,
                        unsigned modes, lf_profile *profile) {
    const lf_query *query = &request->query;
    lf_mode first = 0;
    while (first + 1 < LF_MODE_ALL && !(modes >> first & 1)) {
        first++;
    }
    unsigned offered = modes | (unsigned)((modes & (modes - 1)) != 0) << LF_MODE_ALL;
    profile->mode = offered >> query->mode & 1 ? query->mode : first;
    profile->modes = modes & lf_mode_bits(profile->mode);
    bool has_lines = lf_field_flag(loader, root, "lines");
    bool is_split = lf_field(root, "labels") != NULL;
    const char *cure = "one that is saved with mode=all, or by --output FILE.json, has";
    bool lacks_needed = request->needs_mode && !(offered >> request->needed & 1);
    if (lacks_needed && offered >> LF_MODE_ALL) {
        lf_load_fail(loader, "has no %s: the release that saved it did not measure that",
                     lf_mode_table[request->needed].noun);
    } else if (lacks_needed) {
        lf_load_fail(loader, "holds only %s%s: %s every mode", lf_field_of_mode(first),
                     lf_mode_table[first].unit == LF_UNIT_BYTES ? "" : " time", cure);
    } else if (query->lines && !has_lines) {
        lf_load_fail(loader, "is not split by line: %s lines", cure);
    } else if ((query->by_state || query->label) && !is_split) {
        lf_load_fail(loader, "has no states or labels: %s them", cure);
    }
    profile->lines =
        has_lines && (query->lines || request->prefers_lines || query->mode == LF_MODE_ALL);
    profile->split =
        is_split && (query->split || query->by_operation || profile->mode == LF_MODE_ALL);
}

/* It takes no more tags than the options can give, since an encoder has room for no more. */
static void read_identity(lf_loader *loader, const cJSON *root, lf_identity *identity) {
    identity->service = lf_field_text(loader, root, "service");
    identity->host = lf_field_text_or(loader, root, "host", NULL);
    identity->version = lf_field_text_or(loader, root, "liveflame_version", NULL);
    identity->started = lf_field_time_or(loader, root, "started", 0);
    const cJSON *object = lf_field(root, "tags");
    lf_label *tags = lf_load_alloc(loader, LF_MAX_TAGS, sizeof *tags);
    size_t size = strlen(identity->service) + (identity->host ? strlen(identity->host) : 0) +
                  (identity->version ? strlen(identity->version) : 0);
    for (const cJSON *tag = cJSON_IsObject(object) ? object->child : NULL; tag && !loader->status;
         tag = tag->next) {
        size += cJSON_IsString(tag) ? strlen(tag->string) + strlen(tag->valuestring) : SIZE_MAX / 2;
        if (lf_load_check(loader, size < LF_TAGS_SIZE + 1024 && identity->tag_count < LF_MAX_TAGS,
                          "tags", "at most 32 texts, of 4 KiB in all")) {
            tags[identity->tag_count++] = (lf_label){lf_load_intern(loader, tag->string),
                                                     lf_load_intern(loader, tag->valuestring)};
        }
    }
    identity->tags = tags;
}

static void read_status(lf_loader *loader, const cJSON *root, lf_server_status *status) {
    status->pid = lf_field_number(loader, root, "pid");
    status->python = lf_field_text(loader, root, "python");
    status->command = lf_field_text(loader, root, "command");
    status->hz = lf_field_number(loader, root, "hz");
    status->tick_hz = lf_field(root, "tick_hz") ? lf_field_number(loader, root, "tick_hz") : 0;
    status->counters.cpu_per_sample = (double)lf_field_time_or(loader, root, "cpu_per_sample", 0);
    status->counters.bytes_per_sample =
        (double)lf_field_count_or_zero(loader, root, "bytes_per_sample");
    if (lf_field(root, "service")) {
        read_identity(loader, root, &status->identity);
    }
    status->sampler.capture = lf_field_text_or(loader, root, "capture", NULL);
    const cJSON *lost = lf_field(root, "lost");
    for (int i = 0; i < LF_LOSS_COUNT; i++) {
        status->counters.lost[i] = lf_field_count_or_zero(loader, lost, lf_loss_names[i]);
    }
    status->counters.labels_folded = lf_field_count_or_zero(loader, lost, LF_LABEL_LOSS_NAME);
}

static void read_filters(lf_loader *loader, const cJSON *object, lf_filters *filters) {
    for (lf_filter_kind kind = 0; kind < LF_FILTER_KINDS; kind++) {
        const char *name = lf_filter_names[kind];
        if (lf_field(object, name) && lf_filter_is_number(kind)) {
            lf_filters_set_number(filters, kind, lf_field_count(loader, object, name));
        } else if (lf_field(object, name)) {
            lf_filters_set(filters, kind, lf_field_text(loader, object, name));
        }
    }
}

static void read_all(lf_loader *loader, const cJSON *root, const lf_load_request *request,
                     lf_whole_profile *saved) {
    check_kind(loader, root);
    lf_profile *profile = lf_load_alloc(loader, 1, sizeof *profile);
    if (loader->status) {
        return;
    }
    const char *fields[LF_MODE_ALL];
    choose_mode(loader, root, request, read_modes(loader, root, fields), profile);
    profile->from = lf_field_time(loader, root, "from");
    profile->to = lf_field_time(loader, root, "to");
    profile->resolution = lf_field_time(loader, root, "resolution");
    profile->sampled = lf_field_time_or(loader, root, "sampled", profile->to - profile->from);
    read_filters(loader, lf_field(root, "filters"), &profile->filters);
    lf_query_describe(&request->query, &profile->filters);
    read_status(loader, root, &saved->status);
    lf_load_samples(loader, root, fields, profile);
    lf_load_parts(loader, root, saved);
    saved->status.origins = lf_load_origins(loader);
    saved->profile = profile;
}

static void release(lf_whole_profile *saved) {
    lf_loader *loader = saved->owner;
    for (uint32_t i = 0; i < loader->blocks.count; i++) {
        lf_free(loader->budget, *(void **)lf_array_at(&loader->blocks, i));
    }
    lf_array_release(&loader->blocks);
    lf_free(loader->budget, loader);
}

lf_loader *lf_loader_begin(lf_budget *budget, lf_whole_profile *saved) {
    lf_loader *loader = lf_alloc(budget, sizeof *loader);
    *saved = (lf_whole_profile){.release = loader ? release : NULL, .owner = loader};
    if (loader) {
        loader->budget = budget;
        loader->blocks = lf_array_of(budget, sizeof(void *));
        lf_tree_init(loader);
    }
    return loader;
}

lf_status lf_loader_end(lf_loader *loader, lf_whole_profile *saved) {
    lf_tree_release(loader);
    lf_table_release(&loader->texts);
    lf_status status = loader->status;
    if (status) {
        lf_whole_profile_release(saved);
    }
    return status;
}

lf_status lf_saved_load(lf_bytes file, const lf_load_request *request, lf_budget *budget,
                        lf_whole_profile *saved, lf_load_error *error) {
    lf_loader *loader = lf_loader_begin(budget, saved);
    if (!loader) {
        return LF_NO_MEMORY;
    }
    loader->query = &request->query;
    loader->error = error;
    cJSON *root = parse(loader, file);
    if (root) {
        read_all(loader, root, request, saved);
    }
    cJSON_Delete(root);
    return lf_loader_end(loader, saved);
}
