#include "server.h"

#include "api/local_calls.h"
#include "base/fork_gate.h"
#include "ending.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#define CHECK_DESCRIPTORS_EVERY (5 * LF_SECOND)

#define TIME_TO_REACH_GATE (2 * LF_SECOND)

/* Within this a thread that has a core obeys a pause, and one that the host has joined is gone. */
#define QUICK_JOIN (2 * LF_MILLISECOND)

struct lf_server {
    lf_profiler profiler;
    lf_waker waker;
    lf_call_queue calls;
    lf_network network;
    lf_family family;
    lf_recorder *recorder;
    lf_pusher *pusher;
    lf_thread thread;
    lf_process_ending ending;
    lf_fork_gate gate;

    /* Set by a pause. Whoever clears it first decides: the thread, which then ends, or a resume,
     * which so lets the thread run on. */
    atomic_bool may_return;

    bool sleeps_briefly; /* the last sleep was to end within a second */
    lf_time checked_at;

    locale_t locale; /* "C", whatever the host's is: the thread reads and writes numbers */
};

static const lf_recorder_options default_recording;

static lf_status listen_for_family(void *server, const lf_endpoint *endpoint,
                                   lf_listening *listening) {
    return lf_server_listen(server, endpoint, listening);
}

static void unlisten_for_family(void *server, uint64_t id) {
    lf_server_unlisten(server, id);
}

static void configure_outputs(lf_server *server, const lf_recorder_options *options) {
    lf_pusher_configure(server->pusher, &options->push);
    lf_recorder_configure(server->recorder, options);
}

static void apply_failover(lf_server *server, const lf_failover_settings *failover,
                           lf_time started) {
    lf_profiler *profiler = &server->profiler;
    configure_outputs(server, &failover->recorder);
    lf_own_identity_set(&profiler->own_identity, &failover->identity, profiler->config.command,
                        started);
}

static void take_over(void *context) {
    lf_server *server = context;
    const lf_failover_settings *failover = server->family.membership.failover;
    apply_failover(server, failover, failover->started);
}

static void warn(void *context, const char *line) {
    lf_recorder_warn(((lf_server *)context)->recorder, line);
}

static void on_renewal(void *context, const lf_renewal *renewal) {
    lf_server *server = context;
    if (renewal->warning) {
        warn(server, renewal->warning);
    }
    if (renewal->has_token || renewal->credentials) {
        lf_family_renew_secrets(&server->family, renewal->endpoint);
    }
}

lf_status lf_server_new(const lf_server_config *config, lf_server **server) {
    lf_server *made = calloc(1, sizeof *made);
    if (!made) {
        return LF_NO_MEMORY;
    }
    made->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    lf_status status = made->locale ? lf_profiler_init(&made->profiler, config) : LF_NO_MEMORY;
    if (!status &&
        (!lf_budget_take(&made->profiler.client_budget, sizeof *made) ||
         !(made->recorder = lf_recorder_new(&made->profiler, &made->thread, made->locale)) ||
         !(made->pusher = lf_pusher_new(&made->profiler, made->recorder, &made->thread)))) {
        lf_recorder_free(made->recorder);
        lf_profiler_destroy(&made->profiler);
        status = LF_NO_MEMORY;
    }
    if (status) {
        if (made->locale) {
            freelocale(made->locale);
        }
        free(made);
        return LF_NO_MEMORY;
    }
    lf_waker_init(&made->waker);
    lf_call_queue_init(&made->calls, &made->waker);
    lf_network_init(&made->network, &made->profiler, &made->waker);
    lf_family_init(&made->family, &made->profiler, &made->calls,
                   (lf_server_ops){made, &made->network.listening, listen_for_family,
                                   unlisten_for_family, take_over, warn});
    made->ending = (lf_process_ending){&made->family, &made->network, .recorder = made->recorder,
                                       made->pusher};
    lf_fork_gate_init(&made->gate);
    *server = made;
    return LF_OK;
}

void lf_server_take_history(lf_server *server, lf_bytes history) {
    lf_ending_take_history(&server->profiler, history);
}

bool lf_server_end(lf_server *server, lf_exit_kind ending, int history) {
    return lf_ending_ask(&server->ending, ending, history);
}

