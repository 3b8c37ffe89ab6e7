/* A thread's rate and weights, from made-up samples. */
#include "sampler/capture/cpu_timer.h"
#include "sampler/capture/perf_timer.h"
#include "unit.h"

#include <sys/syscall.h>
#include <unistd.h>

#define MS LF_MILLISECOND
#define NS(time) ((int64_t)(time)*1000)
#define TICK (4 * MS)

/* These stand in for the parts that need an interpreter. No test here has a perf timer. */
lf_timer lf_capture_new_timer(int tid, __attribute__((unused)) lf_timer_use use) {
    return lf_timer_new(lf_timer_tick_clock(tid), tid, NULL);
}

void lf_perf_timer_close(__attribute__((unused)) lf_sampled_thread *thread) {
}

void lf_perf_timer_redraw(__attribute__((unused)) lf_sampled_thread *thread) {
}

int64_t lf_perf_timer_weigh(__attribute__((unused)) const lf_sampler_state *watch,
                            __attribute__((unused)) lf_sampled_thread *thread,
                            __attribute__((unused)) const lf_event *sample, int64_t owed_ns) {
    fail();
    return owed_ns;
}

static lf_sampler_state watch;
static lf_sampled_thread thread;

static int begin(__attribute__((unused)) void **state) {
    watch = (lf_sampler_state){.sampling = true, .timers = true, .period = 20 * MS, .tick = TICK};
    thread = (lf_sampled_thread){
        .tid = (int)syscall(SYS_gettid), .timer = LF_NO_TIMER, .fine.perf = LF_NO_PERF};
    lf_cpu_timer_arm(&watch, &thread);
    return thread.timer == LF_NO_TIMER;
}

static int end(__attribute__((unused)) void **state) {
    lf_cpu_timer_disarm(&thread);
    return 0;
}

/* A sample on each of the next ticks. Returns their weight. */
static int64_t run(int ticks, lf_time cost) {
    int64_t weight_ns = 0;
    while (ticks--) {
        int64_t cpu_ns = thread.account.booked_ns + NS(TICK);
        lf_event sample = {.cpu_ns = cpu_ns, .ticked_ns = cpu_ns, .cost_ns = NS(cost)};
        weight_ns += lf_cpu_timer_weigh(&watch, &thread, &sample);
        thread.account.booked_ns = cpu_ns;
    }
    return weight_ns;
}

static void a_slow_machine_does_not_cut_youth_short(__attribute__((unused)) void **state) {
    assert_int_equal(run(24, 150), 24 * NS(TICK));
    assert_true(thread.young);
    run(1, 150);
    assert_false(thread.young);
    assert_int_equal(thread.period, watch.period);
}

static void a_dear_stack_is_read_more_rarely(__attribute__((unused)) void **state) {
    run(1, MS);
    assert_true(thread.young); /* that may have been a page fault */
    run(1, MS);
    assert_false(thread.young);
    assert_int_equal(thread.period, 50 * MS);
}

static void samples_that_are_still_unread_are_not_overdue(__attribute__((unused)) void **state) {
    lf_cpu_timer_mature(&watch, &thread);
    watch.drained = lf_clock_now() - 1000 * LF_SECOND;
    assert_false(lf_cpu_timer_is_overdue(&watch, &thread, NS(1000 * LF_SECOND)));
    watch.drained = lf_clock_now();
    assert_true(lf_cpu_timer_is_overdue(&watch, &thread, NS(1000 * LF_SECOND)));
    assert_false(lf_cpu_timer_is_overdue(&watch, &thread, NS(2 * watch.period)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_slow_machine_does_not_cut_youth_short, begin, end),
        cmocka_unit_test_setup_teardown(a_dear_stack_is_read_more_rarely, begin, end),
        cmocka_unit_test_setup_teardown(samples_that_are_still_unread_are_not_overdue, begin, end),
    };
    return cmocka_run_group_tests_name("pace", tests, NULL, NULL);
}
