/* Ranking, searching, inserting and removing. */
#include "base/array.h"
#include "base/sort.h"
#include "rig.h"

static bool has_more_tens(const void *item, const void *other, const void *context) {
    (void)context;
    return *(const int *)item / 10 > *(const int *)other / 10;
}

static void ranking_keeps_the_best_and_the_earlier_of_equals(void **state) {
    (void)state;
    static const int given[] = {20, 50, 21, 10, 51, 22, 90};
    int best[5] = {[4] = -1};
    uint32_t count = 0;
    for (size_t i = 0; i < sizeof given / sizeof *given; i++) {
        count = lf_rank(best, count, 4, sizeof *best, &given[i], has_more_tens, NULL);
    }
    assert_int_equal(count, 4);
    assert_memory_equal(best, ((int[]){90, 50, 51, 20, -1}), sizeof best);
}

static bool is_less(const void *item, int64_t key) {
    return *(const int *)item < key;
}

static void an_array_stays_sorted_through_insertion_and_removal(void **state) {
    (void)state;
    static const int given[] = {5, 1, 9, 5, 3};
    lf_array array = lf_array_of(&rig.replies, sizeof(int));
    lf_array_remove(&array, 0, 0);
    for (size_t i = 0; i < sizeof given / sizeof *given; i++) {
        uint32_t index = lf_array_search(&array, given[i], is_less);
        assert_non_null(lf_array_insert(&array, index, &given[i]));
    }
    assert_memory_equal(array.items, ((int[]){1, 3, 5, 5, 9}), 5 * sizeof(int));
    assert_int_equal(lf_array_search(&array, 5, is_less), 2);
    assert_int_equal(lf_array_search(&array, 10, is_less), 5);
    lf_array_remove(&array, 1, 3);
    assert_int_equal(array.count, 2);
    assert_memory_equal(array.items, ((int[]){1, 9}), 2 * sizeof(int));
    lf_array_release(&array);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(ranking_keeps_the_best_and_the_earlier_of_equals),
        RIG_TEST(an_array_stays_sorted_through_insertion_and_removal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
