/* The audit of the ticks, on made-up stacks. */
#include "base/hash.h"
#include "sampler/capture/tick_audit.h"
#include "unit.h"

/* A function under `main`; 0 is a read in which only `main` held still. */
static lf_frame_set frames_of(int function) {
    lf_stack_frame frames[] = {{.first_line = 1, .line = 2}, {.first_line = 100 * function}};
    return lf_frame_set_of(&(lf_stack){.frames = frames, .depth = function ? 2 : 1});
}

static lf_audit_verdict add_pair(lf_audit *audit, int sample, int read) {
    lf_audit_add_sample(audit, frames_of(sample));
    lf_audit_add_read(audit, frames_of(read));
    return audit->verdict;
}

TEST(a_function_that_only_reads_find_is_doubted_and_then_proved) {
    lf_audit audit = {0};
    for (int found = 1; found <= 30; found++) {
        add_pair(&audit, 1, 1);
        lf_audit_verdict expected = found < 8    ? LF_TICKS_FAIR
                                    : found < 30 ? LF_TICKS_IN_DOUBT
                                                 : LF_TICKS_UNFAIR;
        assert_int_equal(add_pair(&audit, 1, 2), expected);
    }
}

TEST(a_stack_that_never_holds_still_raises_no_doubt) {
    lf_audit audit = {0};
    for (int pair = 0; pair < 1000; pair++) {
        assert_int_equal(add_pair(&audit, 1, 0), LF_TICKS_FAIR);
    }
    assert_false(audit.is_unsure);
}

TEST(fair_ticks_are_never_condemned_and_seldom_doubted) {
    lf_audit audit = {0};
    uint64_t random = 0;
    int doubted = 0;
    const int pairs = 100000;
    for (int pair = 0; pair < pairs; pair++) {
        random = lf_hash_word(random, 0);
        lf_audit_verdict verdict =
            add_pair(&audit, 1 + (int)(random % 4), 1 + (int)((random >> 8) % 4));
        assert_int_not_equal(verdict, LF_TICKS_UNFAIR);
        doubted += verdict == LF_TICKS_IN_DOUBT;
    }
    assert_in_range(doubted, 0, pairs / 50);
}

TEST(a_miss_is_cleared_by_samples_that_agree_and_proved_by_none) {
    lf_audit audit = {0};
    lf_audit_add_miss(&audit);
    for (int pair = 1; pair <= 16; pair++) {
        assert_int_equal(add_pair(&audit, 1, 1), pair < 16 ? LF_TICKS_IN_DOUBT : LF_TICKS_FAIR);
    }
    lf_audit_add_miss(&audit);
    for (int read = 1; read <= 24; read++) {
        lf_audit_add_read(&audit, frames_of(1));
        assert_int_equal(audit.verdict, read < 24 ? LF_TICKS_IN_DOUBT : LF_TICKS_UNFAIR);
    }
}

TEST(doubtful_ticks_are_tolerated_while_they_come_and_unfair_ones_never) {
    lf_audit audit = {0};
    lf_audit_add_miss(&audit);
    assert_false(lf_audit_tolerates_ticks(&audit));
    for (int found = 1; found <= 30; found++) {
        assert_int_not_equal(add_pair(&audit, 1, 2), LF_TICKS_FAIR);
        assert_int_equal(lf_audit_tolerates_ticks(&audit), found < 30);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_that_only_reads_find_is_doubted_and_then_proved),
        cmocka_unit_test(a_stack_that_never_holds_still_raises_no_doubt),
        cmocka_unit_test(fair_ticks_are_never_condemned_and_seldom_doubted),
        cmocka_unit_test(a_miss_is_cleared_by_samples_that_agree_and_proved_by_none),
        cmocka_unit_test(doubtful_ticks_are_tolerated_while_they_come_and_unfair_ones_never),
    };
    return cmocka_run_group_tests_name("audit", tests, NULL, NULL);
}
