/* The pprof format, and the limits of those who scrape it. */
#include "pprof_reader.h"
#include "support.h"

#define CPU_TYPES "samples/count\ncpu/nanoseconds\ncpu/nanoseconds\n"
#define WORK "main app.py:1:2;f1 app.py:10:11"

static pprof_summary pprof_of(lf_mode mode, bool scraped) {
    return read_pprof(export_query((lf_query){.mode = mode, .lines = true, .split = true},
                                   (lf_encoding){.format = LF_FORMAT_PPROF, .scraped = scraped}));
}

static void put_threads(void) {
    uint32_t work = put_stack(1, 11);
    put_thread(7, "Thread-7 (serve)");
    put_thread(8, "Thread-128 (serve)");
    lf_record_activity activity = {EPOCH, 7, work, put_labels("operation=pay,tenant=acme"),
                                   0,     0, 0};
    put_state(LF_RECORD_SAMPLE, activity, 34 * MS);
    activity.thread = 8;
    put_state(LF_RECORD_SAMPLE, activity, 14 * MS);
    activity = (lf_record_activity){EPOCH, 8, put_mixed("main app.py 2;read libc.so.6 0"),
                                    .state = LF_STATE_IO_WAIT};
    put_state(LF_RECORD_SAMPLE, activity, 4 * MS);
    commit(EPOCH + 1500 * MS);
}

static void samples_have_their_lines_weights_and_labels(void **state) {
    (void)state;
    put_threads();
    pprof_summary read = pprof_of(LF_MODE_CPU, false);
    assert_string_equal(
        read.text, CPU_TYPES WORK
        " 3 34000000 operation=pay tenant=acme thread=Thread-7 (serve) thread_id#7 pid#4242\n" WORK
        " 2 14000000 operation=pay tenant=acme thread=Thread-128 (serve) thread_id#8 pid#4242\n"
        "main app.py:1:2;read libc.so.6:0:0 0 4000000 thread=Thread-128 (serve) thread_id#8 "
        "pid#4242\n");
    assert_int_equal(read.time, EPOCH * 1000);
    assert_int_equal(read.duration, 1500 * MS * 1000);
    assert_int_equal(read.period, 10 * MS * 1000);
}

static void a_scrape_has_no_label_that_is_new_for_each_thread(void **state) {
    (void)state;
    put_threads();
    assert_string_equal(
        pprof_of(LF_MODE_WALL, true).text,
        "samples/count\nwall/nanoseconds\nwall/nanoseconds\n" WORK
        " 5 48000000 operation=pay tenant=acme thread=Thread-N (serve) state=running pid=4242\n"
        "main app.py:1:2;read libc.so.6:0:0 0 4000000 thread=Thread-N (serve) state=io_wait "
        "pid=4242\n");
}

static void a_scrape_has_only_label_names_that_pyroscope_takes(void **state) {
    (void)state;
    put_work(EPOCH, 1, put_stack(1, 11),
             "2fa=a,[other]=b,__name__=c,http.route=d,http_route=e,größe=f", MS);
    commit(EPOCH);
    assert_has(pprof_of(LF_MODE_CPU, true).text,
               " _2fa=a _other_=b _name__=c http_route=d gr____e=f thread=");
}

static void an_idle_profile_is_valid(void **state) {
    (void)state;
    rig.status.command = "";
    commit(EPOCH + LF_SECOND);
    pprof_summary read = pprof_of(LF_MODE_CPU, true);
    assert_string_equal(read.text, CPU_TYPES);
    assert_true(read.time && read.period);
}

static void a_scrape_gives_up_threads_before_stacks(void **state) {
    (void)state;
    enum { STACKS = 9000 };
    put_thread(7, "one");
    put_thread(8, "other");
    for (int i = 0; i < STACKS; i++) {
        uint32_t stack = put_stack(1, 11 + i);
        put_sample(EPOCH, 7, stack, 10, 0, false);
        put_sample(EPOCH, 8, stack, 10, 0, false);
    }
    commit(EPOCH);
    assert_int_equal(pprof_of(LF_MODE_CPU, false).samples, 2 * STACKS);
    pprof_summary read = pprof_of(LF_MODE_CPU, true);
    assert_int_equal(read.samples, STACKS);
    assert_int_equal(read.nanoseconds, STACKS * 20000);
    assert_null(strstr(read.text, "[overflow]"));
}

static void a_scrape_has_few_enough_samples(void **state) {
    (void)state;
    enum { STACKS = 17000 };
    for (int i = 1; i <= STACKS; i++) {
        lf_record_frame frames[] = {{0, 1 + i / 100}, {0, 1 + i % 100}};
        if (i == 1) {
            put_function(lf_bytes_of("f"), "app.py", 1);
        }
        put_sample(EPOCH, 0, put_frames(frames, 2), i, 0, false);
    }
    commit(EPOCH);
    pprof_summary read = pprof_of(LF_MODE_CPU, true);
    assert_int_equal(read.samples, 16000);
    assert_int_equal(read.nanoseconds, (int64_t)STACKS * (STACKS + 1) / 2 * 1000);
    assert_has(read.text, " 501501000\n"); /* the lightest 1,001 */
    assert_has(read.text, "\n[overflow] :0:0 ");
}

static void a_scrape_has_few_enough_bytes(void **state) {
    (void)state;
    enum { STACKS = 3000 };
    for (int i = 0; i < STACKS; i++) {
        char name[1000];
        snprintf(name, sizeof name, "%0999d", i);
        lf_record_frame frame = {put_function(lf_bytes_of(name), "app.py", 1), 2};
        put_sample(EPOCH, 0, put_frames(&frame, 1), 10, 0, false);
    }
    commit(EPOCH);
    assert_in_range(pprof_of(LF_MODE_CPU, false).size, 3000000, 4000000);
    pprof_summary read = pprof_of(LF_MODE_CPU, true);
    assert_in_range(read.size, 1500000, 2000000);
    assert_int_equal(read.nanoseconds, STACKS * 10000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(samples_have_their_lines_weights_and_labels),
        RIG_TEST(a_scrape_has_only_label_names_that_pyroscope_takes),
        RIG_TEST(a_scrape_has_no_label_that_is_new_for_each_thread),
        RIG_TEST(an_idle_profile_is_valid),
        RIG_TEST(a_scrape_gives_up_threads_before_stacks),
        RIG_TEST(a_scrape_has_few_enough_samples),
        RIG_TEST(a_scrape_has_few_enough_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
