/* One store hands its history to another, as when the process that owns the port exits. */
#include "rig.h"
#include "store/ingest/replay_records.h"

enum { WORKER = 5000 };

static void fill(lf_time duration) {
    for (lf_time end = rig.now + duration; rig.now < end;) {
        put_thread(1, "main");
        put_work(rig.now, 1, put_stack(pick(50), 11 + (int32_t)pick(3)), "tenant=acme", 1000);
        put_gauges((lf_record_gauges){rig.now, 0, MIB, 1, 0});
        commit(rig.now + LF_SECOND);
    }
}

static void the_successor_answers_alike(void **state) {
    (void)state;
    fill(2 * HOUR);
    lf_query query = {.lines = true, .pid = PID, .thread = "main", .label = "tenant:acme"};
    lf_query windows[] = {query, between(query, EPOCH + 5 * LF_SECOND, EPOCH + 15 * LF_SECOND),
                          between(query, rig.now - 2 * LF_SECOND, rig.now - LF_SECOND)};
    digest before[3];
    for (int i = 0; i < 3; i++) {
        before[i] = weigh(windows[i]);
    }
    char *timeline = strdup(encode(ask_timeline((lf_query){0}, 50), LF_FORMAT_TIMELINE));
    lf_counters counters = lf_store_counters(rig.store);

    hand_over_store(4096);
    for (int i = 0; i < 3; i++) {
        assert_same(weigh(windows[i]), before[i]);
    }
    assert_string_equal(encode(ask_timeline((lf_query){0}, 50), LF_FORMAT_TIMELINE), timeline);
    assert_int_equal(track_total((lf_query){.pid = PID}, LF_TRACK_CPU), before[0].total);
    assert_int_equal(lf_store_counters(rig.store).samples, counters.samples);
    assert_int_equal(lf_store_counters(rig.store).cpu_per_sample, 1000);
    free(timeline);
}

static void findings_that_are_over_come_along_and_are_no_news(void **state) {
    (void)state;
    put_thread(7, "left");
    put_thread(8, "right");
    lf_record_member members[] = {
        {7, put_mixed("a app.py 2;lock libc.so 0"), LF_WAITS_FOR_OWNED_LOCK},
        {8, LF_NO_STACK, LF_WAITS_FOR_UNOWNED_LOCK}};
    put_deadlock(1, EPOCH, members, 2);
    commit(EPOCH + LF_SECOND);
    put_slow_call((lf_record_slow_call){9, EPOCH, rig.now, 7, put_stack(1, 11), .is_over = 1},
                  "pay");
    commit(EPOCH + 2 * LF_SECOND);
    char *before = strdup(encode(ask_findings(), LF_FORMAT_FINDINGS));
    put_slow_call((lf_record_slow_call){10, EPOCH, rig.now, 7, .stack = LF_NO_STACK}, "goes on");
    commit(EPOCH + 3 * LF_SECOND);

    hand_over_store(1);
    assert_string_equal(encode(ask_findings(), LF_FORMAT_FINDINGS), before);
    assert_false(lf_store_next_finding(rig.store, &(uint64_t){0}, &(lf_finding_row){0}));
    assert_int_equal(lf_store_findings_made(rig.store, LF_FINDING_DEADLOCK), 1);
    free(before);
}

static void a_wait_that_is_told_again_counts_once(void **state) {
    (void)state;
    for (int owner = 1; owner <= 2; owner++) {
        put_activity(LF_RECORD_PARK, EPOCH, 1, put_stack(1, 11), false);
        commit(EPOCH + owner * MINUTE);
        assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL}).total, owner * MINUTE);
        hand_over_store(MIB);
    }
}

static void a_process_that_never_turns_up_is_ended(void **state) {
    (void)state;
    switch_to(WORKER);
    fill(LF_SECOND);
    hand_over_store(MIB);
    switch_to(PID);
    commit(EPOCH + 3 * MINUTE);
    lf_profile *profile = ask((lf_query){.pid = WORKER});
    assert_true(profile->threads[0].exited);
    assert_int_equal(digest_of(profile, LF_MODE_CPU).total, 1000);
}

typedef struct {
    lf_store *successor;
    int batches_left;
} handoff;

static bool take_some(void *context, lf_bytes batch) {
    handoff *self = context;
    assert_int_equal(lf_store_ingest(self->successor, batch), LF_OK);
    return --self->batches_left > 0;
}

static void one_that_is_cut_short_has_the_newest(void **state) {
    (void)state;
    fill(10 * MINUTE);
    digest last = weigh((lf_query){.last = MINUTE});
    handoff to = {lf_store_new(&rig.memory), 35};
    assert_int_equal(lf_store_replay(rig.store, 4096, &rig.replies, take_some, &to), LF_SYSTEM);
    lf_store_free(rig.store);
    rig.store = to.successor;
    assert_same(weigh((lf_query){.last = MINUTE}), last);
    lf_profile *kept = ask((lf_query){0});
    lf_time seconds = (kept->to - kept->from) / LF_SECOND;
    assert_in_range(seconds, 60, 599);
    assert_int_equal(digest_of(kept, LF_MODE_CPU).total, seconds * 1000);
}

