#include "sampler/watch.h"

#include "sampler/deadlocks/deadlocks.h"
#include "sampler/pace.h"
#include "sampler/steps/steps.h"

int64_t lf_watch_own_ns(const lf_watch *watch) {
    return lf_thread_cpu_ns(watch->own_threads[0]) + lf_thread_cpu_ns(watch->own_threads[1]);
}

void lf_watch_open_account(lf_watched *thread, lf_time now, int64_t cpu_ns) {
    lf_account_open(&thread->account, now, cpu_ns);
    thread->lead_ns = 0;
    thread->fine.offered_ns = cpu_ns;
    thread->fine.was_refused = false;
}

lf_watched *lf_watch_add(lf_watch *watch, int tid, lf_py_thread python, lf_time now,
                         int64_t cpu_ns) {
    /* A quarter of the budget is for the batches, with what they have taken already. */
    size_t batches = lf_batch_memory(watch->batch) + watch->ledger.claims.capacity;
    bool has_room = watch->budget->used - batches < watch->budget->limit / 4 * 3;
    lf_watched *thread = has_room ? lf_roster_add(&watch->roster, tid) : NULL;
    if (!thread) {
        lf_batch_count_loss(watch->batch, LF_LOSS_MEMORY_LIMIT, 1);
        watch->census.due = true;
        return NULL;
    }
    thread->python = python;
    lf_watch_open_account(thread, now, cpu_ns);
    return thread;
}

int64_t lf_watch_owed_ns(const lf_watched *thread) {
    int64_t owed_ns = thread->account.cpu_ns - thread->account.booked_ns - thread->lead_ns;
    return !thread->young && owed_ns > 0 ? owed_ns : 0;
}

void lf_watch_idle(lf_watch *watch, lf_watched *thread) {
    thread->idle_owed_ns = lf_watch_owed_ns(thread);
    watch->idle.owed_ns += thread->idle_owed_ns;
    watch->idle.has_newcomer = true;
    lf_roster_idle(&watch->roster, thread);
}

void lf_watch_wake(lf_watch *watch, lf_watched *thread) {
    if (thread->index >= watch->roster.active) {
        if (thread->account.confirmed < watch->idle.quiet_until) {
            thread->account.confirmed = watch->idle.quiet_until;
        }
        watch->idle.owed_ns -= thread->idle_owed_ns;
        lf_roster_wake(&watch->roster, thread);
    }
}

static bool has_claims(const lf_account *account) {
    return account->claims[LF_CLAIM_ASLEEP] || account->claims[LF_CLAIM_QUEUED] ||
           account->claims[LF_CLAIM_RAN];
}

void lf_watch_retire(lf_watch *watch, lf_watched *thread) {
    lf_account *account = &thread->account;
    watch->stirs++;
    lf_steps_forget(watch, thread);
    lf_deadlocks_forget(watch, thread);
    lf_watch_wake(watch, thread);
    lf_pace_disarm(thread);
    lf_roster_remove(&watch->roster, thread);
    if (watch->sampling) {
        if (account->rest == LF_PARKED) {
            lf_ledger_advance(&watch->ledger, account, lf_clock_now(), account->cpu_ns);
        }
        lf_ledger_settle(&watch->ledger, account, account->pooled_until, 0, true);
    }
    if (account->thread == LF_NO_THREAD && !has_claims(account)) {
        lf_free(watch->budget, thread);
    } else {
        thread->next = watch->roster.departed;
        watch->roster.departed = thread;
    }
}

void lf_watch_report_exits(lf_watch *watch, lf_time now) {
    for (lf_watched **link = &watch->roster.departed; *link;) {
        lf_watched *thread = *link;
        if (has_claims(&thread->account)) {
            link = &thread->next;
            continue;
        }
        lf_record_event exit = {.time = now, .thread = thread->account.thread};
        if (exit.thread != LF_NO_THREAD &&
            !lf_batch_write(watch->batch, LF_RECORD_EXIT, &exit, sizeof exit, (lf_bytes){0})) {
            return;
        }
        /* A thread that has its id already must be introduced again. */
        lf_watched *heir = lf_roster_find(&watch->roster, thread->tid);
        if (heir && exit.thread != LF_NO_THREAD) {
            lf_watch_wake(watch, heir);
            lf_account *account = &heir->account;
            account->pooled_until = account->rest == LF_PARKED ? now : account->pooled_until;
            account->rest = LF_AWAKE;
            account->thread = LF_NO_THREAD;
            heir->still_ns = -1;
        }
        *link = thread->next;
        lf_free(watch->budget, thread);
    }
}
