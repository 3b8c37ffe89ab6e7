#include "cluster/family.h"

#include "base/hash.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

/* A link often breaks because the host is becoming a daemon, and is just now closing descriptors
 * and expecting the lowest numbers back. So for a while we open none. That also keeps a child that
 * is about to follow its parent out from taking the port. The successor waits least. */
#define HEIRS_WAIT (250 * LF_MILLISECOND)
#define OTHERS_WAIT (500 * LF_MILLISECOND)
#define FIRST_RETRY (20 * LF_MILLISECOND)
#define TELLING_RETRY (FIRST_RETRY << 6)
#define LONGEST_RETRY (5 * LF_SECOND)

void lf_family_init(lf_family *family, lf_profiler *profiler, lf_network *network,
                    lf_call_queue *calls) {
    *family = (lf_family){.profiler = profiler, .network = network, .calls = calls};
    lf_owner_link_init(&family->owner_link, profiler, &family->ticket, NULL);
}

static void retry_in(lf_family *family, lf_time wait) {
    family->retry_at = lf_clock_now() + wait;
    family->retry_after = FIRST_RETRY;
}

static bool prepare(lf_family *family, const lf_ticket *ticket, atomic_bool *dismissed) {
    lf_budget *budget = &family->profiler->answer_budget;
    lf_family_destroy(family);
    lf_family_init(family, family->profiler, family->network, family->calls);
    void *page = dismissed ? dismissed
                           : mmap(NULL, sizeof *dismissed, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    family->dismissed = page == MAP_FAILED ? NULL : page;
    family->ticket = *ticket;
    family->owner_link.failover = family->failover = lf_alloc(budget, sizeof *family->failover);
    return family->dismissed && family->failover;
}

void lf_family_destroy(lf_family *family) {
    lf_wire_close(&family->owner_link.wire);
    lf_free(&family->profiler->answer_budget, family->failover);
    if (family->dismissed) {
        munmap(family->dismissed, sizeof *family->dismissed);
    }
    family->failover = NULL;
    family->dismissed = NULL;
}

/* Each of these is false, with errno, if it cannot. */

static bool link_up(lf_family *family) {
    return lf_waker_hold(family->network->waker) && lf_owner_link_connect(&family->owner_link);
}

static bool open_hub(lf_family *family) {
    if (!lf_waker_hold(family->network->waker) ||
        !lf_profiler_open_hub(family->profiler, &family->ticket, family->calls,
                              family->network->pausing)) {
        return false;
    }
    if (family->failover->hash) {
        lf_hub_set_failover(family->profiler->hub, family->failover);
    }
    return true;
}

static bool listen_by_failover(lf_family *family) {
    lf_listening listening;
    family->failover->endpoint.is_inherited = true;
    if (lf_network_listen(family->network, &family->failover->endpoint, &listening)) {
        if (family->retry_after == TELLING_RETRY) {
            (void)snprintf(family->complaint, sizeof family->complaint,
                           "process %u now has the profile, but cannot listen on the dashboard's "
                           "address, and keeps trying: %m",
                           family->profiler->self.pid);
        }
        return false;
    }
    family->listener = listening.id;
    return true;
}

static void go_alone(lf_family *family) {
    if (family->role == LF_WORKER) {
        lf_owner_link_retire(&family->owner_link);
        lf_profiler_take_over(family->profiler, (lf_orders){0});
    }
    lf_profiler_close_hub(family->profiler);
    lf_waker_let_go(family->network->waker);
    family->role = LF_ALONE;
}

lf_status lf_family_enter(lf_family *family, const lf_ticket *ticket, bool may_own) {
    lf_family_leave(family);
    if (!prepare(family, ticket, NULL)) {
        return LF_NO_MEMORY;
    }
    /* Of siblings that start together, one takes the name, and listens a moment later. */
    for (int i = 0; i < 50 && family->role == LF_ALONE; i++) {
        if (may_own && open_hub(family)) {
            family->role = LF_OWNER;
            break;
        }
        if (may_own && errno != EADDRINUSE) {
            break;
        }
        if (link_up(family)) {
            family->role = LF_WORKER;
        } else if (!may_own || errno != ECONNREFUSED) {
            break;
        } else {
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        }
    }
    if (family->role == LF_ALONE) {
        int error = errno;
        lf_waker_let_go(family->network->waker);
        errno = error;
        return LF_SYSTEM;
    }
    return LF_OK;
}

lf_status lf_family_follow(lf_family *family, const lf_family *parent) {
    if (!prepare(family, &parent->ticket, parent->dismissed)) {
        return LF_NO_MEMORY;
    }
    *family->failover = *parent->failover;
    family->role = LF_WORKER;
    if (!link_up(family)) {
        lf_waker_let_go(family->network->waker);
        retry_in(family, HEIRS_WAIT);
    }
    lf_owner_link_obey(&family->owner_link, parent->role == LF_OWNER
                                                ? lf_profiler_orders(parent->profiler)
                                                : parent->owner_link.orders);
    return LF_OK;
}

void lf_family_set_failover(lf_family *family, const lf_failover_settings *failover) {
    if (family->role == LF_OWNER) {
        *family->failover = *failover;
        uint64_t hash = lf_hash_bytes(0, &failover->evidence, sizeof failover->evidence);
        family->failover->hash = lf_hash_bytes(hash, failover->note, failover->note_size) | 1;
        if (family->profiler->hub) {
            lf_hub_set_failover(family->profiler->hub, family->failover);
        }
    }
}

void lf_family_leave(lf_family *family) {
    if (family->role == LF_OWNER) {
        *family->dismissed = true;
        if (family->profiler->hub) {
            lf_profiler_collect(family->profiler, (lf_wanted){.tasks = LF_TASKS_NOW});
            lf_hub_dismiss(family->profiler->hub);
        }
    }
    if (family->listener) {
        lf_network_unlisten(family->network, family->listener);
        family->listener = 0;
    }
    go_alone(family);
    lf_wire_close(&family->owner_link.wire);
}

void lf_family_retire(lf_family *family) {
    lf_profiler *profiler = family->profiler;
    if (profiler->hub && lf_hub_count(profiler->hub)) {
        lf_profiler_collect(profiler, LF_WANTED_NOTHING);
        lf_process_table_read_clocks(&profiler->processes);
        lf_store_end_process(profiler->store, profiler->self.pid); /* so that its findings go too */
        profiler->afresh = true;
        lf_hub_hand_off(profiler->hub, profiler->store);
    }
    go_alone(family);
}

void lf_family_reenter(lf_family *family, bool may_own) {
    lf_wire_close(&family->owner_link.wire);
    family->role = may_own ? LF_OWNER : LF_WORKER;
    family->owner_link.has_retired = false;
    retry_in(family, 0);
}

void lf_family_abandon(lf_family *family) {
    lf_descriptor_close(&family->owner_link.wire.socket);
    if (family->profiler->hub) {
        lf_hub_abandon(family->profiler->hub);
    }
}

/* One step towards a link, or towards the port. False if it is to be tried again. */
static bool mend(lf_family *family) {
    if (family->role == LF_WORKER) {
        if (*family->dismissed) {
            go_alone(family);
            return true;
        }
        if (link_up(family)) {
            return true;
        }
        if (errno != ECONNREFUSED || !family->failover->hash || !open_hub(family)) {
            return false;
        }
        lf_orders orders = family->owner_link.orders;
        orders.sampling = family->owner_link.sampling;
        lf_profiler_take_over(family->profiler, orders);
        family->role = LF_OWNER;
    }
    /* Our descriptors were closed, and a worker has taken our place meanwhile. */
    if (!family->profiler->hub && !open_hub(family)) {
        if (errno != EADDRINUSE) {
            return false;
        }
        go_alone(family);
        return true;
    }
    return family->network->listening || !family->failover->hash || listen_by_failover(family);
}

/* Comes before the descriptors are polled, and again before they are used. */
static void notice_losses(lf_family *family) {
    lf_profiler *profiler = family->profiler;
    lf_waker *waker = family->network->waker;
    if (family->role != LF_ALONE &&
        (lf_waker_is_lost(waker) || (profiler->hub && lf_hub_is_lost(profiler->hub)))) {
        lf_wire_close(&family->owner_link.wire);
        lf_profiler_close_hub(profiler);
        lf_waker_let_go(waker);
        retry_in(family, HEIRS_WAIT);
    }
}

void lf_family_watch(lf_family *family, lf_poll_set *watch) {
    notice_losses(family);
    if (family->role == LF_WORKER) {
        lf_owner_link_forward(&family->owner_link, family->calls, watch);
        if (family->owner_link.wire.socket.held) {
            lf_owner_link_watch(&family->owner_link, watch);
        }
    } else if (family->profiler->hub) {
        lf_hub_order(family->profiler->hub, lf_profiler_orders(family->profiler));
        lf_hub_watch(family->profiler->hub, watch);
        if (!family->network->listening && family->failover->hash && !family->retry_at) {
            retry_in(family, HEIRS_WAIT);
        }
    }
    if (family->retry_at && family->role != LF_ALONE) {
        lf_poll_set_until(watch, family->retry_at);
    }
}

static void work(lf_family *family) {
    lf_owner_link_state state = lf_owner_link_turn(&family->owner_link, family->calls);
    if (state == LF_OWNER_LINK_DOWN) {
        lf_waker_let_go(family->network->waker);
        retry_in(family, family->owner_link.is_successor ? HEIRS_WAIT : OTHERS_WAIT);
    } else if (state != LF_OWNER_LINK_UP) {
        *family->dismissed = *family->dismissed || state == LF_OWNER_LINK_DISMISSED;
        go_alone(family);
    }
}

void lf_family_turn(lf_family *family, const lf_poll_set *watch) {
    notice_losses(family);
    if (family->role == LF_WORKER && family->owner_link.wire.socket.held) {
        work(family);
    } else if (family->profiler->hub) {
        lf_hub_turn(family->profiler->hub, watch);
    }
    if (family->role != LF_ALONE && family->retry_at && lf_clock_now() >= family->retry_at) {
        family->retry_at = mend(family) ? 0 : lf_clock_now() + family->retry_after;
        family->retry_after = lf_time_min(family->retry_after * 2, LONGEST_RETRY);
    }
}
