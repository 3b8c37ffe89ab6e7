/* The rules for a held GIL, a stuck thread and a deadlock. */
#include "client.h"

enum { WORKER = 7, LOOP = 99 };

static client view;

/* A new stall of the worker's, which has lasted `length` milliseconds. */
static void put_hang(lf_stall_kind kind, int length, const char *stack, lf_state state,
                     uint8_t shut_out) {
    static uint32_t number;
    put_thread(WORKER, "worker");
    put_stall((lf_record_stall){rig.now - length * MS, rig.now, WORKER, ++number, put_mixed(stack),
                                state, 0, kind, shut_out});
}

static void assert_counts(uint32_t count, uint32_t ongoing) {
    lf_finding_list *list = ask_findings();
    assert_int_equal(list->finding_count, count);
    for (uint32_t i = 0; i < count; i++) {
        ongoing -= list->findings[i].ongoing;
    }
    assert_int_equal(ongoing, 0);
    lf_result_free(list);
}

static void commit_and_expect(const char *kind, const char *summary) {
    commit(rig.now + LF_SECOND);
    lf_finding_list *list = ask_findings();
    assert_true(list->finding_count > 0);
    assert_string_equal(list->findings[0].kind, kind);
    assert_string_equal(list->findings[0].summary, summary);
    lf_result_free(list);
}

static void each_kind_has_its_own_stall_and_threshold(void **state) {
    (void)state;
    const int least[LF_STALL_KINDS] = {100, 1000, 5000, 5000};
    for (int enough = 0; enough < 2; enough++) {
        for (lf_stall_kind kind = 0; kind < LF_STALL_KINDS; kind++) {
            put_hang(kind, least[kind] - 1 + enough, "run app.py 3", LF_STATE_RUNNING, 0);
        }
        commit(rig.now + LF_SECOND);
        assert_counts(enough * LF_STALL_KINDS, enough * LF_STALL_KINDS);
    }
    put_hang(LF_STALL_SPIN, 0, "run app.py 3", LF_STATE_RUNNING, 0);
    commit(rig.now);
    assert_counts(4, 3);
    put_event(LF_RECORD_EXIT, rig.now, WORKER);
    commit(rig.now);
    assert_counts(4, 0);
    const char *text = encode(ask_findings(), LF_FORMAT_FINDINGS);
    assert_has(text, "worker kept the GIL for 1.00 s and");
    assert_has(text, "worker spun for 5.00 s with");
    assert_has(text, "worker spent 5.00 s on");
    assert_null(strstr(text, "cycle"));

    lf_store_set_blocked_after(rig.store, 60 * LF_SECOND);
    put_hang(LF_STALL_GIL, 1000, "run app.py 3", LF_STATE_RUNNING, 0);
    put_event(LF_RECORD_EXIT, rig.now, WORKER);
    put_hang(LF_STALL_KINDS, 9000, "run app.py 3", LF_STATE_RUNNING, 0);
    assert_int_equal(try_commit(rig.now), LF_INVALID);
    assert_counts(5, 0);
}

static void a_held_gil_names_the_line_and_the_native_function(void **state) {
    (void)state;
    put_hang(LF_STALL_GIL, 3200, "run app.py 3;call ext.so 0;spin ext.so 0", LF_STATE_RUNNING, 4);
    commit_and_expect("gil_held",
                      "worker has kept the GIL for 3.20 s and shut out 4 other threads, "
                      "computing in spin (ext.so), called from run (app.py:3).");
    put_hang(LF_STALL_GIL, 1000, "run app.py 3;nap libcurl.so 0;usleep libc.so.6 0",
             LF_STATE_SLEEPING, 1);
    commit_and_expect("gil_held", "worker has kept the GIL for 1.00 s and shut out 1 other thread, "
                                  "waiting in nap (libcurl.so), called from run (app.py:3).");
    put_hang(LF_STALL_GIL, 1000, "boot python 0;run app.py 3;usleep libc.so.6 0", LF_STATE_SLEEPING,
             255);
    commit_and_expect("gil_held",
                      "worker has kept the GIL for 1.00 s and shut out 255 or more other threads, "
                      "waiting in usleep (libc.so.6), called from run (app.py:3).");
    put_hang(LF_STALL_GIL, 1000, "sort ext.so 0;key app.py 5", LF_STATE_RUNNING, 0);
    commit_and_expect("gil_held",
                      "worker has kept the GIL for 1.00 s and shut out the other threads, "
                      "computing in key (app.py:5).");
}