static void without_room_for_a_batch_it_fails_cleanly(void **state) {
    (void)state;
    fill(MINUTE);
    rig.replies.limit = 2048;
    assert_int_equal(lf_store_replay(rig.store, MIB, &rig.replies, take_some, NULL), LF_NO_MEMORY);
}

static void a_smaller_successor_keeps_the_totals_and_its_own_data(void **state) {
    (void)state;
    for (int i = 0; i < 600; i++) {
        for (int k = 0; k < 20; k++) {
            put_work(rig.now, 1, put_unique_stack(2), NULL, 1000);
        }
        commit(rig.now + LF_SECOND);
    }
    lf_budget small;
    lf_budget_init(&small, MIB / 2);
    lf_store *successor = lf_store_new(&small);
    switch_to(WORKER);
    put_work(rig.now, 1, put_stack(1, 11), NULL, 5);
    assert_int_equal(lf_store_ingest(successor, close_batch(rig.now)), LF_OK);
    replay_into(successor, 16 << 10);
    lf_store_free(rig.store);
    rig.store = successor;
    assert_int_equal(weigh((lf_query){0}).total, 600 * 20 * 1000 + 5);
    assert_int_equal(weigh((lf_query){.last = 5 * LF_SECOND}).overflow, 0);
    assert_string_equal(folded((lf_query){.pid = WORKER}), "main (app.py:1);f1 (app.py:10) 5\n");
    lf_store_free(successor);
    rig.store = NULL;
}

#define PUT(kind, tail, ...) put(kind, &(__VA_ARGS__), sizeof(__VA_ARGS__), lf_bytes_of(tail))

static void begin_replay(void) {
    begin_batch();
    lf_buffer_rewind(&rig.batch, 0);
    PUT(LF_RECORD_BEGIN, "", (lf_record_begin){.is_replay = 1});
}

/* In slot 0 of WORKER, which has ended. */
static void put_ended_block(lf_weight bytes) {
    lf_heap_block block = {{LF_MARKER_ID(LF_MARKER_GC), .source = LF_SOURCE_HEAP}, EPOCH, bytes};
    PUT(LF_RECORD_REPLAY_BLOCK, "", (lf_replay_block){block, EPOCH, WORKER});
}

static void a_reused_pid_has_a_live_heap_even_if_a_replay_named_it(void **state) {
    (void)state;
    begin_replay();
    PUT(LF_RECORD_REPLAY_THREAD, "", (lf_replay_thread){{WORKER, LF_NO_THREAD}});
    put_ended_block(4096);
    PUT(LF_RECORD_REPLAY_PROCESS, "", (lf_replay_process){EPOCH, WORKER});
    commit(EPOCH + LF_SECOND);
    switch_to(WORKER);
    put_heap_block(1, (lf_record_alloc){rig.now, 640, .thread = 1, .stack = put_stack(1, 11)});
    commit(EPOCH + 2 * LF_SECOND);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_HEAP}).total, 640);
}

static void an_empty_slot_is_not_passed_on(void **state) {
    (void)state;
    begin_replay();
    PUT(LF_RECORD_REPLAY_THREAD, "", (lf_replay_thread){{WORKER, LF_NO_THREAD}});
    put_ended_block(4096);
    put_ended_block(0);
    commit(EPOCH + LF_SECOND);
    lf_store *successor = lf_store_new(&rig.unlimited);
    replay_into(successor, 4096);
    assert_null(lf_heaps_find(successor, WORKER));
    lf_store_free(successor);
}

static void the_other_thread_of_a_process_takes_no_name(void **state) {
    (void)state;
    begin_replay();
    PUT(LF_RECORD_REPLAY_PROCESS, "", (lf_replay_process){EPOCH, WORKER});
    PUT(LF_RECORD_REPLAY_THREAD, "wrong", (lf_replay_thread){{WORKER, LF_NO_THREAD}});
    PUT(LF_RECORD_REPLAY_THREAD, "main", (lf_replay_thread){{WORKER, 1}});
    commit(EPOCH + LF_SECOND);
    lf_store_reset(rig.store); /* it collects the strings that nothing keeps */
    switch_to(WORKER);
    put_work(rig.now, LF_NO_THREAD, put_stack(1, 11), NULL, 5);
    commit(EPOCH + 2 * LF_SECOND);
    hand_over_store(4096);
    assert_int_equal(weigh((lf_query){.thread = "[other]"}).total, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_successor_answers_alike),
        RIG_TEST(findings_that_are_over_come_along_and_are_no_news),
        RIG_TEST(a_wait_that_is_told_again_counts_once),
        RIG_TEST(a_process_that_never_turns_up_is_ended),
        RIG_TEST(one_that_is_cut_short_has_the_newest),
        RIG_TEST(without_room_for_a_batch_it_fails_cleanly),
        RIG_TEST(a_smaller_successor_keeps_the_totals_and_its_own_data),
        RIG_TEST(a_reused_pid_has_a_live_heap_even_if_a_replay_named_it),
        RIG_TEST(an_empty_slot_is_not_passed_on),
        RIG_TEST(the_other_thread_of_a_process_takes_no_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
