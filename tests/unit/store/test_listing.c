/* A listing of tasks, from its batch to its bytes. */
#include "rig.h"

static lf_task_list *list(uint32_t offset, uint32_t limit) {
    lf_task_list *profile = NULL;
    assert_int_equal(commit_listing(rig.now + 1, (lf_page){offset, limit}, &profile), LF_OK);
    return profile;
}

static void a_listing_has_its_shape(void **state) {
    (void)state;
    static const char name[] = "a\"\0\xff";
    put_census(true, 9, 2);
    put_group(7, LF_NO_STACK, 1);
    put_task(9007199254740991, put_stack(1, 11), (lf_bytes){name, sizeof name - 1}, 2);
    put_task(5, LF_NO_STACK, lf_bytes_of(""), 0);
    lf_record_group group = {1, EPOCH - 500 * MS, 0, LF_TASK_GREENLET, {1, 2, 5}, 0};
    put(LF_RECORD_GROUP, &group, sizeof group, (lf_bytes){0});
    put_census(false, 1, 0);
    put_group(8, LF_NO_STACK, 1);
#define STACK                                                                                      \
    "\"stack\":[{\"function\":\"main\",\"file\":\"app.py\",\"line\":2,\"module\":\"app\",\"own\":" \
    "true},"                                                                                       \
    "{\"function\":\"f1\",\"file\":\"app.py\",\"line\":11,\"module\":\"app\",\"own\":true}]}"
#define SUSPENDED                                                                                  \
    "\"kind\":\"asyncio\",\"state\":\"suspended\",\"since\":1800000000,\"thread\":4242,"           \
    "\"group\":1,\"awaits\":0,"
    assert_string_equal(
        encode(list(3, 2), LF_FORMAT_TASKS),
        "{\"total\":9,\"omitted\":2,\"next_offset\":5,\"groups\":["
        "{\"id\":1,\"pid\":4242,\"kind\":\"greenlet\",\"count\":8,\"running\":1,\"ready\":2,"
        "\"suspended\":5,\"since\":1799999999.5," STACK ","
        "{\"id\":7,\"pid\":4242,\"kind\":\"asyncio\",\"count\":1,\"running\":0,\"ready\":0,"
        "\"suspended\":1,\"since\":1800000000,\"stack\":[]}],\"tasks\":["
        "{\"pid\":4242,\"id\":9007199254740991,\"name\":"
        "\"a\\\"\xef\xbf\xbd\xef\xbf\xbd\"," SUSPENDED "\"awaited_by\":[1,2]," STACK ","
        "{\"pid\":4242,\"id\":5,\"name\":\"\"," SUSPENDED "\"awaited_by\":[],\"stack\":[]}]}");

    put_census(true, 0, 0);
    assert_string_equal(
        encode(list(0, 10), LF_FORMAT_TASKS),
        "{\"total\":0,\"omitted\":0,\"next_offset\":null,\"groups\":[],\"tasks\":[]}");
}

static void the_largest_row_is_whole_or_an_error(void **state) {
    (void)state;
    static char name[5000];
    memset(name, 1, sizeof name);
    put_census(true, 1, 0);
    put_task(1, put_unique_stack(LF_MAX_DEPTH), (lf_bytes){name, sizeof name}, UINT16_MAX);
    cJSON *json = cJSON_Parse(encode(list(0, 1), LF_FORMAT_TASKS));
    const cJSON *task = cJSON_GetArrayItem(cJSON_GetObjectItem(json, "tasks"), 0);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(task, "awaited_by")), UINT16_MAX);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(task, "stack")), LF_MAX_DEPTH);
    assert_int_equal(strlen(cJSON_GetStringValue(cJSON_GetObjectItem(task, "name"))), 1024);
    cJSON_Delete(json);

    rig.replies.limit = MIB / 2;
    put_census(true, 1, 0);
    put_task(1, LF_NO_STACK, lf_bytes_of("popular"), UINT16_MAX);
    lf_task_list *profile;
    assert_int_equal(commit_listing(rig.now, (lf_page){0, 1}, &profile), LF_NO_MEMORY);
}

