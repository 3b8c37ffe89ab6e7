/* The set of greenlets. There is one in a process, so each test leaves it empty. */
#include "os/greenlet_set.h"
#include "unit.h"

#include <pthread.h>

enum { STAYING = 100, MANY = 20000, STEP = 16 };

static lf_budget budget = {.limit = 1 << 20};

static lf_address object(size_t number) {
    return 0x7f0000000000 + number * STEP;
}

static void count_staying(void *count, lf_address address, bool is_inherited) {
    assert_false(is_inherited);
    *(size_t *)count += address < object(STAYING);
}

static void *churn(void *is_done) {
    for (size_t i = STAYING; i < MANY; i++) {
        lf_greenlet_set_add(object(i), true);
        if (i % 3) {
            lf_greenlet_set_remove(object(i));
        }
    }
    *(atomic_bool *)is_done = true;
    return NULL;
}

TEST(a_reader_misses_nothing_that_stays_and_a_thread_takes_its_own_along) {
    for (size_t i = 0; i < STAYING; i++) {
        assert_int_equal(lf_greenlet_set_knows_thread(), i > 0);
        lf_greenlet_set_add(object(i), true);
    }
    atomic_bool is_done = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, churn, &is_done), 0);
    for (bool was_whole = false; !was_whole || !is_done;) {
        size_t count = 0;
        was_whole = lf_greenlet_set_visit(count_staying, &count);
        assert_true(!was_whole || count == STAYING);
    }
    pthread_join(thread, NULL);
    assert_int_equal(lf_greenlet_set_count(), STAYING);
    for (size_t i = 0; i < STAYING; i++) {
        lf_greenlet_set_remove(object(i));
    }
    assert_int_equal(lf_greenlet_set_count() + lf_greenlet_set_refused(), 0);
}

TEST(what_finds_no_room_is_counted_until_it_goes) {
    budget.limit = budget.used;
    for (size_t i = 0; i < MANY; i++) {
        lf_greenlet_set_add(object(i), false);
    }
    assert_true(lf_greenlet_set_refused() > 0);
    assert_int_equal(lf_greenlet_set_count() + lf_greenlet_set_refused(), MANY);
    for (size_t i = 0; i < MANY; i++) {
        lf_greenlet_set_remove(object(i));
    }
    assert_int_equal(lf_greenlet_set_count() + lf_greenlet_set_refused(), 0);
    /* What has gone makes room, though no new table can be had. */
    lf_greenlet_set_add(object(MANY), false);
    assert_int_equal(lf_greenlet_set_count(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_misses_nothing_that_stays_and_a_thread_takes_its_own_along),
        cmocka_unit_test(what_finds_no_room_is_counted_until_it_goes),
    };
    lf_greenlet_set_charge(&budget);
    return cmocka_run_group_tests_name("register", tests, NULL, NULL);
}
