/* The ledger, on an injected clock. */
#include "base/hash.h"
#include "sampler/accounting/ledger.h"
#include "sampler/accounting/own_cost.h"
#include "unit.h"

#define MS LF_MILLISECOND
#define NS(time) ((int64_t)(time)*1000)

/* Markers serve as stacks, since they need no records. */
enum { WORK = LF_MARKER_GC, WAIT = LF_MARKER_TRUNCATED, OTHER_WAIT = LF_MARKER_OVERFLOW, TID = 7 };

static lf_budget budget;
static lf_ledger ledger;
static lf_account account;

/* What a store would hold. */
static struct {
    lf_time cpu[LF_MARKER_COUNT], wall[LF_MARKER_COUNT];
    lf_record_activity span;
    lf_time ended;
    uint64_t refused;
} booked;

static int open_ledger(__attribute__((unused)) void **state) {
    lf_budget_init(&budget, 1 << 20);
    ledger = (lf_ledger){lf_batch_new(&budget), .claims.budget = &budget, .poll_interval = 10 * MS,
                         .longest_interval = 10 * MS};
    account = (lf_account){.thread = TID};
    memset(&booked, 0, sizeof booked);
    return 0;
}

static int free_ledger(__attribute__((unused)) void **state) {
    lf_batch_free(ledger.batch);
    lf_buffer_release(&ledger.claims);
    return budget.used != 0;
}

static void take_record(lf_record_kind kind, lf_bytes content) {
    union {
        lf_record_sample sample;
        lf_record_activity activity;
        lf_record_event event;
        lf_record_end end;
    } record = {0};
    memcpy(&record, content.data, content.size < sizeof record ? content.size : sizeof record);
    if (kind == LF_RECORD_SAMPLE) {
        assert_true(record.sample.cpu >= 0 && record.sample.wall >= 0);
        booked.cpu[record.activity.stack - LF_MARKER_ID(0)] += record.sample.cpu;
        booked.wall[record.activity.stack - LF_MARKER_ID(0)] += record.sample.wall;
    } else if (kind == LF_RECORD_PARK) {
        assert_true(record.activity.time >= booked.ended);
        booked.span = record.activity;
    } else if (kind == LF_RECORD_WAKE) {
        assert_true(record.event.time >= booked.ended);
        booked.wall[booked.span.stack - LF_MARKER_ID(0)] += record.event.time - booked.span.time;
    } else if (kind == LF_RECORD_END) {
        booked.ended = record.end.time;
        booked.refused += record.end.lost[LF_LOSS_BUFFER_FULL];
    }
}

static void end_batch(lf_time now, lf_time queued, bool last) {
    lf_ledger_settle(&ledger, &account, now, queued, last);
    lf_ledger_pay(&ledger, now);
    lf_bytes rest = lf_batch_end(ledger.batch, now);
    lf_record_kind kind;
    for (lf_bytes content; lf_record_read(&rest, &kind, &content);) {
        take_record(kind, content);
    }
    assert_int_equal(rest.size, 0);
}

static lf_record_activity doing(lf_time now, int stack) {
    lf_state state = stack == WORK ? LF_STATE_RUNNING : LF_STATE_SLEEPING;
    return (lf_record_activity){now, TID, LF_MARKER_ID(stack), .state = (uint8_t)state};
}

static void poll_at(lf_time now, lf_time cpu, int stack) {
    assert_true(lf_ledger_advance(&ledger, &account, now, NS(cpu)));
    lf_ledger_off_cpu(&ledger, &account, doing(now, stack), true);
}

static void sample(lf_time now, lf_time cpu) {
    lf_ledger_sample(&ledger, &account, doing(now, WORK), NS(cpu), NS(cpu) - account.booked_ns, 0);
}

