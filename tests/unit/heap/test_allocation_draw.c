#include "../ext/unit.h"

#include "sampler/heap/allocation_draw.h"

enum { MIB = 1 << 20, CHURNING = 0x10001, HOLDING = 0x20002 };

static uint64_t allocate(lf_thresholds *thresholds, uint32_t site, size_t size) {
    lf_countdown *countdown = &lf_countdowns[0];
    uint64_t weight = lf_draw_passes(countdown, size) ? 0 : lf_draw_candidate(countdown, size);
    return weight ? lf_draw_keep(thresholds, (lf_candidate){site, weight, true}, 0) : 0;
}

static void assert_within(uint64_t estimate, uint64_t truth, unsigned percent) {
    assert_in_range(estimate, truth - truth / 100 * percent, truth + truth / 100 * percent);
}

/* A cycle whose length is the interval would always give a fixed gap the same allocation. */
TEST(sizes_in_a_cycle_each_get_their_share) {
    static lf_thresholds usual;
    const size_t sizes[] = {LF_HEAP_INTERVAL / 16, LF_HEAP_INTERVAL / 16 * 15};
    uint64_t estimates[2] = {0};
    const uint64_t rounds = 400000;
    lf_draw_seed(1);
    for (uint64_t i = 0; i < 2 * rounds; i++) {
        estimates[i % 2] += allocate(&usual, HOLDING, sizes[i % 2]);
    }
    assert_within(estimates[0], rounds * sizes[0], 3);
    assert_within(estimates[1], rounds * sizes[1], 1);
}

TEST(a_new_countdown_favours_no_allocation) {
    static lf_thresholds usual;
    uint64_t estimate = 0;
    for (uint64_t seed = 0; seed < 4000; seed++) {
        lf_draw_seed(seed);
        estimate += allocate(&usual, HOLDING, LF_HEAP_INTERVAL / 2);
    }
    assert_within(estimate, 4000ULL * LF_HEAP_INTERVAL / 2, 6);
}

TEST(a_large_allocation_stands_for_itself) {
    static lf_thresholds usual;
    lf_draw_seed(2);
    assert_int_equal(allocate(&usual, HOLDING, MIB + 1), MIB + 1);
    assert_int_equal(allocate(&usual, HOLDING, SIZE_MAX), SIZE_MAX);
    assert_in_range(lf_countdowns[0].bytes, 0, 2 * LF_HEAP_INTERVAL);
}

TEST(churn_takes_few_samples_and_spoils_no_other_site) {
    static lf_thresholds thresholds;
    const uint64_t seconds = 20;
    const size_t size = 10000;
    uint64_t churned = 0;
    uint64_t held = 0;
    uint64_t samples = 0;
    lf_draw_seed(3);
    /* 1 GB a second, and 5 MB beside it. */
    for (lf_time now = 0; now < (lf_time)seconds * LF_SECOND; now += 10) {
        uint64_t weight = allocate(&thresholds, CHURNING, size);
        if (weight) {
            lf_thresholds_on_free(&thresholds, CHURNING, weight, 0, false);
        }
        churned += weight;
        samples += weight > 0;
        weight = now % 2000 ? 0 : allocate(&thresholds, HOLDING, size);
        assert_true(weight == 0 || weight == LF_HEAP_INTERVAL);
        held += weight;
        lf_thresholds_update(&thresholds, now);
    }
    assert_in_range(samples, 32 * seconds, 60 * seconds);
    assert_within(churned, seconds * 1000000000, 10);
    assert_within(held, seconds * 5000000, 20);

    lf_thresholds_on_survival(&thresholds, CHURNING);
    assert_int_equal(lf_draw_keep(&thresholds, (lf_candidate){CHURNING, LF_HEAP_INTERVAL, true}, 0),
                     LF_HEAP_INTERVAL);
}

static bool is_thinned(lf_thresholds *thresholds, uint32_t site) {
    return lf_draw_keep(thresholds, (lf_candidate){site, LF_HEAP_INTERVAL, true}, 0) !=
           LF_HEAP_INTERVAL;
}

TEST(a_site_is_not_thinned_while_it_holds_samples_among_its_temporaries) {
    static lf_thresholds thresholds = {.of_churn = 8ULL * MIB};
    for (int i = 0; i < 100; i++) {
        lf_thresholds_on_held(&thresholds, HOLDING);
        for (int temporaries = 0; temporaries < 3; temporaries++) {
            lf_thresholds_on_free(&thresholds, HOLDING, LF_HEAP_INTERVAL, 0, false);
            assert_false(is_thinned(&thresholds, HOLDING));
        }
    }
}

TEST(a_site_that_has_churned_is_sampled_in_full_once_it_holds_two_samples) {
    static lf_thresholds thresholds = {.of_churn = 8ULL * MIB};
    for (int i = 0; i < 10; i++) {
        lf_thresholds_on_held(&thresholds, CHURNING);
        lf_thresholds_on_free(&thresholds, CHURNING, LF_HEAP_INTERVAL, 0, true);
    }
    lf_thresholds_on_held(&thresholds, CHURNING);
    assert_true(is_thinned(&thresholds, CHURNING));
    lf_thresholds_on_held(&thresholds, CHURNING);
    assert_false(is_thinned(&thresholds, CHURNING));
}

TEST(growth_exempts_eight_times_as_many_bytes_from_thinning) {
    static lf_thresholds thresholds = {.usual = 8ULL * MIB};
    lf_thresholds_on_growth(&thresholds, MIB);
    for (int i = 0; i < 8 * MIB / LF_HEAP_INTERVAL; i++) {
        assert_false(is_thinned(&thresholds, HOLDING));
    }
    assert_true(is_thinned(&thresholds, HOLDING));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_in_a_cycle_each_get_their_share),
        cmocka_unit_test(a_new_countdown_favours_no_allocation),
        cmocka_unit_test(a_large_allocation_stands_for_itself),
        cmocka_unit_test(churn_takes_few_samples_and_spoils_no_other_site),
        cmocka_unit_test(a_site_is_not_thinned_while_it_holds_samples_among_its_temporaries),
        cmocka_unit_test(a_site_that_has_churned_is_sampled_in_full_once_it_holds_two_samples),
        cmocka_unit_test(growth_exempts_eight_times_as_many_bytes_from_thinning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
