#include "http/network.h"

#include <errno.h>

enum { ACCEPTS_A_TURN = 8 };

/* How soon to try again when the libraries cannot start, for want of descriptors or memory. */
#define RETRY LF_SECOND

void lf_network_init(lf_network *network, lf_profiler *profiler, lf_waker *waker) {
    *network = (lf_network){.profiler = profiler, .waker = waker};
    network->listeners.budget = &profiler->client_budget;
}

static void stop_libraries(lf_network *network) {
    if (network->websockets) {
        lf_websockets_free(network->websockets);
        network->websockets = NULL;
    }
    if (network->http) {
        lf_http_free(network->http);
        network->http = NULL;
    }
}

/* Comes before any new descriptor is opened, which could take a lost one's number. */
static void give_up_lost(lf_network *network) {
    if (network->http) {
        bool streams_lost = lf_websockets_is_lost(network->websockets);
        if (lf_http_is_lost(network->http) || streams_lost) {
            stop_libraries(network);
        }
    }
    for (uint64_t id; (id = lf_listeners_find_lost(&network->listeners));) {
        lf_listeners_close(&network->listeners, id);
    }
}

/* Makes the libraries and the waker suit the listeners. False, with errno, if they cannot. */
static bool match_listeners(lf_network *network) {
    give_up_lost(network);
    network->listening = network->listeners.count > 0;
    if (network->listening && lf_waker_connect(network->waker)) {
        errno = ENOMEM;
        if (!network->http && (network->websockets = lf_websockets_new(network->profiler))) {
            network->http = lf_http_new(network->profiler, network->websockets);
        }
        if (network->http) {
            return true;
        }
    }
    int error = errno;
    stop_libraries(network);
    lf_waker_disconnect(network->waker);
    errno = error;
    return !network->listening;
}

lf_status lf_network_listen(lf_network *network, const lf_endpoint *endpoint,
                            lf_listening *listening) {
    give_up_lost(network);
    lf_status outcome = lf_listeners_open(&network->listeners, endpoint,
                                          network->profiler->config.command, listening);
    int error = errno;
    if (!match_listeners(network) && outcome == LF_OK) {
        error = errno;
        outcome = LF_SYSTEM;
        lf_network_unlisten(network, listening->id);
    }
    errno = error;
    return outcome;
}

void lf_network_unlisten(lf_network *network, uint64_t id) {
    give_up_lost(network);
    lf_listeners_close(&network->listeners, id);
    if (network->http) {
        lf_http_drop_listener(network->http, id);
    }
    match_listeners(network);
}

void lf_network_close(lf_network *network) {
    while (network->listeners.count) {
        lf_network_unlisten(network, network->listeners.items[0].id);
    }
}

void lf_network_abandon(lf_network *network) {
    lf_listeners_abandon(&network->listeners);
    if (network->http) {
        lf_http_abandon(network->http);
        lf_websockets_abandon(network->websockets);
    }
}

void lf_network_pause(lf_network *network) {
    for (size_t i = 0; i < network->listeners.count; i++) {
        if (network->listeners.items[i].secrets) {
            lf_secret_files_pause(network->listeners.items[i].secrets);
        }
    }
}

void lf_network_renew(lf_network *network, void (*notice)(void *context, const lf_renewal *renewal),
                      void *context) {
    for (size_t i = 0; i < network->listeners.count; i++) {
        uint64_t id = network->listeners.items[i].id;
        lf_renewal renewal = lf_listener_renew(&network->listeners.items[i]);
        notice(context, &renewal);
        if (renewal.has_token) {
            give_up_lost(network);
        }
        /* Its connections were let in by the old token, and keep a copy of it. */
        if (renewal.has_token && network->http) {
            lf_http_drop_listener(network->http, id);
        }
    }
}

void lf_network_watch(lf_network *network, lf_poll_set *poll_set) {
    bool is_whole =
        network->listeners.count ? network->http && network->waker->near.held : !network->listening;
    if ((poll_set->checks_descriptors || !is_whole) && !match_listeners(network)) {
        lf_poll_set_until(poll_set, lf_clock_now() + RETRY);
    }
    if (!network->http) {
        return;
    }
    lf_listeners_refresh(&network->listeners, poll_set);
    lf_time room_at = lf_http_has_room_at(network->http);
    if (room_at <= lf_clock_now()) {
        lf_listeners_watch(&network->listeners, poll_set);
    } else {
        lf_poll_set_until(poll_set, room_at);
    }
    lf_http_watch(network->http, poll_set);
    lf_websockets_watch(network->websockets, poll_set);
}

static void accept_from(lf_network *network, const lf_listener *listener) {
    lf_http_measure_room(network->http);
    for (int i = 0; i < ACCEPTS_A_TURN && lf_http_has_room_at(network->http) <= lf_clock_now();
         i++) {
        lf_arrival arrival;
        if (!lf_listeners_accept(&network->listeners, listener, &arrival)) {
            return;
        }
        lf_http_adopt(network->http, &arrival);
    }
}

void lf_network_turn(lf_network *network, const lf_poll_set *poll_set) {
    bool has_callers = false;
    for (size_t i = 0; i < network->listeners.count; i++) {
        has_callers |= lf_poll_set_events(poll_set, network->listeners.items[i].socket.number) != 0;
    }
    if (poll_set->checks_descriptors || has_callers || network->profiler->watchers) {
        give_up_lost(network);
    }
    if (!network->http) {
        return;
    }
    if (!lf_http_turn(network->http, poll_set)) {
        give_up_lost(network);
        return;
    }
    lf_websockets_turn(network->websockets, poll_set);
    for (size_t i = 0; i < network->listeners.count && !network->profiler->pausing; i++) {
        const lf_listener *listener = &network->listeners.items[i];
        if (lf_poll_set_events(poll_set, listener->socket.number)) {
            accept_from(network, listener);
        }
    }
}
