#include "../ext/unit.h"

#include "sampler/heap/live_set.h"

#include <pthread.h>
#include <sched.h>

enum { SLOTS = 256, PAGE = 4096, THREADS = 3, ROUNDS = 3000 };

static lf_budget budget = {.limit = SIZE_MAX};
static lf_live_set *set;

static int make_set(void **state) {
    (void)state;
    set = lf_live_set_new(&budget, SLOTS);
    return !set;
}

static int free_set(void **state) {
    (void)state;
    lf_free(&budget, set);
    return 0;
}

static uint32_t add(lf_address address, size_t size, lf_heap_origin origin) {
    return lf_live_set_add(set, &(lf_heap_sample){address, size, size, .origin = (uint8_t)origin});
}

static bool is_freed(uint32_t slot) {
    return lf_live_set_is(set, LF_MARK_FREED, slot);
}

TEST(a_sample_is_found_once_by_its_address) {
    uint32_t slot = add(0x7000, 10, LF_FROM_MALLOC);
    assert_true(lf_live_set_may_have(set, 0x7000));
    assert_int_equal(lf_live_set_detach(set, 0), LF_NO_SAMPLE);
    assert_int_equal(lf_live_set_detach(set, 0x7010), LF_NO_SAMPLE);
    assert_int_equal(lf_live_set_detach(set, 0x7000), slot);
    assert_false(lf_live_set_may_have(set, 0x7000));
    assert_false(lf_live_set_drop(set, slot));
    lf_live_set_attach(set, slot, 0x9000);
    assert_true(lf_live_set_drop(set, slot));
    assert_int_equal(lf_live_set_detach(set, 0x9000), LF_NO_SAMPLE);
}

TEST(an_address_that_comes_again_ends_the_older_sample) {
    uint32_t older = add(0x7000, 10, LF_FROM_MALLOC);
    uint32_t newer = add(0x7000, 10, LF_FROM_MALLOC);
    assert_true(is_freed(older));
    assert_false(lf_live_set_drop(set, older));
    assert_int_equal(lf_live_set_detach(set, 0x7000), newer);
}

TEST(a_full_set_refuses_and_then_reuses_the_lowest_slot) {
    for (uint32_t i = 0; i < SLOTS; i++) {
        assert_int_equal(add(PAGE + i * 16, 16, LF_FROM_PYTHON), i);
    }
    assert_int_equal(add(16, 16, LF_FROM_PYTHON), LF_NO_SAMPLE);
    lf_live_set_drop(set, 70);
    lf_live_set_release(set, 70);
    assert_int_equal(add(16, 16, LF_FROM_PYTHON), 70);
    assert_false(is_freed(70));
}

TEST(a_mapping_shrinks_as_parts_are_unmapped) {
    uint32_t slot = add(100 * PAGE, 100 * PAGE, LF_FROM_MMAP);
    uint32_t next = add(200 * PAGE, PAGE, LF_FROM_MMAP);
    const lf_heap_sample *mapping = &set->samples[slot];
    assert_false(lf_live_set_unmap(set, 99 * PAGE, PAGE));
    assert_true(lf_live_set_unmap(set, 90 * PAGE, 20 * PAGE));
    assert_true(lf_live_set_unmap(set, 190 * PAGE, 10 * PAGE));
    assert_true(lf_live_set_unmap(set, 115 * PAGE, 5 * PAGE));
    assert_int_equal(mapping->address, 120 * PAGE);
    assert_int_equal(mapping->still_mapped, 70 * PAGE);
    assert_false(is_freed(slot) || is_freed(next));
    lf_live_set_unmap(set, 0, 1000 * PAGE);
    assert_true(is_freed(slot) && is_freed(next));
}

static atomic_uint misses;

static void *allocate_and_free(void *base) {
    for (lf_address i = 0; i < ROUNDS; i++) {
        lf_address address = (lf_address)base + i % 64 * 16;
        uint32_t slot;
        while ((slot = add(address, 16, LF_FROM_MALLOC)) == LF_NO_SAMPLE) {
            sched_yield();
        }
        misses += lf_live_set_detach(set, address) != slot;
        lf_live_set_mark(set, LF_MARK_FREED, slot);
    }
    return NULL;
}

TEST(threads_lose_no_free_while_slots_are_reused) {
    pthread_t threads[THREADS];
    for (lf_address i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, allocate_and_free, (void *)((i + 1) * PAGE));
    }
    for (unsigned released = 0; released < THREADS * ROUNDS;) {
        uint32_t slot = lf_live_set_next(set, LF_MARK_FREED, 0);
        if (slot == LF_NO_SAMPLE) {
            sched_yield();
        } else {
            lf_live_set_release(set, slot);
            released++;
        }
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(misses, 0);
    assert_int_equal(set->used, 0);
    for (size_t i = 0; i < sizeof set->filter; i++) {
        assert_int_equal(set->filter[i], 0);
    }
}

#define WITH_SET(test) cmocka_unit_test_setup_teardown(test, make_set, free_set)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SET(a_sample_is_found_once_by_its_address),
        WITH_SET(an_address_that_comes_again_ends_the_older_sample),
        WITH_SET(a_full_set_refuses_and_then_reuses_the_lowest_slot),
        WITH_SET(a_mapping_shrinks_as_parts_are_unmapped),
        WITH_SET(threads_lose_no_free_while_slots_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
