#include "cluster/family.h"

#include "base/hash.h"
#include "cluster/handoff.h"
#include "cluster/takeover.h"
#include "profiler/collection.h"

#include <errno.h>
#include <stdio.h>

/* A link often breaks because the host is becoming a daemon, and is just now closing descriptors
 * and expecting the lowest numbers back. So for a while we open none. That also keeps a child that
 * is about to follow its parent out from taking the port. The successor waits least. */
#define SUCCESSORS_DELAY (250 * LF_MILLISECOND)
#define OTHERS_DELAY (500 * LF_MILLISECOND)
#define FIRST_RETRY (20 * LF_MILLISECOND)
#define RETRY_THAT_WARNS (FIRST_RETRY << 6)
#define LONGEST_RETRY (5 * LF_SECOND)

/* An exit waits this long for an owner to finish leaving, and then for one to read. */
#define TIME_TO_FIND_OWNER LF_SECOND
#define TIME_TO_RETIRE (750 * LF_MILLISECOND)

static lf_waker *waker_of(const lf_family *family) {
    return family->membership.calls->waker;
}

void lf_family_init(lf_family *family, lf_profiler *profiler, lf_call_queue *calls,
                    lf_server_ops server) {
    *family = (lf_family){
        .membership = {
            .profiler = profiler, .calls = calls, .server = server, .deaths.profiler = profiler}};
    profiler->workers = &lf_hub_worker_ops;
    lf_owner_link_init(&family->owner_link, &family->membership);
}

void lf_family_destroy(lf_family *family) {
    lf_membership *membership = &family->membership;
    lf_wire_close(&family->owner_link.wire);
    lf_deaths_forget(&membership->deaths);
    lf_spool_close(&membership->spool);
    lf_free(&membership->profiler->answer_budget, membership->failover);
    lf_family_init(family, membership->profiler, membership->calls, membership->server);
}

/* `spool` is a parent's, or NULL for a new one. */
static bool prepare(lf_family *family, const lf_ticket *ticket, const lf_spool *spool) {
    lf_membership *membership = &family->membership;
    lf_profiler *profiler = membership->profiler;
    lf_family_destroy(family);
    membership->ticket = *ticket;
    membership->spool = spool ? *spool : (lf_spool){0};
    membership->failover = lf_alloc(&profiler->answer_budget, sizeof *membership->failover);
    return membership->failover && (spool || lf_spool_open(&membership->spool, LF_STORE_MAX_BYTES));
}

void lf_family_expect_child(lf_family *family) {
    if (family->role != LF_ALONE) {
        family->membership.spool.header->unlinked_at = lf_clock_now();
    }
}

static void retry_in(lf_family *family, lf_time delay) {
    family->retry_at = lf_clock_now() + delay;
    family->retry_after = FIRST_RETRY;
    family->membership.spool.header->unlinked_at = lf_clock_now();
}

static void sleep_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* Each of these three is false, with errno, if it cannot. */

static bool connect_to_owner(lf_family *family) {
    return lf_waker_hold(waker_of(family)) && lf_owner_link_connect(&family->owner_link);
}

static bool open_hub(lf_family *family) {
    return lf_waker_hold(waker_of(family)) && lf_hub_open(&family->membership);
}

static bool listen_by_failover(lf_family *family) {
    lf_membership *membership = &family->membership;
    const lf_server_ops *server = &membership->server;
    lf_listening listening;
    membership->failover->endpoint.is_inherited = true;
    if (server->listen(server->context, &membership->failover->endpoint, &listening) == LF_OK) {
        family->listener = listening.id;
        return true;
    }
    if (family->retry_after == RETRY_THAT_WARNS) {
        char line[200];
        (void)snprintf(line, sizeof line,
                       "process %u now has the profile, but cannot listen on the dashboard's "
                       "address, and keeps trying: %m",
                       membership->profiler->self.pid);
        server->warn(server->context, line);
    }
    return false;
}

static void go_alone(lf_family *family) {
    lf_profiler *profiler = family->membership.profiler;
    if (family->role == LF_WORKER) {
        lf_owner_link_retire(&family->owner_link, lf_clock_now() + TIME_TO_RETIRE);
        lf_profiler_take_over(profiler, (lf_desired_state){0});
        if (family->membership.spool.header->is_detached) {
            lf_profiler_detach(profiler, 0);
        }
    }
    lf_deaths_forget(&family->membership.deaths);
    lf_hub_close(profiler->hub);
    lf_waker_release(waker_of(family));
    family->role = LF_ALONE;
}

