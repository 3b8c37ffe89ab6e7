/* Time under labels, and the caps on their keys, values and sets. */
#include "client.h"
#include "store/tables/labels.h"

static void work(const char *labels) {
    put_work(rig.now, 1, LF_MARKER_ID(LF_MARKER_GC), labels, 1);
}

static lf_time under(const char *label) {
    return weigh((lf_query){.label = label}).total;
}

static uint64_t folded_count(void) {
    return lf_store_counters(rig.store).labels_folded;
}

static void a_filter_matches_a_whole_label_in_every_mode(void **state) {
    (void)state;
    work(NULL);
    work("operation=pay");
    work("operation=pay,tenant=a:b");
    work("operation=payout,tenant=");
    uint32_t set = put_labels("operation=pay");
    uint32_t stack = put_stack(1, 11);
    put_state(LF_RECORD_PARK, (lf_record_activity){EPOCH, 2, stack, set, LF_STATE_IO_WAIT, 0, 0},
              0);
    lf_record_task_time tasks = {EPOCH, 1, stack, 30, 40, set, 0};
    put(LF_RECORD_TASK_TIME, &tasks, sizeof tasks, (lf_bytes){0});
    commit(EPOCH + LF_SECOND);
    assert_int_equal(under(NULL), 4);
    assert_int_equal(under("operation:pay"), 2);
    assert_int_equal(under("tenant:a:b"), 1);
    assert_int_equal(under("tenant:"), 1);
    assert_int_equal(under("operation:pa") + under("operation") + under("peration:pay"), 0);
    lf_query query = {.mode = LF_MODE_WALL, .label = "operation:pay"};
    assert_int_equal(weigh(query).total, LF_SECOND + 2);
    query.mode = LF_MODE_TASKS;
    assert_int_equal(weigh(query).total, 30);
    assert_has(encode(ask((lf_query){.mode = LF_MODE_ALL}), LF_FORMAT_JSON),
               "{\"operation\":\"pay\",\"tenant\":\"a:b\"}");
}

static void text_is_cleaned_and_cut(void **state) {
    (void)state;
    work("bad=\xff");
    work("twice=first,twice=second");
    work(text_like("long=%0*d", 3 * LF_MAX_LABEL_SIZE, 0));
    commit(EPOCH);
    assert_int_equal(under("bad:\xef\xbf\xbd"), 1);
    assert_int_equal(under("twice:first"), 1);
    assert_int_equal(under("twice:second"), 0);
    assert_int_equal(under(text_like("long:%0*d", LF_MAX_LABEL_SIZE, 0)), 1);
}

static void labels_that_make_no_sense_cost_no_time(void **state) {
    (void)state;
    work("=no key");
    work("no value");
    work("a=,b=,c=,d=,e=,f=,g=,h=,i=,j=,k=,l=,m=,n=,o=,p=,q=");
    put_state(LF_RECORD_SAMPLE,
              (lf_record_activity){EPOCH, 1, put_stack(1, 11), .labels = rig.sets + 1}, 1);
    work("sound=yes");
    assert_int_equal(try_commit(EPOCH), LF_INVALID);
    assert_int_equal(under(NULL), 5);
    assert_int_equal(under("sound:yes"), 1);
    assert_int_equal(under("a:"), 0);
    assert_true(losses(LF_LOSS_UNREADABLE) >= 4);
}

static void a_flood_of_values_harms_no_other_key(void **state) {
    (void)state;
    size_t at_the_cap = 0;
    for (int i = 0; i < 20 * LF_MAX_VALUES; i++) {
        work(text_like("request=%d,tenant=%d", i, i % 2));
        if (i % LF_MAX_VALUES == LF_MAX_VALUES - 1) {
            commit(EPOCH);
            at_the_cap = at_the_cap ? at_the_cap : rig.memory.used;
        }
    }
    assert_true(rig.memory.used < at_the_cap + 1024);
    assert_int_equal(under("request:1023"), 1);
    assert_int_equal(under("request:1024"), 0);
    assert_int_equal(under("request:[overflow]"), 19 * LF_MAX_VALUES);
    assert_int_equal(folded_count(), 19 * LF_MAX_VALUES);
    assert_int_equal(under("tenant:1"), 10 * LF_MAX_VALUES);
}

static void a_flood_of_keys_leaves_room_for_the_operation(void **state) {
    (void)state;
    for (int i = 0; i < 1000; i++) {
        work(text_like("key%d=on", i));
    }
    work("late=on,later=on,operation=pay");
    commit(EPOCH);
    assert_int_equal(under("key63:on"), 1);
    assert_int_equal(under("[overflow]:[overflow]"), 1001 - LF_MAX_KEYS);
    assert_int_equal(under("operation:pay"), 1);
}