TEST(polls_divide_the_time_off_the_cpu_and_do_not_measure_it) {
    sample(30 * MS, 22 * MS);
    poll_at(40 * MS, 22 * MS, WAIT);
    poll_at(60 * MS, 22 * MS + 1, WAIT);
    poll_at(100 * MS, 22 * MS + 3, OTHER_WAIT);
    end_batch(100 * MS, 0, false);
    assert_int_equal(booked.cpu[WORK], 22 * MS);
    assert_int_equal(booked.wall[WORK], 22 * MS);
    assert_int_equal(booked.wall[WAIT], 52 * MS - 2);
    assert_int_equal(booked.wall[OTHER_WAIT], 26 * MS - 1);
}

TEST(time_spent_waiting_for_a_cpu_is_not_sleep) {
    sample(50 * MS, 10 * MS);
    poll_at(100 * MS, 10 * MS, WAIT);
    end_batch(100 * MS, 60 * MS, false);
    assert_int_equal(booked.wall[WORK], 70 * MS);
    assert_int_equal(booked.wall[WAIT], 30 * MS);
}

TEST(the_cost_of_waking_goes_to_the_waits) {
    poll_at(10 * MS, 0, WAIT);
    poll_at(20 * MS, 1, OTHER_WAIT);
    account.waking = 3001;
    end_batch(20 * MS, 0, false);
    assert_int_equal(booked.cpu[WAIT], 1500);
    assert_int_equal(booked.cpu[OTHER_WAIT], 1501);
    assert_int_equal(account.waking, 0);
}

TEST(time_that_no_poll_explains_is_unsampled) {
    lf_ledger_advance(&ledger, &account, 90 * MS, 0);
    end_batch(90 * MS, 0, false);
    assert_int_equal(booked.wall[LF_MARKER_UNSAMPLED], 0); /* a poll may still claim it */
    lf_ledger_advance(&ledger, &account, 500 * MS, 0);
    end_batch(500 * MS, 0, false);
    assert_int_equal(booked.wall[LF_MARKER_UNSAMPLED], 500 * MS);
}

TEST(the_processs_clock_has_the_last_word) {
    lf_ledger_open(&ledger, NS(1000 * MS), NS(5 * MS));
    lf_ledger_sample(&ledger, &account, doing(MS, WORK), NS(40 * MS), NS(40 * MS), NS(MS));
    lf_ledger_balance(&ledger, 100 * MS, NS(1100 * MS), NS(7 * MS), NS(8 * MS), NS(4 * MS));
    end_batch(100 * MS, 0, false);
    assert_int_equal(booked.cpu[WORK], 39 * MS);
    assert_int_equal(booked.cpu[LF_MARKER_LIVEFLAME], 3 * MS);
    assert_int_equal(booked.cpu[LF_MARKER_UNSAMPLED], 50 * MS);
}

TEST(a_full_batch_counts_its_losses_and_keeps_the_cpu_total) {
    budget.limit = 200 << 10;
    for (lf_time n = 1; n <= 2000; n++) {
        sample(n * MS, n * MS);
    }
    end_batch(2000 * MS, 0, false);
    assert_true(booked.refused > 0 && booked.cpu[WORK] < 2000 * MS);
    lf_ledger_balance(&ledger, 2000 * MS, NS(2000 * MS), 0, 0, 0);
    end_batch(2000 * MS, 0, false);
    assert_int_equal(booked.cpu[WORK] + booked.cpu[LF_MARKER_OVERFLOW], 2000 * MS);
    assert_int_equal(booked.cpu[LF_MARKER_UNSAMPLED], 0);
}

TEST(a_credited_wait_for_a_cpu_is_not_paid_again) {
    assert_true(lf_ledger_advance(&ledger, &account, 100 * MS, NS(40 * MS)));
    account.queued -= lf_ledger_credit(&ledger, &account, doing(100 * MS, WORK), 60 * MS);
    poll_at(130 * MS, 40 * MS, WAIT);
    end_batch(130 * MS, 60 * MS, false);
    assert_int_equal(booked.wall[WORK], 60 * MS);
    assert_int_equal(booked.wall[WAIT], 30 * MS);
}

