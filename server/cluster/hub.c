#include "cluster/worker_link.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>

/* Any local user can connect. A worker says hello as it does, so it is hardly ever among these. */
enum { MAX_UNADMITTED = 8 };

enum { MAX_WORKERS = 1024, ACCEPTS_A_TURN = 64, EVENTS_A_TURN = 64 };

/* The descriptors that are left to the host, unless that is over a quarter of its limit. */
enum { HEADROOM = 64 };

#define ACCEPT_BACKOFF (250 * LF_MILLISECOND)

/* Workers that have waited this long for a descriptor are reported. */
#define WARN_AFTER (5 * LF_SECOND)

bool lf_hub_open(lf_membership *membership) {
    lf_profiler *profiler = membership->profiler;
    lf_hub *hub = lf_alloc(&profiler->answer_budget, sizeof *hub);
    if (!hub) {
        errno = ENOMEM;
        return false;
    }
    hub->membership = membership;
    hub->links = lf_array_of(&profiler->answer_budget, sizeof(lf_worker_link *));
    if (!lf_wire_listen(&hub->listener, &membership->ticket) ||
        !lf_descriptor_claim(&hub->poller, epoll_create1(EPOLL_CLOEXEC)) ||
        !lf_key_ensure(&membership->key)) {
        int error = errno;
        lf_hub_close(hub);
        errno = error;
        return false;
    }
    profiler->hub = hub;
    return true;
}

static void free_closed_links(lf_hub *hub) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_worker_link *link = lf_hub_link(hub, i);
        if (link->is_closed) {
            lf_free(hub->links.budget, link);
        } else {
            ((lf_worker_link **)hub->links.items)[kept++] = link;
        }
    }
    hub->links.count = kept;
}

void lf_hub_close(lf_hub *hub) {
    if (!hub) {
        return;
    }
    lf_descriptor_shut_down(&hub->listener);
    lf_descriptor_close(&hub->listener);
    lf_descriptor_close(&hub->poller);
    hub->desired.sampling = false; /* what they have not sent is not lost: it is the next owner's */
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_worker_link_close(hub, lf_hub_link(hub, i));
    }
    free_closed_links(hub);
    hub->membership->profiler->hub = NULL;
    lf_array_release(&hub->links);
    lf_free(&hub->membership->profiler->answer_budget, hub);
}

void lf_hub_abandon(lf_hub *hub) {
    lf_descriptor_close(&hub->listener);
    lf_descriptor_close(&hub->poller);
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_descriptor socket = lf_hub_link(hub, i)->wire.socket; /* so that no page is copied */
        lf_descriptor_close(&socket);
    }
}

bool lf_hub_is_lost(const lf_hub *hub) {
    return lf_descriptor_is_lost(&hub->listener) || lf_descriptor_is_lost(&hub->poller);
}

void lf_hub_update_desired_state(lf_hub *hub) {
    lf_desired_state desired = lf_profiler_desired_state(hub->membership->profiler);
    bool has_changed = memcmp(&desired, &hub->desired, sizeof desired) != 0;
    hub->desired = desired;
    for (uint32_t i = 0; has_changed && i < hub->links.count; i++) {
        lf_hub_link(hub, i)->is_desired_due = true;
    }
}

/* Closes the oldest connections that have not said hello. Returns how many links are left. */
static uint32_t close_surplus(lf_hub *hub) {
    uint32_t unadmitted = 0;
    uint32_t open = 0;
    for (uint32_t i = hub->links.count; i-- > 0;) {
        lf_worker_link *link = lf_hub_link(hub, i);
        if (!link->pid && !link->is_closed && ++unadmitted > MAX_UNADMITTED) {
            lf_worker_link_close(hub, link);
        }
        open += !link->is_closed;
    }
    return open;
}

/* Each link takes one of the host's descriptors. */
static bool has_room(uint32_t open) {
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    unsigned quarter =
        limit.rlim_cur / 4 < MAX_WORKERS ? (unsigned)limit.rlim_cur / 4 : MAX_WORKERS;
    unsigned headroom = quarter < HEADROOM ? quarter : HEADROOM;
    return open < quarter && lf_descriptors_free(headroom + 1) > headroom;
}

/* A worker that finds no room stays in the kernel's queue, where its batches keep until there is.
 */
