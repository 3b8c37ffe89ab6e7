/* Which replies of an OTLP receiver call for another try, and when. */
#include "recorder/push_rules.h"
#include "rig.h"

static lf_push_verdict verdict_of(long status, const char *reply, size_t size) {
    static lf_http_post post;
    post.status = status;
    post.reply_size = size;
    memcpy(post.reply, reply, size);
    return lf_push_judge(&post);
}

static void only_what_the_specification_names_is_retried(void **state) {
    (void)state;
    for (long status = 100; status < 600; status++) {
        bool may_pass = status == 429 || (status >= 502 && status <= 504);
        lf_push_verdict otherwise = status / 100 == 2 ? LF_PUSH_ACCEPTED : LF_PUSH_REFUSED;
        assert_int_equal(verdict_of(status, "", 0), may_pass ? LF_PUSH_RETRY : otherwise);
    }
    assert_int_equal(verdict_of(0, "", 0), LF_PUSH_RETRY);
    static lf_http_post unverified = {.is_lasting = true};
    assert_int_equal(lf_push_judge(&unverified), LF_PUSH_REFUSED);
}

static void a_partial_success_is_a_loss_only_if_it_rejects_something(void **state) {
    (void)state;
    assert_int_equal(verdict_of(200, "\x0a\x00", 2), LF_PUSH_ACCEPTED);
    assert_int_equal(verdict_of(200, "\x0a\x04\x12\x02hi", 6), LF_PUSH_ACCEPTED);
    assert_int_equal(verdict_of(200, "\x0a\x02\x08\x03", 4), LF_PUSH_REFUSED);
    assert_int_equal(verdict_of(200, "\x0a\x90\x03\x08\x01\x12", 6), LF_PUSH_REFUSED);
}

static void the_backoff_doubles_up_to_a_cap_and_obeys_the_receiver(void **state) {
    (void)state;
    assert_int_equal(lf_push_backoff(1, 0, 0), LF_SECOND / 2);
    assert_int_equal(lf_push_backoff(1, 0, LF_SECOND / 2 - 1), LF_SECOND - 1);
    assert_int_equal(lf_push_backoff(3, 0, 0), 2 * LF_SECOND);
    assert_int_equal(lf_push_backoff(4000, 0, 0), 8 * LF_SECOND);
    assert_int_equal(lf_push_backoff(1, 40 * LF_SECOND, 7), 40 * LF_SECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_the_specification_names_is_retried),
        cmocka_unit_test(a_partial_success_is_a_loss_only_if_it_rejects_something),
        cmocka_unit_test(the_backoff_doubles_up_to_a_cap_and_obeys_the_receiver),
    };
    return cmocka_run_group_tests_name("push_rules", tests, NULL, NULL);
}
