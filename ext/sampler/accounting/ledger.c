#include "sampler/accounting/ledger.h"

/* A sleep as long as this many polls escapes them all once in some 20,000 times. More unpaid time
 * with no claim is something else: a stopped process, or time stolen from a virtual machine. */
enum { UNCLAIMED_POLLS = 10 };

/* New threads' samples are right only on average, so the accounts can run ahead of the process's
 * clock. A long lead would hide CPU time that is really unexplained. */
#define MAX_LEAD_NS ((int64_t)250000000)

#define UNSAMPLED LF_MARKER_ID(LF_MARKER_UNSAMPLED)

typedef struct {
    lf_account *account;
    lf_claim kind;
    unsigned weight;
    lf_record_activity activity;
} claim;

static lf_record_activity weighable(const lf_account *account, lf_record_activity activity) {
    activity.thread = account->thread;
    activity.stack = lf_stack_or_unsampled(activity.stack);
    return activity;
}

static bool book(lf_ledger *ledger, lf_record_activity activity, lf_time cpu, lf_time wall) {
    lf_record_sample sample = {activity, cpu, wall};
    if (!(cpu || wall) ||
        !lf_batch_write(ledger->batch, LF_RECORD_SAMPLE, &sample, sizeof sample, (lf_bytes){0})) {
        return false;
    }
    ledger->balance_ns += cpu * 1000;
    return true;
}

static void add_claim(lf_ledger *ledger, lf_account *account, lf_claim kind, unsigned weight,
                      lf_record_activity activity) {
    size_t before = ledger->claims.size;
    /* Nobody may collect for hours, and the batch needs its room. */
    bool has_room = before < ledger->claims.budget->limit / 8;
    if (has_room) {
        lf_buffer_append(&ledger->claims, &(claim){account, kind, weight, activity}, sizeof(claim));
    }
    if (!has_room || ledger->claims.failed) {
        lf_buffer_rewind(&ledger->claims, before);
        lf_batch_count_loss(ledger->batch, LF_LOSS_BUFFER_FULL, 1);
    } else {
        account->claims[kind] += weight;
    }
}

void lf_ledger_open(lf_ledger *ledger, int64_t process_ns, int64_t own_ns) {
    ledger->balance_ns = process_ns;
    ledger->own_ns = own_ns;
    ledger->handlers_ns = 0;
}

void lf_account_open(lf_account *account, lf_time now, int64_t cpu_ns) {
    account->cpu_ns = account->booked_ns = cpu_ns;
    account->advanced_to = now;
    account->unpaid = account->queued = 0;
}

void lf_ledger_unmoved(lf_ledger *ledger, lf_account *account, lf_time now) {
    if (account->rest == LF_RESTING) {
        bool opened = lf_batch_write(ledger->batch, LF_RECORD_PARK, &account->resting,
                                     sizeof account->resting, (lf_bytes){0});
        account->rest = opened ? LF_PARKED : LF_AWAKE;
    }
    account->confirmed = now;
}

bool lf_ledger_advance(lf_ledger *ledger, lf_account *account, lf_time now, int64_t cpu_ns) {
    lf_time ran = lf_time_max(cpu_ns / 1000 - account->cpu_ns / 1000, 0);
    if (account->rest == LF_PARKED) {
        /* The claim of the poll that began the span stands for one interval at its edges. If the
         * poll came later than that, the thread is as likely to have woken early as late. */
        lf_time unknown = lf_time_max(now - account->confirmed - ran - ledger->poll_interval, 0);
        lf_record_event wake = {
            .time = lf_time_max(account->confirmed + unknown / 2, lf_batch_began(ledger->batch)),
            .thread = account->thread,
        };
        if (!lf_batch_write(ledger->batch, LF_RECORD_WAKE, &wake, sizeof wake, (lf_bytes){0})) {
            return false;
        }
        account->advanced_to = wake.time;
    }
    account->rest = LF_AWAKE;
    account->unpaid += now - account->advanced_to - ran;
    account->advanced_to = now;
    account->cpu_ns = lf_time_max(cpu_ns, account->cpu_ns);
    return true;
}

lf_time lf_ledger_credit(lf_ledger *ledger, lf_account *account, lf_record_activity activity,
                         lf_time wall) {
    wall = lf_time_min(wall, account->unpaid);
    if (wall <= 0 || !book(ledger, weighable(account, activity), 0, wall)) {
        return 0;
    }
    account->unpaid -= wall;
    return wall;
}

void lf_ledger_off_cpu(lf_ledger *ledger, lf_account *account, lf_record_activity activity,
                       unsigned weight) {
    activity = weighable(account, activity);
    bool asleep = activity.state != LF_STATE_RUNNING;
    if (weight) {
        add_claim(ledger, account, asleep ? LF_CLAIM_ASLEEP : LF_CLAIM_QUEUED, weight, activity);
    }
    if (asleep && account->thread != LF_NO_THREAD) {
        account->rest = LF_RESTING;
        account->resting = activity;
        account->confirmed = activity.time;
    }
}