static void a_flood_of_sets_leaves_room_for_the_operation(void **state) {
    (void)state;
    enum { SAMPLES = 3 * LF_MAX_SETS };
    for (int i = 0; i < SAMPLES; i++) {
        work(text_like("key%d=%d,operation=pay,zone=%d", i % 10, i / 10, i % 7));
    }
    work("operation=refund,zone=1");
    commit(EPOCH);
    assert_int_equal(under("operation:pay"), SAMPLES);
    assert_int_equal(under("operation:refund"), 1);
    assert_in_range(under("zone:[overflow]"), SAMPLES / 2, SAMPLES - LF_MAX_SETS);
    lf_profile *all = ask((lf_query){.mode = LF_MODE_ALL});
    assert_in_range(all->label_set_count, LF_MAX_SETS - 2, LF_MAX_SETS + 20);
    assert_int_equal(digest_of(all, LF_MODE_CPU).total, SAMPLES + 1);
}

static void idle_values_make_room_and_busy_ones_stay(void **state) {
    (void)state;
    enum { SAMPLES = 4 * LF_MAX_VALUES };
    static client view;
    client_open(&view, (lf_query){.label = "user:0"});
    uint32_t set = put_labels("user=parked");
    put_state(LF_RECORD_PARK,
              (lf_record_activity){EPOCH, 2, put_stack(1, 11), set, LF_STATE_IO_WAIT, 0, 0}, 0);
    for (int i = 0; i < SAMPLES; i++) {
        work(text_like("operation=pay,user=%d", i));
        work("user=regular");
        commit(rig.now + LF_SECOND);
        if (i % 64 == 0) {
            client_poll(&view);
            assert_int_equal(view.weights.total, under("user:0"));
        }
    }
    client_close(&view);
    assert_int_equal(folded_count(), 0);
    assert_int_equal(under("user:0"), 0);
    assert_int_equal(under(text_like("user:%d", SAMPLES - 400)), 1);
    assert_in_range(under("user:[overflow]"), SAMPLES - LF_MAX_VALUES, SAMPLES - 400);
    assert_int_equal(under("user:regular"), SAMPLES);
    assert_int_equal(under("operation:pay"), SAMPLES);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL, .label = "user:parked"}).total,
                     SAMPLES * LF_SECOND);
}

static void a_new_value_has_room_right_after_a_flood(void **state) {
    (void)state;
    for (int i = 0; i < 100; i++) {
        work("user=regular");
        commit(rig.now + LF_SECOND);
    }
    for (int i = 0; i < 3 * LF_MAX_VALUES; i++) {
        work(text_like("user=%d", i));
    }
    commit(rig.now + LF_SECOND);
    commit(rig.now + LF_SECOND);
    work("user=vip");
    commit(rig.now + LF_SECOND);
    assert_int_equal(under("user:vip"), 1);
    assert_int_equal(under("user:regular"), 100);
}

static void the_caps_of_the_program_are_counted_once(void **state) {
    (void)state;
    work("request=[other]");
    commit(EPOCH);
    hand_over_store(MIB);
    assert_int_equal(under("request:[other]"), 1);
    assert_int_equal(folded_count(), 1);
}

static void a_reset_empties_the_caps(void **state) {
    (void)state;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i <= LF_MAX_VALUES; i++) {
            work(text_like("request=%d.%d", round, i));
        }
        commit(rig.now + LF_SECOND);
        assert_int_equal(under("request:[overflow]"), 1);
        assert_int_equal(folded_count(), 1);
        lf_store_reset(rig.store);
    }
}

static void a_small_answer_keeps_the_totals(void **state) {
    (void)state;
    for (int i = 0; i < 4000; i++) {
        work(text_like("key%d=%0190d", i % 5, i));
    }
    commit(EPOCH);
    rig.replies.limit = MIB / 4;
    assert_int_equal(digest_of(ask((lf_query){.mode = LF_MODE_ALL}), LF_MODE_CPU).total, 4000);
    assert_has(encode(ask((lf_query){.mode = LF_MODE_ALL}), LF_FORMAT_JSON),
               "{\"[overflow]\":\"[overflow]\"}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_filter_matches_a_whole_label_in_every_mode),
        RIG_TEST(text_is_cleaned_and_cut),
        RIG_TEST(labels_that_make_no_sense_cost_no_time),
        RIG_TEST(a_flood_of_values_harms_no_other_key),
        RIG_TEST(a_flood_of_keys_leaves_room_for_the_operation),
        RIG_TEST(a_flood_of_sets_leaves_room_for_the_operation),
        RIG_TEST(idle_values_make_room_and_busy_ones_stay),
        RIG_TEST(a_new_value_has_room_right_after_a_flood),
        RIG_TEST(the_caps_of_the_program_are_counted_once),
        RIG_TEST(a_reset_empties_the_caps),
        RIG_TEST(a_small_answer_keeps_the_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
