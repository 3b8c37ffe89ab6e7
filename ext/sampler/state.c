#include "sampler/state.h"

#include "sampler/capture/cpu_timer.h"
#include "sampler/detectors/deadlocks/deadlocks.h"
#include "sampler/detectors/stalls/stalls.h"

int64_t lf_sampling_own_ns(const lf_sampler_state *watch) {
    return lf_thread_cpu_ns(watch->own_threads[0]) + lf_thread_cpu_ns(watch->own_threads[1]);
}

void lf_sampling_open_account(lf_sampled_thread *thread, lf_time now, int64_t cpu_ns) {
    lf_account_open(&thread->account, now, cpu_ns);
    thread->lead_ns = 0;
    thread->fine.offered_ns = cpu_ns;
    thread->fine.was_refused = false;
}

lf_sampled_thread *lf_sampling_add(lf_sampler_state *watch, int tid, lf_py_thread python,
                                   lf_time now, int64_t cpu_ns) {
    /* A quarter of the budget is for the batches, with what they have taken already. */
    size_t batches = lf_batch_memory(watch->batch) + watch->ledger.claims.capacity;
    bool has_room = watch->budget->used - batches < watch->budget->limit / 4 * 3;
    lf_sampled_thread *thread = has_room ? lf_thread_table_add(&watch->thread_table, tid) : NULL;
    if (!thread) {
        lf_batch_count_loss(watch->batch, LF_LOSS_MEMORY_LIMIT, 1);
        watch->census.due = true;
        return NULL;
    }
    thread->python = python;
    lf_sampling_open_account(thread, now, cpu_ns);
    return thread;
}

int64_t lf_sampling_owed_ns(const lf_sampled_thread *thread) {
    int64_t owed_ns = thread->account.cpu_ns - thread->account.booked_ns - thread->lead_ns;
    return !thread->young && owed_ns > 0 ? owed_ns : 0;
}

void lf_sampling_idle(lf_sampler_state *watch, lf_sampled_thread *thread) {
    thread->idle_owed_ns = lf_sampling_owed_ns(thread);
    watch->idle.owed_ns += thread->idle_owed_ns;
    watch->view.deactivations++;
    lf_thread_table_idle(&watch->thread_table, thread);
}

void lf_sampling_wake(lf_sampler_state *watch, lf_sampled_thread *thread) {
    if (thread->index >= watch->thread_table.active) {
        if (thread->account.confirmed < watch->idle.quiet_until) {
            thread->account.confirmed = watch->idle.quiet_until;
        }
        watch->idle.owed_ns -= thread->idle_owed_ns;
        lf_thread_table_wake(&watch->thread_table, thread);
    }
}

static bool has_claims(const lf_account *account) {
    return account->claims[LF_CLAIM_ASLEEP] || account->claims[LF_CLAIM_QUEUED] ||
           account->claims[LF_CLAIM_RAN];
}

void lf_sampling_retire(lf_sampler_state *watch, lf_sampled_thread *thread) {
    lf_account *account = &thread->account;
    watch->stirs++;
    lf_stalls_forget(watch->stalls, &thread->view);
    lf_deadlocks_forget(watch->deadlocks, &thread->view);
    lf_sampling_wake(watch, thread);
    lf_cpu_timer_disarm(thread);
    lf_thread_table_remove(&watch->thread_table, thread);
    if (watch->sampling) {
        if (account->rest == LF_PARKED) {
            lf_ledger_advance(&watch->ledger, account, lf_clock_now(), account->cpu_ns);
        }
        lf_ledger_settle(&watch->ledger, account, account->pooled_until, 0, true);
    }
    if (account->thread == LF_NO_THREAD && !has_claims(account)) {
        lf_free(watch->budget, thread);
    } else {
        thread->next = watch->thread_table.departed;
        watch->thread_table.departed = thread;
    }
}

void lf_sampling_report_exits(lf_sampler_state *watch, lf_time now) {
    for (lf_sampled_thread **link = &watch->thread_table.departed; *link;) {
        lf_sampled_thread *thread = *link;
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
        lf_sampled_thread *successor = lf_thread_table_find(&watch->thread_table, thread->tid);
        if (successor && exit.thread != LF_NO_THREAD) {
            lf_sampling_wake(watch, successor);
            lf_account *account = &successor->account;
            account->pooled_until = account->rest == LF_PARKED ? now : account->pooled_until;
            account->rest = LF_AWAKE;
            account->thread = successor->id = LF_NO_THREAD;
            successor->still_ns = -1;
        }
        *link = thread->next;
        lf_free(watch->budget, thread);
    }
}
