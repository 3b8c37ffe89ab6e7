/* The rules that the page must compute too. Its tests read the same vectors. */
#include "analysis/finding_groups.h"
#include "analysis/findings/rules.h"
#include "analysis/headline.h"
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

/* A vector's frames, each the caller of the next. */
typedef struct {
    uint32_t depth;
    lf_frame frames[MOST_FRAMES];
    lf_profile_stack stacks[MOST_FRAMES];
    lf_known_file files[MOST_FRAMES];
    lf_traits traits[MOST_FRAMES];
} vector_stack;

static vector_stack stack_of(const cJSON *vector) {
    vector_stack self = {0};
    for (const cJSON *item = at(vector, "stack")->child; item; item = item->next) {
        uint32_t i = self.depth++;
        assert_true(i < MOST_FRAMES);
        const char *file = text_at(item, "file");
        self.frames[i] = (lf_frame){text_at(item, "function"), file, 1, first_line_of(item)};
        self.stacks[i] = (lf_profile_stack){.parent = i - 1, .frame = i};
        self.files[i] =
            (lf_known_file){file, text_at(item, "module"), cJSON_IsTrue(at(item, "own"))};
        self.traits[i] = lf_traits_of(&(lf_origins){NULL, &self.files[i], 1}, &self.frames[i]);
    }
    return self;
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
        vector_stack stack = stack_of(each);
        lf_blame blame = LF_NO_BLAME;
        for (uint32_t i = 0; i < stack.depth; i++) {
            blame = lf_blame_call(blame, i, stack.traits[i]);
        }
        if ((int32_t)lf_blamed(blame) != (int32_t)number_at(each, "expect")) {
            fail_msg("%d in %s", (int32_t)lf_blamed(blame), printed_at(each, "stack"));
        }
    }
}

#define LOOP "main app.py 2;_run /usr/lib/python3.13/asyncio/events.py 5"
#define QUEUE ";_put /usr/lib/python3.13/asyncio/queues.py 9"

/* The rules of findings read a stack from its inner end, and only as far as they need to. */
static void a_finding_blames_by_the_same_rule(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {LOOP, " in main (app.py:2)"},
        {LOOP QUEUE, " in _put (asyncio/queues.py:9)"},
        {LOOP ";send /lib/site-packages/kafka.py 7" QUEUE, " in send (kafka.py:7)"},
        {LOOP ";pay app.py 3;send /lib/site-packages/kafka.py 7" QUEUE, " in pay (app.py:3)"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_sample(rig.now, 7, put_mixed(cases[i][0]), MS, MS, true);
        commit(rig.now + MS);
        uint32_t newest = rig.store->stacks.nodes.rows.count - 1;
        assert_string_equal(lf_words_for_blamed(rig.store, newest).text, cases[i][1]);
    }
}

static void comprehensions_and_lambdas_are_inline(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("inline"); each; each = each->next) {
        const lf_frame frame = {text_at(each, "name"), "app.py", 2, 1};
        assert_int_equal(lf_frame_is_inline(&frame), cJSON_IsTrue(at(each, "expect")));
    }
}

static int by_file(const void *left, const void *right) {
    return strcmp(((const lf_known_file *)left)->file, ((const lf_known_file *)right)->file);
}

static void assert_package(const lf_whole_profile *saved, uint32_t frame, const char *expected) {
    lf_origin name = frame == LF_NONE ? (lf_origin){0}
                                      : lf_package_name(&saved->status.origins,
                                                        &saved->profile->tree.frames[frame]);
    assert_string_equal(name.module, expected);
}

