/* The share of a core that a paced job takes, on a clock that the test moves. */
#include "sampler/tasks/pacer.h"
#include "unit.h"

#define PERIOD (10 * LF_MILLISECOND)

typedef struct {
    lf_pacer pacer;
    lf_paced_run run;
} paced_job;

static paced_job job_of(int64_t cost_ns, lf_time period) {
    return (paced_job){.run = {.period = period, .cost_ns = cost_ns}};
}

/* Offers the job every period, and returns how often it ran. */
static int runs_in(paced_job *job, lf_time duration) {
    int runs = 0;
    for (lf_time end = job->run.now + duration; job->run.now < end;) {
        if (job->run.now >= job->pacer.next_run) {
            lf_pacer_on_run(&job->pacer, job->run);
            runs++;
        }
        job->run.now += job->run.period;
    }
    return runs;
}

static lf_time pause_of(const paced_job *job) {
    return job->pacer.next_run - job->pacer.last_run;
}

TEST(a_job_that_costs_less_than_it_earns_runs_at_every_poll) {
    paced_job job = job_of(3000, PERIOD);
    assert_int_equal(runs_in(&job, 100 * LF_SECOND), 10000);
}

TEST(a_short_burst_of_work_is_read_at_every_poll) {
    paced_job job = job_of(20000, PERIOD);
    assert_int_equal(runs_in(&job, LF_SECOND / 2), 50);
}

TEST(steady_work_takes_a_twenty_five_hundredth_of_a_core) {
    paced_job job = job_of(400000, PERIOD);
    runs_in(&job, 300 * LF_SECOND);
    assert_int_equal(runs_in(&job, 100 * LF_SECOND), 100);
}

TEST(a_costly_job_is_at_its_slow_pace_within_seconds) {
    paced_job job = job_of(1000000, PERIOD);
    runs_in(&job, 10 * LF_SECOND);
    assert_in_range(runs_in(&job, 10 * LF_SECOND), 4, 5);
}

TEST(the_share_is_in_proportion_to_the_rate) {
    paced_job job = job_of(400000, PERIOD / 10);
    runs_in(&job, 30 * LF_SECOND);
    assert_int_equal(runs_in(&job, 10 * LF_SECOND), 100);
}

TEST(a_refill_brings_back_the_faster_pace) {
    paced_job job = job_of(400000, PERIOD);
    runs_in(&job, 300 * LF_SECOND);
    lf_pacer_refill(&job.pacer);
    runs_in(&job, LF_SECOND);
    assert_true(pause_of(&job) < LF_SECOND / 3);
}

TEST(a_costly_job_waits_at_most_four_seconds_longer) {
    paced_job job = job_of(50050000, PERIOD);
    job.run.is_heavy = true;
    runs_in(&job, 3600 * LF_SECOND);
    assert_int_equal((pause_of(&job) + LF_MILLISECOND) / LF_SECOND, 25 + 4);
}

TEST(one_costly_run_hardly_lengthens_the_next_pause) {
    paced_job job = job_of(400000, PERIOD);
    runs_in(&job, 300 * LF_SECOND);
    job.run.cost_ns *= 2;
    assert_int_equal(runs_in(&job, LF_SECOND), 1);
    assert_true(pause_of(&job) <= LF_SECOND + LF_SECOND / 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_costs_less_than_it_earns_runs_at_every_poll),
        cmocka_unit_test(a_short_burst_of_work_is_read_at_every_poll),
        cmocka_unit_test(steady_work_takes_a_twenty_five_hundredth_of_a_core),
        cmocka_unit_test(a_costly_job_is_at_its_slow_pace_within_seconds),
        cmocka_unit_test(the_share_is_in_proportion_to_the_rate),
        cmocka_unit_test(a_refill_brings_back_the_faster_pace),
        cmocka_unit_test(a_costly_job_waits_at_most_four_seconds_longer),
        cmocka_unit_test(one_costly_run_hardly_lengthens_the_next_pause),
    };
    return cmocka_run_group_tests_name("pacer", tests, NULL, NULL);
}
