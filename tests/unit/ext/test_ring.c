/* The ring between the signal handlers and the sampler. */
#include "sampler/capture/ring.h"
#include "unit.h"

#include <pthread.h>
#include <sched.h>

static lf_budget budget = {.limit = 1 << 20};

static bool post(lf_ring *ring, char fill, size_t size) {
    void *message = lf_ring_claim(ring, size);
    if (message) {
        memset(message, fill, size);
        lf_ring_publish(message, size);
    }
    return message != NULL;
}

TEST(a_full_ring_refuses_and_recovers) {
    lf_ring *ring = lf_ring_new(&budget, 128);
    assert_false(post(ring, 'x', 129));
    assert_true(post(ring, 'a', 56));
    assert_true(post(ring, 'b', 33));
    assert_false(post(ring, 'c', 9));
    assert_int_equal(lf_ring_peek(ring).size, 56);
    lf_ring_drop(ring);

    assert_true(post(ring, 'c', 9)); /* it does not fit the end, so it starts over */
    assert_int_equal(lf_ring_peek(ring).size, 33);
    lf_ring_drop(ring);
    assert_memory_equal(lf_ring_peek(ring).data, "ccccccccc", 9);
    lf_ring_drop(ring);
    assert_null(lf_ring_peek(ring).data);
    lf_free(&budget, ring);
}

TEST(a_message_that_is_being_written_holds_back_later_ones) {
    lf_ring *ring = lf_ring_new(&budget, 128);
    void *slow = lf_ring_claim(ring, 8);
    assert_true(post(ring, 'b', 16));
    assert_null(lf_ring_peek(ring).data);
    lf_ring_publish(slow, 8);
    assert_ptr_equal(lf_ring_peek(ring).data, slow);
    lf_free(&budget, ring);
}

enum { WRITERS = 4, MESSAGES = 5000, SIZES = 200 };

typedef struct {
    lf_ring *ring;
    char fill;
} writer;

static void *write_all(void *argument) {
    const writer *self = argument;
    for (size_t n = 0; n < MESSAGES; n++) {
        while (!post(self->ring, self->fill, 1 + n % SIZES)) {
            sched_yield();
        }
    }
    return NULL;
}

TEST(each_writers_messages_arrive_whole_and_in_order) {
    lf_ring *ring = lf_ring_new(&budget, 32768);
    pthread_t threads[WRITERS];
    writer writers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        writers[i] = (writer){ring, (char)i};
        assert_int_equal(pthread_create(&threads[i], NULL, write_all, &writers[i]), 0);
    }
    size_t received[WRITERS] = {0};
    for (int count = 0; count < WRITERS * MESSAGES;) {
        lf_bytes message = lf_ring_peek(ring);
        if (!message.data) {
            sched_yield();
            continue;
        }
        assert_int_equal(message.size, 1 + received[(size_t)message.data[0]]++ % SIZES);
        assert_memory_equal(message.data, message.data + 1, message.size - 1);
        lf_ring_drop(ring);
        count++;
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    lf_free(&budget, ring);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_ring_refuses_and_recovers),
        cmocka_unit_test(a_message_that_is_being_written_holds_back_later_ones),
        cmocka_unit_test(each_writers_messages_arrive_whole_and_in_order),
    };
    return cmocka_run_group_tests_name("ring", tests, NULL, NULL);
}
