/* The rules that the page must compute too. Its tests read the same vectors. */
#include "analysis/blame.h"
#include "analysis/significance.h"
#include "model/enum_names.h"
#include "support.h"

enum { MOST_FRAMES = 16 };

static const cJSON *first_vector(const char *rule) {
    static char text[1 << 16];
    FILE *file = fopen(RULE_VECTORS, "r");
    assert_non_null(file);
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    const cJSON *first = at(json_of((lf_bytes){text, size}), rule)->child;
    assert_non_null(first);
    return first;
}

static int32_t first_line_of(const cJSON *frame) {
    for (lf_context kind = 0; cJSON_HasObjectItem(frame, "context") && kind < LF_NO_CONTEXT;
         kind++) {
        if (!strcmp(text_at(frame, "context"), lf_context_names[kind])) {
            return lf_context_line(kind);
        }
    }
    return cJSON_HasObjectItem(frame, "native") ? LF_NATIVE_LINE : 1;
}

/* Returns the depth. */
static uint32_t read_traits(const cJSON *vector, lf_traits traits[MOST_FRAMES]) {
    uint32_t depth = 0;
    for (const cJSON *item = at(vector, "stack")->child; item; item = item->next) {
        lf_frame frame = {text_at(item, "function"), text_at(item, "file"), 1, first_line_of(item)};
        lf_known_file known = {frame.file, text_at(item, "module"), cJSON_IsTrue(at(item, "own"))};
        assert_true(depth < MOST_FRAMES);
        traits[depth++] = lf_traits_of(&(lf_origins){NULL, &known, 1}, &frame);
    }
    return depth;
}

static void a_short_file_covers_its_module(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("short_file"); each; each = each->next) {
        assert_string_equal(lf_short_file(text_at(each, "file"), text_at(each, "module")),
                            text_at(each, "expect"));
    }
}

static void the_right_frame_is_blamed(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("blame"); each; each = each->next) {
        lf_traits traits[MOST_FRAMES];
        lf_blame blame = LF_NO_BLAME;
        for (uint32_t i = 0, depth = read_traits(each, traits); i < depth; i++) {
            blame = lf_blame_call(blame, i, traits[i]);
        }
        if ((int32_t)lf_blamed(blame) != (int32_t)number_at(each, "expect")) {
            fail_msg("%d in %s", (int32_t)lf_blamed(blame), printed_at(each, "stack"));
        }
    }
}

static void a_wait_for_work_is_told_from_other_waits(void **state) {
    (void)state;
    lf_profile_stack stacks[MOST_FRAMES];
    for (uint32_t i = 0; i < MOST_FRAMES; i++) {
        stacks[i] = (lf_profile_stack){.parent = i - 1, .frame = i};
    }
    for (const cJSON *each = first_vector("waits_for_work"); each; each = each->next) {
        lf_traits traits[MOST_FRAMES];
        uint32_t leaf = read_traits(each, traits) - 1;
        if (lf_waits_for_work(&(lf_stack_tree){.stacks = stacks}, traits, leaf) !=
            cJSON_IsTrue(at(each, "expect"))) {
            fail_msg("%s", printed_at(each, "stack"));
        }
    }
}

static void a_sample_weighs_what_was_measured(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("sample_weight"); each; each = each->next) {
        lf_server_status status = {.hz = (unsigned)number_at(each, "hz"),
                                   .tick_hz = (unsigned)number_at(each, "tick_hz"),
                                   .counters.cpu_per_sample =
                                       number_at(each, "cpu_per_sample") * LF_SECOND};
        assert_float_equal(lf_sample_weight(&status, NULL, LF_MODE_CPU), number_at(each, "expect"),
                           0.01);
    }
}

static void a_change_must_be_more_than_sampling_error(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("changed"); each; each = each->next) {
        const lf_judge judge = {&(double){number_at(each, "exposure")}, 1, .bar = 3, .scatter = 1};
        lf_sample_counts counts = {number_at(each, "before"), number_at(each, "after")};
        assert_int_equal(lf_judge_has_changed(&judge, &counts), cJSON_IsTrue(at(each, "expect")));
    }
    assert_float_equal(lf_bar_for(1), 2.575829, 1e-5);
    assert_float_equal(lf_bar_for(100), 3.890592, 1e-5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_file_covers_its_module),
        cmocka_unit_test(the_right_frame_is_blamed),
        cmocka_unit_test(a_wait_for_work_is_told_from_other_waits),
        cmocka_unit_test(a_sample_weighs_what_was_measured),
        cmocka_unit_test(a_change_must_be_more_than_sampling_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
