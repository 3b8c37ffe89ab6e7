#include "cluster/worker_link.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>

/* Any local user can connect. A worker says hello as it does, so it is hardly ever among these. */
enum { MAX_STRANGERS = 8 };

enum { MAX_WORKERS = 1024, ACCEPTS_A_TURN = 64, EVENTS_A_TURN = 64 };

#define REST (250 * LF_MILLISECOND)

lf_hub *lf_hub_new(const lf_hub_config *config) {
    lf_hub *hub = lf_alloc(config->budget, sizeof *hub);
    if (!hub) {
        errno = ENOMEM;
        return NULL;
    }
    hub->config = *config;
    hub->members = lf_array_of(config->budget, sizeof(lf_worker_link *));
    if (!lf_wire_listen(&hub->listener, config->ticket) ||
        !lf_descriptor_claim(&hub->poller, epoll_create1(EPOLL_CLOEXEC))) {
        int error = errno;
        lf_hub_free(hub);
        errno = error;
        return NULL;
    }
    return hub;
}

static void sweep(lf_hub *hub) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_worker_link *member = lf_hub_member(hub, i);
        if (member->is_gone) {
            lf_free(hub->config.budget, member);
        } else {
            ((lf_worker_link **)hub->members.items)[kept++] = member;
        }
    }
    hub->members.count = kept;
}

void lf_hub_free(lf_hub *hub) {
    if (!hub) {
        return;
    }
    /* A child that has not run yet still has a copy, through which workers could connect. */
    if (hub->listener.held && !lf_descriptor_is_lost(&hub->listener)) {
        shutdown(hub->listener.number, SHUT_RDWR);
    }
    lf_descriptor_close(&hub->listener);
    lf_descriptor_close(&hub->poller);
    hub->orders.sampling = false; /* what they have not sent is not lost: it is the next owner's */
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_worker_link_drop(hub, lf_hub_member(hub, i));
    }
    sweep(hub);
    lf_array_release(&hub->members);
    lf_free(hub->config.budget, hub);
}

void lf_hub_abandon(lf_hub *hub) {
    lf_descriptor_close(&hub->listener);
    lf_descriptor_close(&hub->poller);
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_descriptor socket = lf_hub_member(hub, i)->wire.socket; /* so that no page is copied */
        lf_descriptor_close(&socket);
    }
}

bool lf_hub_is_lost(const lf_hub *hub) {
    return lf_descriptor_is_lost(&hub->listener) || lf_descriptor_is_lost(&hub->poller);
}

static void tell_all(lf_hub *hub) {
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_worker_link_tell(hub, lf_hub_member(hub, i));
    }
}

void lf_hub_order(lf_hub *hub, lf_orders orders) {
    if (memcmp(&orders, &hub->orders, sizeof orders) != 0) {
        hub->orders = orders;
        for (uint32_t i = 0; i < hub->members.count; i++) {
            lf_hub_member(hub, i)->orders_due = true;
        }
        tell_all(hub);
    }
}

void lf_hub_set_failover(lf_hub *hub, const lf_failover_settings *failover) {
    hub->failover = failover;
    tell_all(hub);
}

double lf_hub_cpu_share(const lf_hub *hub) {
    double sum = 0;
    for (uint32_t i = 0; i < hub->members.count; i++) {
        const lf_worker_link *member = lf_hub_member(hub, i);
        sum += lf_hub_pid(hub, i) && member->sampling ? member->cost / 1e6 : 0;
    }
    return sum;
}

/* Each takes one of the host's descriptors. */
static uint32_t room_for_workers(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur / 4 > MAX_WORKERS
               ? MAX_WORKERS
               : (uint32_t)limit.rlim_cur / 4;
}

static void turn_away_the_surplus(lf_hub *hub, lf_worker_link *newest) {
    uint32_t strangers = 0;
    uint32_t workers = 0;
    for (uint32_t i = hub->members.count; i-- > 0;) {
        lf_worker_link *member = lf_hub_member(hub, i);
        workers += lf_worker_link_is_linked(member);
        if (!member->pid && !member->is_gone && ++strangers > MAX_STRANGERS) {
            lf_worker_link_drop(hub, member);
        }
    }
    if (lf_worker_link_is_linked(newest) && workers > room_for_workers()) {
        lf_wire_send(&newest->wire, LF_MESSAGE_REFUSAL, NULL, 0, (lf_bytes){0});
        lf_worker_link_drop(hub, newest);
    }
}

/* False if there is no more to do for now. */
static bool accept_one(lf_hub *hub) {
    lf_wire wire = lf_wire_of(hub->config.budget);
    if (!lf_wire_accept(&wire, &hub->listener)) {
        hub->resting_until = errno == EAGAIN ? 0 : lf_clock_now() + REST;
        return false;
    }
    lf_worker_link *member = lf_alloc(hub->config.budget, sizeof *member);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = member};
    if (!member || !lf_array_reserve(&hub->members, 1) ||
        epoll_ctl(hub->poller.number, EPOLL_CTL_ADD, wire.socket.number, &event)) {
        lf_free(hub->config.budget, member);
        lf_wire_close(&wire); /* it will try again */
        return true;
    }
    member->wire = wire;
    lf_array_append(&hub->members, (const void *)&member, 1);
    lf_worker_link_listen(hub, member);
    turn_away_the_surplus(hub, member);
    return true;
}

static void accept_all(lf_hub *hub) {
    for (int i = 0; i < ACCEPTS_A_TURN && accept_one(hub); i++) {
    }
}

static void listen_to_members(lf_hub *hub) {
    struct epoll_event events[EVENTS_A_TURN];
    int count = epoll_wait(hub->poller.number, events, EVENTS_A_TURN, 0);
    for (int i = 0; i < count; i++) {
        /* A child's copy of a socket that the host has closed keeps its events coming. */
        for (uint32_t j = 0; j < hub->members.count; j++) {
            if (lf_hub_member(hub, j) == events[i].data.ptr) {
                lf_worker_link_listen(hub, events[i].data.ptr);
            }
        }
    }
}

void lf_hub_listen(lf_hub *hub) {
    if (!lf_hub_is_lost(hub)) {
        listen_to_members(hub);
        accept_all(hub);
    }
}

void lf_hub_watch(lf_hub *hub, lf_poll_set *watch) {
    sweep(hub);
    if (hub->resting_until <= lf_clock_now()) {
        lf_poll_set_add(watch, hub->listener.number, POLLIN);
    } else {
        lf_poll_set_until(watch, hub->resting_until);
    }
    lf_poll_set_add(watch, hub->poller.number, POLLIN);
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_worker_link *member = lf_hub_member(hub, i);
        lf_worker_link_tell(hub, member);
        lf_relay_watch(member, watch);
        if (member->awaits_room == lf_wire_is_clear(&member->wire)) {
            member->awaits_room = !member->awaits_room;
            struct epoll_event event = {EPOLLIN | (member->awaits_room ? EPOLLOUT : 0), {member}};
            epoll_ctl(hub->poller.number, EPOLL_CTL_MOD, member->wire.socket.number, &event);
        }
    }
}

void lf_hub_turn(lf_hub *hub, const lf_poll_set *watch) {
    if (lf_poll_set_events(watch, hub->poller.number)) {
        listen_to_members(hub);
    }
    if (lf_poll_set_events(watch, hub->listener.number)) {
        accept_all(hub);
    }
}