lf_status lf_family_enter(lf_family *family, const lf_ticket *ticket, bool may_own) {
    lf_family_leave(family);
    if (!prepare(family, ticket, NULL)) {
        return LF_NO_MEMORY;
    }
    /* Of siblings that start together, one takes the name, and listens a moment later. */
    for (int i = 0; i < 50; i++, sleep_briefly()) {
        if (may_own && open_hub(family)) {
            family->role = LF_OWNER;
            return LF_OK;
        }
        if ((!may_own || errno == EADDRINUSE) && connect_to_owner(family)) {
            family->role = LF_WORKER;
            return LF_OK;
        }
        if (!may_own || errno != ECONNREFUSED) {
            break;
        }
    }
    int error = errno;
    lf_waker_release(waker_of(family));
    errno = error;
    return LF_SYSTEM;
}

lf_status lf_family_follow(lf_family *family, const lf_family *parent) {
    const lf_membership *inherited = &parent->membership;
    if (!prepare(family, &inherited->ticket, &inherited->spool)) {
        return LF_NO_MEMORY;
    }
    *family->membership.failover = *inherited->failover;
    family->membership.key = inherited->key;
    family->role = LF_WORKER;
    if (!connect_to_owner(family)) {
        lf_waker_release(waker_of(family));
        retry_in(family, SUCCESSORS_DELAY);
    }
    lf_owner_link_apply(&family->owner_link, parent->role == LF_OWNER
                                                 ? lf_profiler_desired_state(inherited->profiler)
                                                 : parent->owner_link.desired);
    return LF_OK;
}

/* The next owner may have other settings, so a mere count would not do. */
static void give_new_version(lf_failover_settings *failover) {
    failover->version = lf_hash_word(failover->version, (uint64_t)lf_clock_now()) | 1;
}

void lf_family_set_failover(lf_family *family, const lf_failover_settings *failover) {
    if (family->role != LF_OWNER) {
        return;
    }
    lf_failover_settings *own = family->membership.failover;
    *own = *failover;
    own->started = family->membership.profiler->own_identity.identity.started;
    give_new_version(own);
}

static bool is_same_file(const char *first, const char *second) {
    return *first && !strcmp(first, second);
}

void lf_family_renew_secrets(lf_family *family, const lf_endpoint *in_use) {
    lf_failover_settings *failover = family->membership.failover;
    if (family->role != LF_OWNER || !failover->version) {
        return;
    }
    lf_endpoint *own = &failover->endpoint;
    if (is_same_file(own->token_file, in_use->token_file)) {
        memcpy(own->token, in_use->token, sizeof own->token);
    }
    if (is_same_file(own->certificate_file, in_use->certificate_file)) {
        memcpy(own->certificate, in_use->certificate, sizeof own->certificate);
        memcpy(own->key, in_use->key, sizeof own->key);
    }
    give_new_version(failover);
}

void lf_family_leave(lf_family *family) {
    lf_membership *membership = &family->membership;
    if (family->role == LF_OWNER) {
        bool detaches = membership->profiler->is_detaching;
        membership->spool.header->is_detached = detaches;
        membership->spool.header->is_dismissed = true;
        if (membership->profiler->hub) {
            lf_profiler_collect(membership->profiler, (lf_wanted){.tasks = LF_TASKS_NOW});
            lf_hub_announce_end(membership->profiler->hub,
                                detaches ? LF_MESSAGE_DETACHMENT : LF_MESSAGE_DISMISSAL);
        }
    }
    if (family->listener) {
        membership->server.unlisten(membership->server.context, family->listener);
        family->listener = 0;
    }
    go_alone(family);
    lf_wire_close(&family->owner_link.wire);
}

void lf_family_reenter(lf_family *family, bool may_own) {
    lf_wire_close(&family->owner_link.wire);
    family->role = may_own ? LF_OWNER : LF_WORKER;
    family->owner_link.has_retired = false;
    retry_in(family, 0);
}

void lf_family_abandon(lf_family *family) {
    lf_descriptor_close(&family->owner_link.wire.socket);
    lf_deaths_abandon(&family->membership.deaths);
    if (family->membership.profiler->hub) {
        lf_hub_abandon(family->membership.profiler->hub);
    }
}

/* For a worker with no link: connects, takes over, or leaves a family that has ended. False, with
 * errno, if it is to try again. */
static bool find_owner(lf_family *family) {
    lf_membership *membership = &family->membership;
    membership->spool.header->unlinked_at = lf_clock_now();
    if (membership->spool.header->is_dismissed) {
        go_alone(family);
        return true;
    }
    if (connect_to_owner(family)) {
        return true;
    }
    if (errno != ECONNREFUSED || !membership->failover->version || !open_hub(family)) {
        return false;
    }
    lf_desired_state desired = family->owner_link.desired;
    desired.sampling = family->owner_link.sampling;
    lf_profiler_take_over(membership->profiler, desired);
    lf_takeover_drain_spool(membership);
    family->role = LF_OWNER;
    membership->server.became_owner(membership->server.context);
    return true;
}