void lf_server_shut_down(lf_server *server) {
    configure_outputs(server, &default_recording);
    lf_network_close(&server->network);
    lf_family_retire(&server->family);
    lf_profiler_stop(&server->profiler);
    lf_profiler_cut_waits(&server->profiler);
    server->ending.stage = LF_NOT_ENDING;
}

void lf_server_forget(lf_server *server) {
    lf_profiler *profiler = &server->profiler;
    lf_family_destroy(&server->family);
    lf_profiler_reset(profiler);
    lf_own_identity_set(&profiler->own_identity, &(lf_identity_options){0},
                        profiler->config.command, 0);
    profiler->is_detaching = false;
    profiler->detach_at = 0;
}

void lf_server_cancel_end(lf_server *server) {
    lf_ending_cancel(&server->ending);
}

/* A host that closes our descriptors while we sleep wakes us. One that does so while we are awake
 * is found out by a check, which may be rare as long as each sleep ends within a second. */
static bool is_check_due(lf_server *server) {
    lf_time now = lf_clock_now();
    bool is_due = !server->sleeps_briefly || now >= server->checked_at + CHECK_DESCRIPTORS_EVERY;
    server->checked_at = is_due ? now : server->checked_at;
    return is_due;
}

static void turn(lf_server *server) {
    lf_poll_set poll_set = {.deadline = LF_NEVER, .checks_descriptors = is_check_due(server)};
    lf_family_watch(&server->family, &poll_set); /* first: it may release the waker */
    lf_network_watch(&server->network, &poll_set);
    lf_profiler_watch(&server->profiler, &poll_set);
    if (server->family.role != LF_WORKER) {
        lf_local_calls_watch(&server->calls, &poll_set);
        lf_pusher_watch(server->pusher, &poll_set);
        lf_recorder_watch(server->recorder, &poll_set);
    }
    server->sleeps_briefly = poll_set.deadline <= lf_clock_now() + LF_SECOND;
    if (!server->sleeps_briefly && !poll_set.checks_descriptors) {
        return; /* to check them before so long a sleep */
    }
    poll_set.checks_descriptors = false;
    lf_allow_forks(true);
    lf_waker_sleep(&server->waker, &poll_set);
    lf_allow_forks(false);
    if (server->profiler.pausing) {
        return;
    }
    lf_family_turn(&server->family, &poll_set);
    lf_profiler_turn(&server->profiler);
    if (server->family.role != LF_WORKER) {
        lf_local_calls_turn(&server->calls, &server->profiler);
        lf_pusher_turn(server->pusher);
        lf_recorder_turn(server->recorder);
    }
    lf_network_renew(&server->network, on_renewal, server);
    lf_network_turn(&server->network, &poll_set);
    lf_ending_turn(&server->ending);
}

static void run(void *argument) {
    lf_server *server = argument;
    locale_t before = uselocale(server->locale);
    lf_fork_gate_enter(&server->gate);
    server->sleeps_briefly = false;
    while (!server->profiler.pausing || !atomic_exchange(&server->may_return, false)) {
        turn(server);
    }
    lf_allow_forks(true);
    uselocale(before);
}

lf_status lf_server_resume(lf_server *server) {
    lf_pusher_finish_fork(server->pusher);
    lf_fork_gate_release(&server->gate);
    /* A thread that has not yet obeyed its pause simply goes on. */
    bool has_obeyed = server->profiler.pausing && !atomic_exchange(&server->may_return, false);
    if (has_obeyed && !lf_thread_join(&server->thread)) {
        errno = EBUSY;
        return LF_SYSTEM;
    }
    if (atomic_exchange(&server->profiler.pausing, false)) {
        lf_waker_wake(&server->waker);
    }
    return lf_thread_start(&server->thread, "liveflame-serve", run, server);
}

static void ask_to_pause(lf_server *server) {
    if (!server->profiler.pausing) {
        server->may_return = true;
        server->profiler.pausing = true;
    }
    lf_fork_gate_release(&server->gate);
    lf_waker_wake(&server->waker);
}

bool lf_server_pause(lf_server *server) {
    ask_to_pause(server);
    if (!lf_thread_join(&server->thread)) {
        return false;
    }
    lf_recorder_pause(server->recorder);
    lf_pusher_pause(server->pusher);
    lf_network_pause(&server->network);
    return true;
}

