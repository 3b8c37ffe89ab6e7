/* Turns clock readings and samples into weights. The clocks give the totals, and the samples only
 * divide them, so a late or lost sample costs detail and never time.
 *
 *   a thread's elapsed time = CPU time + time parked + other time off the CPU
 *
 *   CPU time    goes to the samples that the thread takes of itself.
 *   Parked      is an open span, for as long as its CPU clock stands still.
 *   The rest    adds up as `unpaid`, and is divided at the end of each batch: the time in the run
 *               queue among the polls that found the thread runnable, and the other time among the
 *               polls that found it asleep. Counting polls instead would be wrong: on a busy core
 *               the sampler runs mostly when the thread does not.
 *
 * Whatever CPU time the process used beyond all that is `[unsampled]`.
 * It reads no clock itself. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_ACCOUNTING_LEDGER_H
#define LF_SAMPLER_ACCOUNTING_LEDGER_H

#include "sampler/accounting/batch.h"

/* A claim is a poll's or a sample's right to a share of its thread's unpaid time. */
typedef enum { LF_CLAIM_ASLEEP, LF_CLAIM_QUEUED, LF_CLAIM_RAN, LF_CLAIM_KINDS } lf_claim;

typedef enum {
    LF_AWAKE,
    LF_RESTING, /* seen asleep once; most sleeps end before a second poll, and need no span */
    LF_PARKED,
} lf_rest;

typedef struct {
    uint32_t thread; /* LF_NO_THREAD until the store has been told of it */

    int64_t cpu_ns;    /* its clock at the last poll */
    int64_t booked_ns; /* its clock at the last sample */

    lf_time advanced_to;             /* when `cpu_ns` was read */
    lf_time unpaid;                  /* time off the CPU; noise can make it negative */
    lf_time queued;                  /* the part of that which was spent waiting for a CPU */
    uint32_t claims[LF_CLAIM_KINDS]; /* the sum of their weights */
    lf_time due[LF_CLAIM_KINDS];
    lf_time waking; /* CPU time that belongs to its waits; set it only if some claim is asleep */

    lf_time overflow_cpu, overflow_wall; /* of samples that found no room */

    lf_rest rest;
    lf_record_activity resting;
    lf_time confirmed; /* when it was last known not to have moved */
} lf_account;

/* Starts as `{.batch = batch, .claims.budget = budget}`. */
typedef struct {
    lf_batch *batch;
    lf_buffer claims;
    lf_time poll_interval;    /* at the full rate */
    lf_time longest_interval; /* at the present rate */
    lf_time unseen_wall;      /* of threads that came and went unseen */
    int64_t balance_ns;       /* the process's clock, as far as it is explained */
    int64_t own_ns;           /* our threads' clocks at the last balance */
    int64_t handlers_ns;      /* spent in the signal handler since then */
} lf_ledger;

static inline bool lf_account_has_claims(const lf_account *account) {
    return account->claims[LF_CLAIM_ASLEEP] || account->claims[LF_CLAIM_QUEUED] ||
           account->claims[LF_CLAIM_RAN];
}

/* Sampling begins, for the process and for one thread. */
void lf_ledger_open(lf_ledger *ledger, int64_t process_ns, int64_t own_ns);
void lf_account_open(lf_account *account, lf_time now, int64_t cpu_ns);

/* A poll found that the thread, which is not LF_AWAKE, has not run. */
void lf_ledger_unmoved(lf_ledger *ledger, lf_account *account, lf_time now);

/* Brings the account up to a reading of its clock, and ends its rest.
 * False, with nothing changed, if the batch has no room to close its span. */
bool lf_ledger_advance(lf_ledger *ledger, lf_account *account, lf_time now, int64_t cpu_ns);

/* After an advance: gives this much unpaid time to what the thread is doing, with no claim.
 * Returns how much it could. */
lf_time lf_ledger_credit(lf_ledger *ledger, lf_account *account, lf_record_activity activity,
                         lf_time wall);

/* After an advance: the thread is off the CPU, doing this. It rests there unless it is runnable.
 * A poll at a random moment claims a share of the unpaid time, by the `weight` of the intervals
 * that it stands for; any other gives 0. */
void lf_ledger_off_cpu(lf_ledger *ledger, lf_account *account, lf_record_activity activity,
                       unsigned weight);

/* A sample that stands for `weight_ns` of the thread's CPU time, of which it took `cost_ns` itself,
 * and after which all of that time is booked, up to where its clock read `cpu_ns`. */
void lf_ledger_sample(lf_ledger *ledger, lf_account *account, lf_record_activity activity,
                      int64_t cpu_ns, int64_t weight_ns, int64_t cost_ns);

/* CPU time of threads that have no account. */
void lf_ledger_cpu(lf_ledger *ledger, lf_record_activity activity, lf_time cpu);

/* At the end of a batch: settle each account that has advanced, then pay. An account must last
 * until then if it has claims. `queued` is how much longer the thread has waited for a CPU.
 * After a `last` settlement it is owed nothing. */
void lf_ledger_settle(lf_ledger *ledger, lf_account *account, lf_time now, lf_time queued,
                      bool last);
void lf_ledger_pay(lf_ledger *ledger, lf_time now);

/* Books our own CPU time, and what is unexplained beyond `slack_ns`. `owed_ns` is the CPU time that
 * threads will still give to their next samples. True if there was no such time. */
bool lf_ledger_balance(lf_ledger *ledger, lf_time now, int64_t process_ns, int64_t own_ns,
                       int64_t owed_ns, int64_t slack_ns);

#endif