/* Opens the link, hub or listener that its role lacks. False if it is to try again. */
static bool recover(lf_family *family) {
    lf_membership *membership = &family->membership;
    if (family->role == LF_WORKER && !family->owner_link.wire.socket.held && !find_owner(family)) {
        return false;
    }
    if (family->role != LF_OWNER) {
        return true;
    }
    if (!membership->profiler->hub && !open_hub(family)) {
        if (errno != EADDRINUSE) {
            return false;
        }
        go_alone(family); /* our descriptors were closed, and a worker has taken our place */
        return true;
    }
    return *membership->server.is_listening || !membership->failover->version ||
           listen_by_failover(family);
}

static void give_up_descriptors(lf_family *family) {
    lf_wire_close(&family->owner_link.wire);
    lf_hub_close(family->membership.profiler->hub);
    lf_waker_release(waker_of(family));
    retry_in(family, SUCCESSORS_DELAY);
}

static void check_descriptors(lf_family *family) {
    const lf_hub *hub = family->membership.profiler->hub;
    if (family->role != LF_ALONE &&
        (lf_waker_is_lost(waker_of(family)) || (hub && lf_hub_is_lost(hub)))) {
        give_up_descriptors(family);
    }
}

static void turn_link(lf_family *family) {
    lf_owner_link_state state = lf_owner_link_turn(&family->owner_link);
    if (state == LF_OWNER_LINK_DOWN) {
        lf_waker_release(waker_of(family));
        retry_in(family, family->owner_link.is_successor ? SUCCESSORS_DELAY : OTHERS_DELAY);
    } else if (state != LF_OWNER_LINK_UP) {
        family->membership.spool.header->is_dismissed |= state == LF_OWNER_LINK_DISMISSED;
        go_alone(family);
    }
}

void lf_family_claim_if_orphaned(lf_family *family) {
    lf_owner_link *link = &family->owner_link;
    check_descriptors(family);
    for (lf_time give_up = lf_clock_now() + TIME_TO_FIND_OWNER;
         family->role == LF_WORKER && lf_clock_now() < give_up;) {
        if (link->wire.socket.held) {
            turn_link(family);
        } else if (!find_owner(family) && errno != EADDRINUSE) {
            return;
        }
        if (link->wire.socket.held && link->has_said_hello && !link->is_owner_leaving) {
            return;
        }
        if (link->wire.socket.held) {
            lf_wire_wait(&link->wire, true, give_up);
        } else {
            sleep_briefly();
        }
    }
}

void lf_family_retire(lf_family *family) {
    if (family->membership.profiler->hub) {
        lf_handoff_give(family->membership.profiler->hub);
    }
    go_alone(family);
}

void lf_family_watch(lf_family *family, lf_poll_set *poll_set) {
    lf_membership *membership = &family->membership;
    if (poll_set->checks_descriptors) {
        check_descriptors(family);
    }
    if (family->role == LF_WORKER) {
        lf_forward_calls(&family->owner_link, poll_set);
        if (family->owner_link.wire.socket.held) {
            lf_owner_link_watch(&family->owner_link, poll_set);
        }
    } else if (membership->profiler->hub) {
        lf_hub_watch(membership->profiler->hub, poll_set);
        lf_deaths_watch(&membership->deaths, poll_set);
        if (!*membership->server.is_listening && membership->failover->version &&
            !family->retry_at) {
            retry_in(family, SUCCESSORS_DELAY);
        }
    }
    if (family->retry_at && family->role != LF_ALONE) {
        lf_poll_set_until(poll_set, family->retry_at);
    }
}

void lf_family_turn(lf_family *family, const lf_poll_set *poll_set) {
    if (poll_set->checks_descriptors) {
        check_descriptors(family);
    }
    lf_hub *hub = family->membership.profiler->hub;
    if (family->role == LF_WORKER && family->owner_link.wire.socket.held) {
        turn_link(family);
    } else if (hub) {
        lf_takeover_drain_spool(&family->membership);
        if (!lf_hub_turn(hub, poll_set)) {
            give_up_descriptors(family);
        }
        lf_deaths_turn(&family->membership.deaths, false);
    }
    if (family->role != LF_ALONE && family->retry_at && lf_clock_now() >= family->retry_at) {
        family->retry_at = recover(family) ? 0 : lf_clock_now() + family->retry_after;
        family->retry_after = lf_time_min(family->retry_after * 2, LONGEST_RETRY);
    }
}