void lf_ledger_sample(lf_ledger *ledger, lf_account *account, lf_record_activity activity,
                      int64_t cpu_ns, int64_t weight_ns, int64_t cost_ns) {
    activity = weighable(account, activity);
    account->booked_ns = lf_time_max(cpu_ns, account->booked_ns);
    ledger->handlers_ns += cost_ns;
    lf_time cpu = lf_time_max(weight_ns - cost_ns, 0) / 1000;
    lf_time wall = lf_time_max(weight_ns, 0) / 1000;
    if (book(ledger, activity, cpu, wall)) {
        add_claim(ledger, account, LF_CLAIM_RAN, 1, activity);
    } else {
        account->overflow_cpu += cpu;
        account->overflow_wall += wall;
        ledger->balance_ns += cpu * 1000;
    }
}

void lf_ledger_cpu(lf_ledger *ledger, lf_record_activity activity, lf_time cpu) {
    book(ledger, activity, cpu, 0);
}

void lf_ledger_settle(lf_ledger *ledger, lf_account *account, lf_time now, lf_time queued,
                      bool last) {
    lf_record_activity overflow = {now, account->thread, LF_MARKER_ID(LF_MARKER_OVERFLOW),
                                   .state = LF_STATE_RUNNING};
    bool is_booked = book(ledger, overflow, account->overflow_cpu, account->overflow_wall);
    if (is_booked || last) {
        ledger->balance_ns -= account->overflow_cpu * 1000;
        account->overflow_cpu = account->overflow_wall = 0;
    }

    const uint32_t *claims = account->claims;
    account->queued = lf_time_max(account->queued + lf_time_max(queued, 0), 0);
    if (account->queued > account->unpaid) {
        account->queued = lf_time_max(account->unpaid, 0);
    }
    /* If no poll found the thread queued, it waited for a CPU either while it ran or as it woke. */
    lf_claim kind = claims[LF_CLAIM_QUEUED] ? LF_CLAIM_QUEUED
                    : claims[LF_CLAIM_RAN]  ? LF_CLAIM_RAN
                                            : LF_CLAIM_ASLEEP;
    if (claims[kind]) {
        account->due[kind] += account->queued;
        account->unpaid -= account->queued;
        account->queued = 0;
    }

    lf_time slept = lf_time_max(account->unpaid - (last ? 0 : account->queued), 0);
    if (claims[LF_CLAIM_ASLEEP]) {
        account->due[LF_CLAIM_ASLEEP] += slept;
    } else if (!last && slept <= UNCLAIMED_POLLS * ledger->longest_interval) {
        return;
    } else if (account->thread == LF_NO_THREAD) {
        ledger->unseen_wall += slept;
    } else {
        lf_record_activity unseen = {now, account->thread, UNSAMPLED, .state = LF_STATE_WAITING};
        book(ledger, unseen, 0, slept);
    }
    account->unpaid -= slept;
}

void lf_ledger_pay(lf_ledger *ledger, lf_time now) {
    const claim *claims = (const claim *)ledger->claims.data;
    for (size_t i = 0; i < ledger->claims.size / sizeof *claims; i++) {
        lf_account *account = claims[i].account;
        lf_claim kind = claims[i].kind;
        unsigned weight = claims[i].weight;
        lf_time cpu =
            kind == LF_CLAIM_ASLEEP ? account->waking * weight / account->claims[kind] : 0;
        lf_time share = account->due[kind] * weight / account->claims[kind];
        account->claims[kind] -= weight;
        account->waking -= cpu;
        account->due[kind] -= share;
        if (!book(ledger, claims[i].activity, cpu, share + cpu)) {
            account->unpaid += share;
        }
    }
    lf_buffer_rewind(&ledger->claims, 0);

    lf_record_activity unseen = {now, LF_NO_THREAD, UNSAMPLED, .state = LF_STATE_WAITING};
    if (book(ledger, unseen, 0, ledger->unseen_wall)) {
        ledger->unseen_wall = 0;
    }
}

bool lf_ledger_balance(lf_ledger *ledger, lf_time now, int64_t process_ns, int64_t own_ns,
                       int64_t owed_ns, int64_t slack_ns) {
    lf_record_activity activity = {now, LF_NO_THREAD, LF_MARKER_ID(LF_MARKER_LIVEFLAME),
                                   .state = LF_STATE_RUNNING};
    book(ledger, activity, lf_time_max(own_ns - ledger->own_ns + ledger->handlers_ns, 0) / 1000, 0);
    ledger->own_ns = own_ns;
    ledger->handlers_ns = 0;

    int64_t unexplained_ns = process_ns - owed_ns - ledger->balance_ns;
    if (unexplained_ns > slack_ns) {
        activity.stack = UNSAMPLED;
        book(ledger, activity, unexplained_ns / 1000, 0);
    } else if (unexplained_ns < -MAX_LEAD_NS) {
        ledger->balance_ns += unexplained_ns + MAX_LEAD_NS;
    }
    return unexplained_ns <= slack_ns;
}