static void defer_workers(lf_hub *hub) {
    lf_time now = lf_clock_now();
    if (poll(&(struct pollfd){.fd = hub->listener.number, .events = POLLIN}, 1, 0) <= 0) {
        return;
    }
    hub->accept_at = now + ACCEPT_BACKOFF;
    hub->warn_at = hub->warn_at ? hub->warn_at : now + WARN_AFTER;
    if (now >= hub->warn_at) {
        hub->warn_at = LF_NEVER;
        const lf_server_ops *server = &hub->membership->server;
        server->warn(server->context, "some workers are not in the profile yet, since this process "
                                      "has too few descriptors to spare: raise ulimit -n");
    }
}

static void accept_workers(lf_hub *hub) {
    lf_budget *budget = hub->links.budget;
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        lf_wire wire = lf_wire_of(budget);
        bool had_room = has_room(close_surplus(hub));
        if (!had_room || !lf_wire_accept(&wire, &hub->listener)) {
            if (had_room && errno == EAGAIN) {
                hub->warn_at = hub->warn_at == LF_NEVER ? LF_NEVER : 0;
            } else {
                defer_workers(hub);
            }
            return;
        }
        lf_worker_link *link = lf_alloc(budget, sizeof *link);
        struct epoll_event event = {.events = EPOLLIN, .data.ptr = link};
        if (!link || !lf_array_reserve(&hub->links, 1) ||
            epoll_ctl(hub->poller.number, EPOLL_CTL_ADD, wire.socket.number, &event)) {
            lf_free(budget, link);
            lf_wire_close(&wire); /* it will try again */
            continue;
        }
        link->wire = wire;
        link->events = event.events;
        lf_array_append(&hub->links, (const void *)&link, 1);
        lf_worker_link_receive(hub, link);
    }
}

static void receive_from_ready(lf_hub *hub) {
    struct epoll_event events[EVENTS_A_TURN];
    int count = epoll_wait(hub->poller.number, events, EVENTS_A_TURN, 0);
    for (int i = 0; i < count; i++) {
        /* A child's copy of a socket that the host has closed keeps its events coming. */
        for (uint32_t j = 0; j < hub->links.count; j++) {
            if (lf_hub_link(hub, j) == events[i].data.ptr) {
                lf_worker_link_receive(hub, events[i].data.ptr);
            }
        }
    }
}

void lf_hub_receive(lf_hub *hub) {
    if (!lf_hub_is_lost(hub)) {
        receive_from_ready(hub);
        accept_workers(hub);
    }
}

void lf_hub_announce_end(lf_hub *hub, lf_message_kind kind) {
    lf_descriptor_shut_down(&hub->listener);
    lf_hub_receive(hub);
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_wire_send(&lf_hub_link(hub, i)->wire, kind, NULL, 0, (lf_bytes){0});
    }
}

void lf_hub_watch_links(lf_hub *hub, lf_poll_set *poll_set) {
    lf_poll_set_add(poll_set, hub->poller.number, POLLIN);
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_worker_link *link = lf_hub_link(hub, i);
        lf_worker_link_send_due(hub, link);
        lf_relay_watch(link, poll_set);
        /* A hang-up is always reported. While a batch is held, once is enough. */
        uint32_t events = link->held.size                 ? EPOLLET
                          : lf_wire_is_clear(&link->wire) ? EPOLLIN
                                                          : EPOLLIN | EPOLLOUT;
        if (!link->is_closed && events != link->events && !lf_hub_is_lost(hub)) {
            link->events = events;
            epoll_ctl(hub->poller.number, EPOLL_CTL_MOD, link->wire.socket.number,
                      &(struct epoll_event){events, {link}});
        }
    }
}

void lf_hub_watch(lf_hub *hub, lf_poll_set *poll_set) {
    if (!hub->is_in_round) {
        free_closed_links(hub);
    }
    if (hub->accept_at <= lf_clock_now()) {
        lf_poll_set_add(poll_set, hub->listener.number, POLLIN);
    } else {
        lf_poll_set_until(poll_set, hub->accept_at);
    }
    lf_hub_update_desired_state(hub);
    lf_hub_watch_links(hub, poll_set);
}

bool lf_hub_turn(lf_hub *hub, const lf_poll_set *poll_set) {
    if (lf_poll_set_events(poll_set, hub->poller.number)) {
        if (lf_descriptor_is_lost(&hub->poller)) {
            return false;
        }
        receive_from_ready(hub);
    }
    if (lf_poll_set_events(poll_set, hub->listener.number)) {
        if (lf_hub_is_lost(hub)) {
            return false;
        }
        accept_workers(hub);
    }
    lf_hub_check_health(hub);
    return true;
}