static void the_headline_has_a_stack_under_its_package_and_import(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("headline"); each; each = each->next) {
        vector_stack stack = stack_of(each);
        qsort(stack.files, stack.depth, sizeof *stack.files, by_file);
        lf_profile profile = {.tree = {stack.frames, stack.stacks, stack.depth, stack.depth}};
        lf_whole_profile saved = {.status.origins = {NULL, stack.files, stack.depth},
                                  .profile = &profile};
        lf_tally tally;
        assert_true(lf_tally_init(&tally, &saved, &rig.unlimited));
        const lf_tally_stack *leaf = &tally.stacks[stack.depth - 1];
        assert_package(&saved, leaf->package.frame, text_at(each, "expect.package"));
        assert_package(&saved, leaf->import, text_at(each, "expect.import"));
        assert_int_equal(leaf->is_in_import, cJSON_IsTrue(at(each, "expect.is_importing")));
        lf_tally_release(&tally);
    }
}

static void a_wait_for_work_is_told_from_other_waits(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("waits_for_work"); each; each = each->next) {
        vector_stack stack = stack_of(each);
        if (lf_waits_for_work(&(lf_stack_tree){.stacks = stack.stacks}, stack.traits,
                              stack.depth - 1) != cJSON_IsTrue(at(each, "expect"))) {
            fail_msg("%s", printed_at(each, "stack"));
        }
    }
}

/* The vector repeats the table of kinds, which the page learns from the server. */
static lf_finding_row finding_of(const cJSON *item) {
    const lf_finding_info *info = lf_finding_info_of(text_at(item, "kind"));
    assert_int_equal(info->hang_rank, number_at(item, "hang_rank"));
    assert_string_equal(info->is_warning ? "warning" : "error", text_at(item, "severity"));
    lf_time duration = (lf_time)(number_at(item, "seconds") * LF_SECOND);
    return (lf_finding_row){
        .kind = info->name,
        .start = EPOCH - (lf_time)number_at(item, "ago") * LF_SECOND - duration,
        .duration = duration,
        .ongoing = cJSON_IsTrue(at(item, "ongoing")),
        .certain = cJSON_IsTrue(cJSON_GetObjectItem(item, "certain")),
    };
}

static void the_gravest_finding_comes_first(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("finding_order"); each; each = each->next) {
        lf_finding_row rows[4];
        lf_finding_group sorted[4];
        lf_array groups = {.items = sorted};
        for (const cJSON *item = at(each, "findings")->child; item; item = item->next) {
            assert_true(groups.count < 4);
            rows[groups.count] = finding_of(item);
            const cJSON *repeats = cJSON_GetObjectItem(item, "repeats");
            rows[groups.count].group = repeats ? (uint64_t)repeats->valueint : groups.count;
            sorted[groups.count] = (lf_finding_group){.lead = &rows[groups.count]};
            groups.count++;
        }
        lf_group_findings(&groups, true, EPOCH);
        assert_int_equal(groups.count, cJSON_GetArraySize(at(each, "expect")));
        for (int i = 0; i < (int)groups.count; i++) {
            assert_int_equal(sorted[i].lead - rows,
                             cJSON_GetArrayItem(at(each, "expect"), i)->valueint);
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

static void small_code_may_have_all_the_heavy_samples(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("overdispersion"); each; each = each->next) {
        lf_weight_range weights = {number_at(each, "lightest"), number_at(each, "heaviest")};
        assert_float_equal(lf_overdispersion(weights, number_at(each, "share")),
                           number_at(each, "expect"), 1e-6);
    }
}

static void a_change_must_be_more_than_sampling_error(void **state) {
    (void)state;
    for (const cJSON *each = first_vector("changed"); each; each = each->next) {
        const lf_judge judge = {&(double){number_at(each, "exposure")},
                                1,
                                .bar = 3,
                                .scatter = 1,
                                .weights = {1, 1},
                                .total = 1};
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
        cmocka_unit_test(comprehensions_and_lambdas_are_inline),
        RIG_TEST(a_finding_blames_by_the_same_rule),
        RIG_TEST(the_headline_has_a_stack_under_its_package_and_import),
        cmocka_unit_test(a_wait_for_work_is_told_from_other_waits),
        cmocka_unit_test(the_gravest_finding_comes_first),
        cmocka_unit_test(a_sample_weighs_what_was_measured),
        cmocka_unit_test(small_code_may_have_all_the_heavy_samples),
        cmocka_unit_test(a_change_must_be_more_than_sampling_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