static void a_spin_and_a_regular_expression_read_differently(void **state) {
    (void)state;
    put_hang(LF_STALL_SPIN, 6000, "spin ext.so 0", LF_STATE_RUNNING, 0);
    commit_and_expect(
        "stuck", "worker has been spinning for 6.00 s with no sign of progress in spin (ext.so).");
    put_hang(LF_STALL_REGEX, 6000,
             "check /srv/score.py 8;match /lib/python3.13/re/__init__.py 9;sre python 0",
             LF_STATE_RUNNING, 0);
    commit_and_expect("stuck",
                      "worker has spent 6.00 s on one regular expression in check (score.py:8). "
                      "The pattern may backtrack too much on this input.");
}

/* Of the threads from 1 on. The last has `waits_for`, and the others an owned lock. */
static void put_circle(uint64_t id, uint32_t count, lf_deadlock_wait waits_for) {
    lf_record_member members[LF_MAX_MEMBERS + 1] = {0};
    for (uint32_t i = 0; i < count; i++) {
        char text[64];
        snprintf(text, sizeof text, "f app.py %u;wait /lib/python3.13/threading.py 1", i + 1);
        members[i] = (lf_record_member){i + 1, put_mixed(text),
                                        i + 1 == count ? waits_for : LF_WAITS_FOR_OWNED_LOCK};
    }
    put_deadlock(id, EPOCH, members, count);
}

static void a_deadlock_has_its_shape(void **state) {
    (void)state;
    put_thread(1, "a");
    lf_record_member members[] = {{1, put_mixed("f app.py 4"), LF_WAITS_FOR_JOIN},
                                  {2, LF_NO_STACK, LF_WAITS_FOR_GIL}};
    put_deadlock(5, EPOCH, members, 2);
    commit(EPOCH + 2 * LF_SECOND);
#define STACK                                                                                      \
    "\"stack\":[{\"function\":\"f\",\"file\":\"app.py\",\"line\":4,\"module\":\"app\",\"own\":"    \
    "true}]"
    assert_string_equal(
        encode(ask_findings(), LF_FORMAT_FINDINGS),
        "{\"dropped\":0,\"findings\":[{\"id\":1,\"kind\":\"deadlock\",\"pid\":4242,\"thread\":1,"
        "\"start\":1800000000,\"seconds\":2,\"ongoing\":true,\"summary\":\"Deadlock: a waits in f "
        "(app.py:4) for thread 2 to end, and thread 2 waits for the GIL that a holds.\","
        "\"group\":\"c89e6a4eeae43090\","
        "\"certain\":true,\"cycle\":[{\"thread\":1,\"name\":\"a\",\"waits_for\":\"join\",\"lock\":"
        "\"\",\"taken_at\":\"\"," STACK "},"
        "{\"thread\":2,\"name\":\"\",\"waits_for\":\"gil\",\"lock\":\"\",\"taken_at\":\"\","
        "\"stack\":[]}]," STACK "}]}");
}

static void a_deadlock_reads_well_at_any_size(void **state) {
    (void)state;
    put_thread(1, "a");
    put_thread(2, "b");
    put_circle(1, 1, LF_WAITS_FOR_ENTERED_LOCK);
    commit_and_expect("deadlock",
                      "Deadlock: a waits in f (app.py:1) for a lock that it holds itself.");
    put_circle(2, 2, LF_WAITS_FOR_UNOWNED_LOCK);
    commit_and_expect(
        "deadlock",
        "Likely deadlock: a waits in f (app.py:1) for a lock that b holds, and b waits in "
        "f (app.py:2) for a lock that a may hold. One lock or more has no recorded owner, so this "
        "is not certain.");
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS), "\"certain\":false");
    put_circle(3, LF_MAX_MEMBERS, LF_WAITS_FOR_OWNED_LOCK);
    commit(rig.now);
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS),
               "thread 5 holds, and so on round a circle of 16 threads.\"");

    char name[1000] = "";
    memset(name, 'x', sizeof name - 1);
    uint32_t stack =
        put_frames(&(lf_record_frame){put_function(lf_bytes_of(name), name, 1), INT32_MAX}, 1);
    put_thread(1, name);
    put_thread(2, name);
    put_deadlock(4, EPOCH,
                 (lf_record_member[]){{1, stack, LF_WAITS_FOR_UNOWNED_LOCK}, {2, stack, 0}}, 2);
    commit(rig.now);
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS),
               "x may hold, and so on round a circle of 2 threads. One lock or more has no "
               "recorded owner, so this is not certain.\"");
}

