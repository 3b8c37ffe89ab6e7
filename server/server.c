#include "server.h"

#include "api/local_calls.h"
#include "cluster/family.h"
#include "recorder/recorder.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

struct lf_server {
    lf_profiler profiler;
    lf_waker waker;
    lf_call_queue calls;
    lf_network network;
    lf_family family;
    lf_recorder *recorder;
    lf_thread thread;
    atomic_bool pausing;
    locale_t locale; /* "C", whatever the host's is: the thread reads and writes numbers */
};

lf_status lf_server_new(const lf_server_config *config, lf_server **server) {
    lf_server *made = calloc(1, sizeof *made);
    if (!made) {
        return LF_NO_MEMORY;
    }
    made->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    lf_status status = made->locale ? lf_profiler_init(&made->profiler, config) : LF_NO_MEMORY;
    if (!status &&
        (!lf_budget_take(&made->profiler.client_budget, sizeof *made) ||
         !(made->recorder = lf_recorder_new(&made->profiler, &made->thread, made->locale)))) {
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
    lf_call_queue_init(&made->calls, &made->profiler, &made->waker);
    lf_network_init(&made->network, &made->profiler, &made->waker, &made->pausing);
    lf_family_init(&made->family, &made->profiler, &made->network, &made->calls);
    *server = made;
    return LF_OK;
}

static void run(void *argument) {
    lf_server *server = argument;
    locale_t before = uselocale(server->locale);
    while (!server->pausing) {
        lf_poll_set watch = {.deadline = LF_NEVER};
        lf_family_watch(&server->family, &watch); /* first: it may let go of the waker */
        lf_network_watch(&server->network, &watch);
        lf_profiler_watch(&server->profiler, &watch);
        if (server->family.role != LF_WORKER) {
            lf_call_queue_watch(&server->calls, &watch);
            lf_recorder_watch(server->recorder, &watch);
        }
        lf_waker_sleep(&server->waker, &watch);
        if (server->pausing) {
            break;
        }
        bool was_worker = server->family.role == LF_WORKER;
        lf_family_turn(&server->family, &watch);
        if (was_worker && server->family.role == LF_OWNER) {
            lf_recorder_configure(server->recorder, &server->family.failover->evidence);
        }
        if (*server->family.complaint) {
            lf_recorder_warn(server->recorder, server->family.complaint);
            *server->family.complaint = '\0';
        }
        lf_profiler_turn(&server->profiler);
        if (server->family.role != LF_WORKER) {
            lf_call_queue_turn(&server->calls, &server->pausing);
            lf_recorder_turn(server->recorder);
        }
        lf_network_turn(&server->network, &watch);
    }
    uselocale(before);
}

lf_status lf_server_resume(lf_server *server) {
    /* A thread that outlasted its pause has been told to end, and must be replaced. */
    if (server->pausing && !lf_thread_join(&server->thread)) {
        errno = EBUSY;
        return LF_SYSTEM;
    }
    server->pausing = false;
    return lf_thread_start(&server->thread, "liveflame-serve", run, server);
}

bool lf_server_pause(lf_server *server) {
    server->pausing = true;
    lf_waker_wake(&server->waker);
    if (!lf_thread_join(&server->thread)) {
        return false;
    }
    lf_recorder_pause(server->recorder);
    return true;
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

lf_server_settings lf_server_get_settings(const lf_server *server) {
    return server->profiler.config.settings;
}

void lf_server_set_settings(lf_server *server, lf_server_settings settings) {
    lf_profiler_configure(&server->profiler, settings);
}

lf_status lf_server_listen(lf_server *server, const lf_endpoint *endpoint,
                           lf_listening *listening) {
    return lf_network_listen(&server->network, endpoint, listening);
}

void lf_server_unlisten(lf_server *server, uint64_t id) {
    lf_network_unlisten(&server->network, id);
}

/* While the workers still answer, so that the last file has them. */
static void end_evidence(lf_server *server) {
    if (server->family.role != LF_WORKER) {
        lf_recorder_finish(server->recorder);
    }
}

void lf_server_shut_down(lf_server *server) {
    lf_network_close(&server->network);
    end_evidence(server);
    lf_family_retire(&server->family);
    lf_profiler_stop(&server->profiler);
    lf_profiler_cut_waits(&server->profiler);
}

lf_status lf_server_enter(lf_server *server, const lf_ticket *ticket, bool may_own) {
    return lf_family_enter(&server->family, ticket, may_own);
}

lf_status lf_server_follow(lf_server *server, const lf_server *parent) {
    return lf_family_follow(&server->family, &parent->family);
}

void lf_server_set_failover(lf_server *server, const lf_failover_settings *failover) {
    if (server->family.role != LF_WORKER) {
        lf_recorder_configure(server->recorder, &failover->evidence);
    }
    lf_family_set_failover(&server->family, failover);
}

const lf_failover_settings *lf_server_failover(const lf_server *server) {
    const lf_family *family = &server->family;
    return family->role != LF_ALONE && family->failover->hash ? family->failover : NULL;
}

void lf_server_leave(lf_server *server) {
    static const lf_evidence usual;
    lf_recorder_configure(server->recorder, &usual);
    lf_family_leave(&server->family);
}

void lf_server_say_bye(lf_server *server) {
    if (server->family.role == LF_WORKER) {
        lf_family_retire(&server->family);
    }
    lf_owner_link_say_bye(&server->family.owner_link);
}

lf_role lf_server_role(const lf_server *server) {
    return server->family.role;
}

lf_call *lf_call_new(lf_server *server, const char *method, const char *path,
                     const lf_parameter *parameters, size_t count) {
    return lf_call_queue_submit(&server->calls, method, path, parameters, count);
}