TEST(a_poll_claims_by_the_intervals_that_it_stands_for) {
    for (unsigned weight = 9, now = 90 * MS; now <= 100 * MS; weight = 1, now += 10 * MS) {
        lf_record_activity activity = {now, TID, LF_MARKER_ID(weight == 9 ? WAIT : OTHER_WAIT),
                                       .state = LF_STATE_SLEEPING};
        assert_true(lf_ledger_advance(&ledger, &account, now, 0));
        lf_ledger_off_cpu(&ledger, &account, activity, weight);
    }
    end_batch(100 * MS, 0, true);
    assert_int_equal(booked.wall[WAIT], 90 * MS);
    assert_int_equal(booked.wall[OTHER_WAIT], 10 * MS);
}

TEST(however_the_polls_fall_wall_time_is_elapsed_time) {
    uint64_t random = 20261225;
    lf_time now = 0;
    lf_time cpu = 0;
    for (int step = 0; step < 20000; step++) {
        random = lf_hash_word(random, 0);
        lf_time gap = 1 + (lf_time)(random >> 8) % (random % 16 ? 15 * MS : 900 * MS);
        now += gap;
        if (account.rest != LF_AWAKE && random >> 4 & 1) {
            lf_ledger_unmoved(&ledger, &account, now);
        } else {
            cpu += (lf_time)(random >> 40) % gap;
            sample(now, cpu);
            poll_at(now, cpu, (int[]){WORK, WAIT, OTHER_WAIT}[(random >> 32) % 3]);
        }
        if (step % 25 == 0) {
            if (account.rest != LF_AWAKE) {
                lf_ledger_unmoved(&ledger, &account, now);
            }
            end_batch(now, (lf_time)(random >> 48), false);
        }
    }
    lf_ledger_advance(&ledger, &account, now, NS(cpu));
    end_batch(now, 0, true);
    lf_time wall = 0;
    for (int stack = 0; stack < LF_MARKER_COUNT; stack++) {
        wall += booked.wall[stack];
    }
    assert_int_equal(wall, now);
    assert_int_equal(booked.cpu[WORK], cpu);
}

TEST(the_meter_reports_the_slower_rate_and_forgets_the_past) {
    lf_own_cost meter;
    lf_totals totals = {0};
    lf_own_cost_restart(&meter, totals);
    assert_int_equal((int)lf_own_cost_rate(&meter, 1000), 1000);
    for (int second = 1; second <= 20; second++) {
        totals.time += LF_SECOND;
        totals.threads_ns += NS(second <= 10 ? 500 * MS : 15 * MS);
        totals.handlers_ns += NS(5 * MS);
        totals.polled += 900 * MS;
        totals.samples += 125;
        totals.sampled_ns += NS(500 * MS);
        lf_own_cost_update(&meter, totals);
    }
    assert_int_equal((int)lf_own_cost_rate(&meter, 1000), 250);
    assert_int_equal((int)(lf_own_cost_cpu_share(&meter) * 1000 + 0.1), 20);
}

#define WITH_LEDGER(test) cmocka_unit_test_setup_teardown(test, open_ledger, free_ledger)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_LEDGER(polls_divide_the_time_off_the_cpu_and_do_not_measure_it),
        WITH_LEDGER(time_spent_waiting_for_a_cpu_is_not_sleep),
        WITH_LEDGER(the_cost_of_waking_goes_to_the_waits),
        WITH_LEDGER(time_that_no_poll_explains_is_unsampled),
        WITH_LEDGER(the_processs_clock_has_the_last_word),
        WITH_LEDGER(a_full_batch_counts_its_losses_and_keeps_the_cpu_total),
        WITH_LEDGER(a_credited_wait_for_a_cpu_is_not_paid_again),
        WITH_LEDGER(a_poll_claims_by_the_intervals_that_it_stands_for),
        WITH_LEDGER(however_the_polls_fall_wall_time_is_elapsed_time),
        cmocka_unit_test(the_meter_reports_the_slower_rate_and_forgets_the_past),
    };
    return cmocka_run_group_tests_name("ledger", tests, NULL, NULL);
}