static void a_deadlock_lasts_while_batches_have_it(void **state) {
    (void)state;
    client_open(&view, (lf_query){0});
    for (int i = 0; i < 3; i++) {
        put_unique_stack(9);
        put_thread(1, i ? "renamed" : "first");
        put_circle(1, 3, LF_WAITS_FOR_JOIN);
        commit(rig.now + LF_SECOND);
        client_poll(&view);
        client_check_findings(&view);
        lf_store_reset(rig.store);
        assert_counts(1, 1);
        assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS),
                   i ? "\"name\":\"renamed\"" : "\"name\":\"first\"");
    }
    /* The name outlives its thread, and a collection. */
    put_event(LF_RECORD_EXIT, rig.now, 1);
    put_circle(2, 1, LF_WAITS_FOR_JOIN);
    commit(rig.now + LF_SECOND);
    assert_counts(2, 1);
    lf_store_pause(rig.store);
    assert_counts(2, 0);
    rig.memory.limit = MIB / 4;
    for (int i = 0; i < 100; i++) {
        put_unique_stack(50);
        commit(rig.now + LF_SECOND);
    }
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS),
               "\"name\":\"renamed\",\"waits_for\":\"owned_lock\",\"lock\":\"\",\"taken_at\":\"\","
               "\"stack\":[{\"function\":\"f\"");
    client_poll(&view);
    client_check_findings(&view);
    client_close(&view);
}

static void deadlocks_that_make_no_sense_are_counted(void **state) {
    (void)state;
    put_circle(1, 0, LF_WAITS_FOR_JOIN);
    put_circle(2, LF_MAX_MEMBERS + 1, LF_WAITS_FOR_JOIN);
    put_circle(3, 2, LF_DEADLOCK_WAITS);
    put_deadlock(4, 0, &(lf_record_member){1, LF_NO_STACK, 0}, 1);
    put_deadlock(5, EPOCH, &(lf_record_member){LF_NO_THREAD, LF_NO_STACK, 0}, 1);
    put_deadlock(6, EPOCH, (lf_record_member[]){{1, LF_NO_STACK, 0}, {1, LF_NO_STACK, 0}}, 2);
    put(LF_RECORD_DEADLOCK, &(lf_record_deadlock){EPOCH, 7}, sizeof(lf_record_deadlock),
        lf_bytes_of("odd"));
    put_deadlock(8, INT64_MAX, &(lf_record_member){1, 7777, 0}, 1);
    assert_int_equal(try_commit(rig.now), LF_INVALID);
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 8);
    assert_counts(1, 1);
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS), "\"seconds\":0,");
}

static void block_loops(uint32_t count, bool is_over) {
    for (uint32_t i = 0; i < count; i++) {
        put_stall((lf_record_stall){rig.now - LF_SECOND, rig.now, LOOP + i, 1, LF_NO_STACK,
                                    .is_over = is_over});
    }
}

static void a_flood_hides_no_hang_from_a_small_reply(void **state) {
    (void)state;
    rig.replies.limit = MIB / 6;
    for (int is_over = 1; is_over >= 0; is_over--) {
        lf_store_reset(rig.store);
        put_circle(1, 2, LF_WAITS_FOR_JOIN);
        commit(rig.now + LF_SECOND);
        lf_finding_list *list = ask_findings();
        uint64_t id = list->findings[0].id;
        lf_result_free(list);
        block_loops(1500, is_over);
        put_circle(1, 2, LF_WAITS_FOR_JOIN);
        commit(rig.now + LF_SECOND);

        list = ask_findings();
        assert_in_range(list->finding_count, 100, 890);
        assert_int_equal(list->findings[list->finding_count - 1].id, id);
        lf_result_free(list);
        client_open(&view, (lf_query){0});
        client_poll(&view);
        assert_true(view.findings_dropped > 800);
        assert_true(view.findings[id].id == id && view.findings[id].ongoing);
        commit(rig.now + LF_SECOND);
        client_poll(&view);
        assert_true(view.findings[id].id == id && !view.findings[id].ongoing);
        assert_int_equal(view.snapshots, 1);
        client_close(&view);
    }
}

static void blocked_loops_give_way_in_a_full_store(void **state) {
    (void)state;
    block_loops(1100, false);
    commit(rig.now + LF_SECOND);
    assert_counts(1000, 1000);
    put_hang(LF_STALL_GIL, 1000, "run app.py 3", LF_STATE_RUNNING, 0);
    commit(rig.now + LF_SECOND);
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS), "gil_held");
    rig.memory.limit = MIB;
    assert_int_equal(lf_store_ingest(rig.store, lf_bytes_of("")), LF_OK);
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS), "gil_held");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_kind_has_its_own_stall_and_threshold),
        RIG_TEST(a_held_gil_names_the_line_and_the_native_function),
        RIG_TEST(a_spin_and_a_regular_expression_read_differently),
        RIG_TEST(a_deadlock_has_its_shape),
        RIG_TEST(a_deadlock_reads_well_at_any_size),
        RIG_TEST(a_deadlock_lasts_while_batches_have_it),
        RIG_TEST(deadlocks_that_make_no_sense_are_counted),
        RIG_TEST(a_flood_hides_no_hang_from_a_small_reply),
        RIG_TEST(blocked_loops_give_way_in_a_full_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
