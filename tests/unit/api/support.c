#include "support.h"

lf_bytes drain(lf_encoder *encoder) {
    static char bytes[16 * MIB];
    assert_non_null(encoder);
    size_t size = 0;
    for (size_t wanted = 1, got = 1; got == wanted; size += got) {
        wanted = 1 + pick(size < 4096 ? 7 : 20000);
        assert_true(size + wanted < sizeof bytes);
        got = lf_encoder_read(encoder, bytes + size, wanted);
    }
    assert_int_equal(lf_encoder_read(encoder, bytes + size, 1), 0);
    lf_encoder_free(encoder);
    bytes[size] = '\0';
    return (lf_bytes){bytes, size};
}

lf_bytes export(lf_whole_profile *saved, lf_encoding encoding) {
    lf_encoder *encoder = lf_encoder_of(&rig.replies, saved, &encoding);
    /* Reading cannot fail, so it must need no more memory. */
    size_t limit = atomic_exchange(&rig.replies.limit, 0);
    lf_bytes bytes = drain(encoder);
    rig.replies.limit = limit;
    return bytes;
}

static void release(lf_whole_profile *saved) {
    lf_result_free(saved->owner);
}

lf_whole_profile saved_of(lf_query query) {
    lf_profile *profile = ask(query);
    return (lf_whole_profile){
        .status = rig.status, .profile = profile, .release = release, .owner = profile};
}

lf_bytes export_query(lf_query query, lf_encoding encoding) {
    lf_whole_profile saved = saved_of(query);
    return export(&saved, encoding);
}

const cJSON *json_of(lf_bytes text) {
    static cJSON *json;
    cJSON_Delete(json);
    const char *end = NULL;
    json = cJSON_ParseWithLengthOpts(text.data, text.size, &end, false);
    if (!json || end + (*end == '\n') != text.data + text.size) {
        fail_msg("no JSON at <%.200s>", end);
    }
    return json;
}

const cJSON *at(const cJSON *json, const char *path) {
    char words[200];
    snprintf(words, sizeof words, "%s", path);
    for (char *rest = words, *word; json && (word = strsep(&rest, "."));) {
        json = cJSON_IsArray(json) ? cJSON_GetArrayItem(json, (int)strtol(word, NULL, 10))
                                   : cJSON_GetObjectItemCaseSensitive(json, word);
    }
    if (!json) {
        fail_msg("there is no %s", path);
    }
    return json;
}

const char *text_at(const cJSON *json, const char *path) {
    assert_true(cJSON_IsString(at(json, path)));
    return cJSON_GetStringValue(at(json, path));
}

double number_at(const cJSON *json, const char *path) {
    assert_true(cJSON_IsNumber(at(json, path)));
    return cJSON_GetNumberValue(at(json, path));
}

const char *printed_at(const cJSON *json, const char *path) {
    static char text[8192];
    assert_true(cJSON_PrintPreallocated((cJSON *)at(json, path), text, sizeof text, false));
    return text;
}
