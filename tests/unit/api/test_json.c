/* What is published: the saved profile of version 1, and the OpenAPI document's list of routes. */
#include "api/routes.h"
#include "formats/load/load.h"
#include "support.h"

/* profile_v1.json is never edited: whatever a release wrote must open for good. */
static lf_bytes version_1(void) {
    static char text[16 << 10];
    FILE *file = fopen(PROFILE_V1, "re");
    assert_non_null(file);
    size_t size = fread(text, 1, sizeof text - 1, file);
    assert_true(feof(file));
    fclose(file);
    return (lf_bytes){text, size};
}

/* Later versions may add fields, and change none. */
static void assert_holds(const cJSON *whole, const cJSON *part, const char *name) {
    bool is_array = cJSON_IsArray(part);
    if (!is_array && !cJSON_IsObject(part)) {
        if (!cJSON_Compare(whole, part, true)) {
            fail_msg("%s has changed", name);
        }
        return;
    }
    if (is_array && cJSON_GetArraySize(whole) != cJSON_GetArraySize(part)) {
        fail_msg("%s has another length", name);
    }
    int index = 0;
    for (const cJSON *each = part->child; each; each = each->next) {
        assert_holds(is_array ? cJSON_GetArrayItem(whole, index++)
                              : cJSON_GetObjectItemCaseSensitive(whole, each->string),
                     each, is_array ? name : each->string);
    }
}

static void version_1_is_read_and_written_again_with_nothing_lost(void **state) {
    (void)state;
    lf_whole_profile saved;
    lf_load_error error = {""};
    lf_load_request request = {.query.mode = LF_MODE_ALL};
    lf_status outcome = lf_saved_load(version_1(), &request, &rig.replies, &saved, &error);
    assert_string_equal(error.text, "");
    assert_int_equal(outcome, LF_OK);
    cJSON *original = cJSON_Parse(version_1().data);
    assert_holds(json_of(export(&saved, (lf_encoding){.format = LF_FORMAT_JSON})), original, "");
    cJSON_Delete(original);
}

static const char *name_of(const cJSON *document, const cJSON *parameter) {
    const char *reference = cJSON_GetStringValue(cJSON_GetObjectItem(parameter, "$ref"));
    if (reference) {
        parameter = at(at(document, "components.parameters"), strrchr(reference, '/') + 1);
    }
    return text_at(parameter, "name");
}

static void the_document_has_every_route_and_parameter_and_no_other(void **state) {
    (void)state;
    const cJSON *document = json_of(lf_bytes_of(lf_openapi));
    int routes = 0;
    for (const lf_route *route = lf_routes; route->path; route++, routes++) {
        const cJSON *path = cJSON_GetObjectItemCaseSensitive(at(document, "paths"), route->path);
        const cJSON *operation = at(path, !strcmp(route->method, "GET") ? "get" : "post");
        assert_int_equal(cJSON_GetArraySize(path), 1);
        assert_int_equal(cJSON_HasObjectItem(operation, "security"), route->is_open);
        const cJSON *parameters = cJSON_GetObjectItem(operation, "parameters");
        int count = 0;
        for (; route->parameters[count]; count++) {
            const cJSON *each = parameters ? parameters->child : NULL;
            while (each && strcmp(name_of(document, each), route->parameters[count]) != 0) {
                each = each->next;
            }
            if (!each) {
                fail_msg("%s lacks %s", route->path, route->parameters[count]);
            }
        }
        assert_int_equal(cJSON_GetArraySize(parameters), count);
    }
    assert_int_equal(cJSON_GetArraySize(at(document, "paths")), routes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(version_1_is_read_and_written_again_with_nothing_lost),
        RIG_TEST(the_document_has_every_route_and_parameter_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