static void a_batch_with_no_listing_is_still_taken(void **state) {
    (void)state;
    put_sample(EPOCH, 1, put_stack(1, 11), 5, 5, false);
    put_census(false, 0, 0);
    lf_task_list *profile;
    assert_int_equal(commit_listing(rig.now, (lf_page){0, 1}, &profile), LF_INVALID);
    assert_int_equal(weigh((lf_query){0}).total, 5);
}

static void rows_that_make_no_sense_are_counted_and_passed_over(void **state) {
    (void)state;
    static const lf_record_task wrong[] = {
        {.id = 0, .group = 1, .since = 1},
        {.id = 1, .group = UINT64_MAX, .since = 1},
        {.id = 1, .group = 1, .since = INT64_MIN},
        {.id = 1, .group = 1, .since = 1, .kind = LF_TASK_KINDS},
        {.id = 1, .group = 1, .since = 1, .state = LF_TASK_STATES},
        {.id = 1, .group = 1, .since = 1, .waiters = 1},
    };
    put_census(true, 9, 0);
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        put(LF_RECORD_TASK, &wrong[i], sizeof *wrong, lf_bytes_of("name"));
    }
    put_task(1, LF_NO_STACK, lf_bytes_of("sound"), 0);
    put_task(2, LF_NO_STACK, lf_bytes_of("beyond the limit"), 0);
    lf_task_list *page = list(0, 7);
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 6);
    assert_int_equal(page->task_count, 1);
    assert_string_equal(page->tasks[0].name, "sound");
    assert_int_equal(page->next_offset, 7);
    lf_result_free(page);
}

/* Each task is alone in its group, but for those of the last. */
static void put_tasks(uint32_t offset, uint32_t total, uint32_t groups) {
    static unsigned serial;
    put_census(true, total, 0);
    for (uint32_t i = 0; i < groups; i++) {
        put_group(1 + i, put_stack(i, 11), i + 1 < groups ? 1 : total - i);
    }
    for (uint32_t i = offset; i < total; i++) {
        char name[32];
        snprintf(name, sizeof name, "Task-%u", serial++);
        put_task(1 + i, i < groups ? i : groups - 1, lf_bytes_of(name), 1);
    }
}

static void short_pages_add_up_to_every_task(void **state) {
    (void)state;
    enum { TOTAL = 5000, GROUPS = 2000 };
    rig.replies.limit = MIB / 2;
    int pages = 0;
    for (uint32_t offset = 0; offset < TOTAL; pages++) {
        put_tasks(offset, TOTAL, GROUPS);
        lf_task_list *page = list(offset, TOTAL);
        assert_in_range(page->group_count, 100, GROUPS - 1);
        assert_int_equal(lf_group_size(&page->groups[0]), TOTAL - GROUPS + 1);
        assert_int_equal(hash_stack(&page->tree, page->groups[0].stack),
                         hash_put_stack(GROUPS - 1, 11));
        for (uint32_t i = 0; i < page->task_count; i++, offset++) {
            assert_int_equal(page->tasks[i].id, offset + 1);
            assert_int_equal(hash_stack(&page->tree, page->tasks[i].stack),
                             hash_put_stack(offset < GROUPS ? offset : GROUPS - 1, 11));
        }
        assert_int_equal(page->next_offset, offset);
        lf_result_free(page);
    }
    assert_in_range(pages, 3, 30);
}

static void listings_leave_nothing_in_the_store(void **state) {
    (void)state;
    put_stack(0, 11);
    commit(rig.now);
    size_t before = rig.memory.used;
    for (int i = 0; i < 5; i++) {
        put_tasks(0, 1000, 1);
        lf_result_free(list(0, 1000));
        assert_int_equal(rig.memory.used, before);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_listing_has_its_shape),
        RIG_TEST(the_largest_row_is_whole_or_an_error),
        RIG_TEST(a_batch_with_no_listing_is_still_taken),
        RIG_TEST(rows_that_make_no_sense_are_counted_and_passed_over),
        RIG_TEST(short_pages_add_up_to_every_task),
        RIG_TEST(listings_leave_nothing_in_the_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
