#include "../ext/unit.h"

#include "sampler/heap/duty_cycle.h"

enum { ARENA = 1 << 20 };
#define PERIOD (10 * LF_MILLISECOND)

static void settle(lf_duty_cycle *cycle) {
    for (unsigned i = 0; i < LF_STEADY_SLICES; i++) {
        lf_duty_cycle_on_slice(cycle, 0);
        assert_int_equal(lf_duty_cycle_scale(cycle), 1);
    }
    lf_duty_cycle_on_slice(cycle, 1);
    assert_int_equal(lf_duty_cycle_scale(cycle), 0);
}

TEST(each_slice_of_a_cycle_counts_once_on_average) {
    unsigned sums[LF_DUTY_CYCLE] = {0};
    lf_duty_cycle cycle = {.steady_slices = LF_STEADY_SLICES};
    for (unsigned drawn = 0; drawn < LF_DUTY_CYCLE; drawn++) {
        unsigned hooked = 0;
        for (unsigned slice = 0; slice < LF_DUTY_CYCLE; slice++) {
            lf_duty_cycle_on_slice(&cycle, slice ? slice : drawn);
            sums[slice] += lf_duty_cycle_scale(&cycle);
            hooked += lf_duty_cycle_scale(&cycle) > 0;
        }
        assert_int_equal(hooked, 1);
    }
    for (unsigned slice = 0; slice < LF_DUTY_CYCLE; slice++) {
        assert_int_equal(sums[slice], LF_DUTY_CYCLE);
    }
}

TEST(a_new_arena_brings_back_every_slice) {
    lf_duty_cycle cycle = {0};
    settle(&cycle);
    lf_duty_cycle_on_arenas(&cycle, ARENA);
    assert_int_equal(lf_duty_cycle_scale(&cycle), 1);
    settle(&cycle);
}

TEST(arenas_that_come_and_go_are_churn_unless_they_swing_widely) {
    lf_duty_cycle cycle = {0};
    settle(&cycle);
    for (int i = 0; i < 10; i++) {
        lf_duty_cycle_on_arenas(&cycle, -LF_ARENA_SWING);
        lf_duty_cycle_on_arenas(&cycle, LF_ARENA_SWING);
    }
    lf_duty_cycle_on_arenas(&cycle, -100LL * ARENA);
    lf_duty_cycle_on_arenas(&cycle, LF_ARENA_SWING);
    assert_int_equal(lf_duty_cycle_scale(&cycle), 0);
    lf_duty_cycle_on_arenas(&cycle, ARENA);
    assert_int_equal(lf_duty_cycle_scale(&cycle), 1);
}

TEST(rare_slices_end_the_cycling) {
    lf_duty_cycle cycle = {0};
    settle(&cycle);
    lf_duty_cycle_check(&cycle, 10 * LF_SECOND, PERIOD);
    assert_int_equal(lf_duty_cycle_scale(&cycle), 0);
    for (unsigned i = 1; i < 5 * LF_DUTY_CYCLE; i++) {
        lf_duty_cycle_on_slice(&cycle, 0);
    }
    lf_duty_cycle_check(&cycle, 20 * LF_SECOND - 1, PERIOD);
    assert_int_equal(lf_duty_cycle_scale(&cycle), 0);
    lf_duty_cycle_check(&cycle, 20 * LF_SECOND, PERIOD);
    assert_int_equal(lf_duty_cycle_scale(&cycle), 1);
}

TEST(long_slices_end_the_cycling) {
    lf_duty_cycle cycle = {0};
    settle(&cycle);
    lf_duty_cycle_check(&cycle, 1, 10 * PERIOD);
    assert_int_equal(lf_duty_cycle_scale(&cycle), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_slice_of_a_cycle_counts_once_on_average),
        cmocka_unit_test(a_new_arena_brings_back_every_slice),
        cmocka_unit_test(arenas_that_come_and_go_are_churn_unless_they_swing_widely),
        cmocka_unit_test(rare_slices_end_the_cycling),
        cmocka_unit_test(long_slices_end_the_cycling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