/* Whether Python would warn of threads at this fork without ours. */
static bool warns_anyway(lf_server *server) {
    if (!lf_thread_host_has_several()) {
        return false;
    }
    ask_to_pause(server);
    for (lf_time until = lf_clock_now() + QUICK_JOIN; lf_clock_now() < until;) {
        if (lf_thread_try_join(&server->thread) && !lf_recorder_is_writing(server->recorder) &&
            !lf_pusher_is_sending(server->pusher)) {
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return lf_thread_host_has_several();
}

bool lf_server_prepare_fork(lf_server *server, bool counts_threads) {
    /* A fork can leave a sanitizer's allocator locked. */
    bool may_stay = !lf_is_sanitized() && (!counts_threads || warns_anyway(server));
    bool is_ready = may_stay ? lf_fork_gate_hold(&server->gate, lf_clock_now() + TIME_TO_REACH_GATE)
                             : lf_server_pause(server);
    if (is_ready) {
        lf_pusher_prepare_fork(server->pusher);
        lf_family_expect_child(&server->family);
    }
    return is_ready;
}

bool lf_server_is_idle(const lf_server *server) {
    /* In this order: a call has started the sampler by the time that it is answered. */
    return !server->calls.unanswered && !server->profiler.sampling && !server->network.listening &&
           server->family.role == LF_ALONE;
}

const lf_thread *lf_server_thread(const lf_server *server) {
    return &server->thread;
}

void lf_server_free(lf_server *server) {
    if (!server) {
        return;
    }
    lf_family_leave(&server->family);
    lf_family_destroy(&server->family);
    lf_network_close(&server->network);
    lf_pusher_free(server->pusher);
    lf_recorder_free(server->recorder);
    lf_call_queue_destroy(&server->calls);
    lf_profiler_destroy(&server->profiler);
    lf_waker_destroy(&server->waker);
    freelocale(server->locale);
    free(server);
}

void lf_server_abandon(lf_server *server) {
    lf_network_abandon(&server->network);
    lf_family_abandon(&server->family);
    lf_recorder_abandon(server->recorder);
    lf_waker_abandon(&server->waker);
}

lf_options lf_server_get_settings(const lf_server *server) {
    return server->profiler.config.settings;
}

void lf_server_set_settings(lf_server *server, lf_options settings) {
    lf_profiler_configure(&server->profiler, settings);
}

lf_status lf_server_listen(lf_server *server, const lf_endpoint *endpoint,
                           lf_listening *listening) {
    return lf_network_listen(&server->network, endpoint, listening);
}

void lf_server_unlisten(lf_server *server, uint64_t id) {
    lf_network_unlisten(&server->network, id);
}

lf_status lf_server_enter(lf_server *server, const lf_ticket *ticket, bool may_own) {
    return lf_family_enter(&server->family, ticket, may_own);
}

lf_status lf_server_follow(lf_server *server, const lf_server *parent) {
    return lf_family_follow(&server->family, &parent->family);
}

void lf_server_set_failover(lf_server *server, const lf_failover_settings *failover) {
    if (server->family.role != LF_WORKER) {
        lf_time started = server->profiler.own_identity.identity.started;
        apply_failover(server, failover, started ? started : lf_clock_now() + lf_clock_skew());
    }
    lf_family_set_failover(&server->family, failover);
    /* The caller has the secrets that it first read, and a listener's may be newer. */
    const lf_listeners *listeners = &server->network.listeners;
    for (size_t i = 0; i < listeners->count; i++) {
        const lf_secret_files *secrets = listeners->items[i].secrets;
        if (secrets) {
            lf_family_renew_secrets(&server->family, lf_secret_files_in_use(secrets));
        }
    }
}

const lf_failover_settings *lf_server_failover(const lf_server *server) {
    const lf_failover_settings *failover = server->family.membership.failover;
    return server->family.role != LF_ALONE && failover->version ? failover : NULL;
}

void lf_server_leave(lf_server *server) {
    configure_outputs(server, &default_recording);
    lf_recorder_flush_lines(server->recorder);
    lf_family_leave(&server->family);
}

void lf_server_say_bye(lf_server *server) {
    lf_owner_link_say_bye(&server->family.owner_link);
}

lf_role lf_server_role(const lf_server *server) {
    return server->family.role;
}

lf_call *lf_call_new(lf_server *server, const char *method, const char *path,
                     const lf_parameter *parameters, size_t count) {
    return lf_call_queue_submit(&server->calls, method, path, parameters, count);
}
