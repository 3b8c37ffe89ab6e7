#include "http/http.h"

#include "base/fork_gate.h"
#include "http/address.h"
#include "http/message.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/socket.h>
#include <unistd.h>

/* A client that holds memory which another needs gives way once it has read nothing for so long. */
#define STALLED_AFTER (500 * LF_MILLISECOND)

/* How often the host's descriptors are counted, while clients hold some or wait for one. */
#define MEASURE_EVERY (250 * LF_MILLISECOND)

enum { RUNS_A_TURN = 8 };

struct lf_http {
    struct MHD_Daemon *daemon;
    lf_descriptor epoll;
    lf_connections connections;
    lf_websockets *websockets;
    lf_time measured_at;
    lf_descriptor arriving; /* while room is made for it; here, so that a forked child closes it */
    lf_connection *adopting;
    bool must_run; /* the library notices a resumed connection only when it next runs */

    /* The library aborts the process when it fails to close a descriptor, and its only hook against
     * that belongs to the process. So our callbacks check first, and leave it by a jump for good.
     */
    jmp_buf escape;
    bool lost;
};

bool lf_http_is_lost(lf_http *http) {
    http->lost = http->lost || lf_descriptor_is_lost(&http->epoll);
    LF_EACH_CONNECTION(connection, &http->connections) {
        http->lost = http->lost || lf_descriptor_is_lost(&connection->socket) ||
                     (connection->tls && lf_tls_is_lost(connection->tls));
    }
    return http->lost;
}

static void escape_if_lost(lf_http *http) {
    if (lf_http_is_lost(http)) {
        longjmp(http->escape, 1);
    }
}

/* Every use of the library that can call back goes through here. */
static void enter(lf_http *http, void (*action)(lf_http *)) {
    if (!lf_http_is_lost(http)) {
        if (!setjmp(http->escape)) {
            action(http);
        }
    }
}

static void run(lf_http *http) {
    http->must_run = false;
    lf_allow_forks(true); /* a child never uses the library; our callbacks forbid them again */
    MHD_run(http->daemon);
    lf_allow_forks(false);
}

static void resume(lf_http *http, lf_connection *connection, lf_connection_stage stage) {
    if (connection->stage >= LF_STAGE_WAITING && !http->lost) {
        MHD_resume_connection(connection->handle);
    }
    connection->stage = stage;
    connection->active_at = lf_clock_now();
    http->must_run = true;
}

/* The library closes the socket when it next runs, and finds it shut down. */
static void drop(lf_http *http, lf_connection *connection) {
    if (connection->stage == LF_STAGE_DRAINING) {
        lf_connections_remove(&http->connections, connection);
        return;
    }
    if (connection->stage == LF_STAGE_STREAMING) {
        lf_websockets_drop(http->websockets, connection);
    }
    lf_descriptor_shut_down(&connection->socket);
    resume(http, connection, LF_STAGE_CLOSING);
}

static lf_time blocked_since(lf_http *http, const lf_connection *connection) {
    if (connection->stage == LF_STAGE_STREAMING) {
        return lf_websockets_blocked_since(http->websockets, connection);
    }
    bool holds_answer = connection->stage == LF_STAGE_REPLYING && connection->reply.encoder;
    struct pollfd socket = {.fd = connection->socket.number, .events = POLLOUT};
    return holds_answer && !poll(&socket, 1, 0) ? connection->active_at : LF_NEVER;
}

/* The profiler's `evict_stalled`: the longest blocked go first, and no more than need to. */
static lf_time evict_stalled(void *context) {
    lf_http *http = context;
    while (lf_profiler_is_short_of_memory(http->connections.profiler) && !lf_http_is_lost(http)) {
        lf_connection *victim = NULL;
        lf_time earliest = LF_NEVER;
        LF_EACH_CONNECTION(connection, &http->connections) {
            lf_time since = blocked_since(http, connection);
            victim = since < earliest ? connection : victim;
            earliest = lf_time_min(earliest, since);
        }
        if (!victim || earliest + STALLED_AFTER > lf_clock_now()) {
            return victim ? earliest + STALLED_AFTER : 0;
        }
        drop(http, victim);
        lf_reply_release(&victim->reply);
    }
    return 0;
}

static lf_connection *connection_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* The library is never told of the upgrade. It keeps the connection suspended, with no response,
 * while libwebsockets works on a duplicate of the socket. */
static bool upgrade(lf_http *http, lf_connection *connection, const lf_handshake *handshake) {
    lf_problem problem = {0};
    if (!lf_websockets_adopt(http->websockets, connection, handshake, &problem)) {
        lf_reply_problem(&connection->reply, &problem);
    }
    return !problem.status;
}

static enum MHD_Result answer(lf_http *http, lf_connection *connection, const char *method,
                              const char *path) {
    lf_handshake handshake = {0};
    lf_message_answer(connection, method, path, lf_connections_may_suspend(&http->connections),
                      &handshake);
    escape_if_lost(http);
    bool upgraded = connection->reply.stream && upgrade(http, connection, &handshake);
    if (!upgraded && !connection->reply.is_pending) {
        return lf_message_send(connection);
    }
    connection->stage = upgraded ? LF_STAGE_STREAMING : LF_STAGE_WAITING;
    MHD_suspend_connection(connection->handle);
    return MHD_YES;
}

/* Called for the headers, for each piece of the body, and then until there is a response. */
static enum MHD_Result on_request(void *argument, struct MHD_Connection *handle, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **begun) {
    (void)version;
    lf_allow_forks(false);
    lf_http *http = argument;
    lf_connection *connection = connection_of(handle);
    if (connection->stage == LF_STAGE_CLOSING) {
        return MHD_NO;
    }
    if (!*begun) {
        *begun = connection;
        return lf_message_refuse_early(connection) ? lf_message_send(connection) : MHD_YES;
    }
    if (*piece_size) {
        bool taken = lf_message_take_body(connection, (lf_bytes){piece, *piece_size});
        *piece_size = 0;
        return taken ? MHD_YES : MHD_NO;
    }
    if (connection->stage != LF_STAGE_IDLE) {
        return MHD_YES;
    }
    if (http->connections.profiler->pausing) {
        http->must_run = true;
        return MHD_YES;
    }
    return answer(http, connection, method, path);
}

static void on_completed(void *argument, struct MHD_Connection *handle, void **begun,
                         enum MHD_RequestTerminationCode reason) {
    (void)argument;
    (void)reason;
    lf_allow_forks(false);
    *begun = NULL;
    lf_connection_end_request(connection_of(handle));
}

/* The library is about to close its socket. The kernel would see a plain reply to its end. */
static void release_connection(lf_http *http, lf_connection *connection) {
    if (connection->tls) {
        shutdown(connection->socket.number, SHUT_RDWR);
        lf_tls_pump(connection->tls);
        if (connection->stage != LF_STAGE_CLOSING && !lf_tls_is_over(connection->tls)) {
            connection->stage = LF_STAGE_DRAINING;
            connection->socket.held = false;
            connection->handle = NULL;
            return;
        }
    }
    lf_connections_remove(&http->connections, connection);
}

static void on_connection(void *argument, struct MHD_Connection *handle, void **connection,
                          enum MHD_ConnectionNotificationCode event) {
    lf_http *http = argument;
    lf_allow_forks(false);
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *connection = http->adopting;
        http->adopting->handle = handle;
    } else {
        escape_if_lost(http);
        release_connection(http, *connection);
    }
}

/* We decode the query ourselves, where a NUL is an error and not the end. Paths stay encoded. */
static size_t keep_encoded(void *argument, struct MHD_Connection *handle, char *text) {
    (void)argument;
    (void)handle;
    return strlen(text);
}

/* From version 1, the library needs MHD_USE_NO_THREAD_SAFETY. Without it, it puts off adding a
 * connection, and opens an eventfd that it tells nobody about. All versions share one soname, so
 * the header that we were built with does not say which is loaded. */
static unsigned single_threaded(void) {
    return MHD_get_version()[0] == '0' ? 0 : 1U << 19;
}

lf_http *lf_http_new(lf_profiler *profiler, lf_websockets *websockets) {
    lf_http *http = lf_alloc(&profiler->client_budget, sizeof *http);
    if (!http) {
        errno = ENOMEM;
        return NULL;
    }
    http->connections.profiler = profiler;
    http->websockets = websockets;
    /* No time-out: we keep our own deadlines, which a trickle does not move. No date: the library
     * would call `gmtime_r` (see base/date.h). */
    http->daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                             MHD_USE_SUPPRESS_DATE_NO_CLOCK | single_threaded(),
                         0, NULL, NULL, on_request, http,                                  //
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LF_CONNECTION_MEMORY, //
                         MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,                  //
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,                //
                         MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, http,                 //
                         MHD_OPTION_END);
    const union MHD_DaemonInfo *info =
        http->daemon ? MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD) : NULL;
    if (!info || !lf_descriptor_claim(&http->epoll, info->epoll_fd)) {
        int error = errno;
        lf_free(&profiler->client_budget, http);
        errno = error;
        return NULL;
    }
    lf_http_measure_room(http);
    profiler->evict_stalled = evict_stalled;
    profiler->clients = http;
    return http;
}

static void stop(lf_http *http) {
    LF_EACH_CONNECTION(connection, &http->connections) {
        if (connection->stage == LF_STAGE_DRAINING) {
            drop(http, connection);
        } else if (connection->stage != LF_STAGE_FREE) {
            resume(http, connection, LF_STAGE_CLOSING);
        }
    }
    MHD_stop_daemon(http->daemon);
    http->epoll.held = false;
}

void lf_http_free(lf_http *http) {
    http->connections.profiler->evict_stalled = NULL;
    enter(http, stop);
    lf_http_abandon(http);
    lf_connections_write_off(&http->connections);
    lf_free(&http->connections.profiler->client_budget, http);
}

void lf_http_abandon(lf_http *http) {
    http->lost = true;
    lf_descriptor_close(&http->epoll);
    lf_descriptor_close(&http->arriving);
    LF_EACH_CONNECTION(connection, &http->connections) {
        lf_descriptor_close(&connection->socket);
        if (connection->tls) {
            lf_tls_abandon(connection->tls);
        }
    }
}

void lf_http_measure_room(lf_http *http) {
    http->measured_at = lf_clock_now();
    lf_connections_measure(&http->connections);
}

lf_time lf_http_has_room_at(lf_http *http) {
    lf_time from = 0;
    if (!http->connections.capacity) {
        return http->measured_at + MEASURE_EVERY;
    }
    if (lf_connections_is_full(&http->connections)) {
        lf_connections_victim(&http->connections, &from);
    }
    return from;
}

/* Closes connections that may give way, for as long as `is_needed` says so. */
static void close_victims(lf_http *http, bool (*is_needed)(lf_connections *), lf_time now) {
    lf_time from;
    lf_connection *victim;
    while (is_needed(&http->connections) && !http->lost &&
           (victim = lf_connections_victim(&http->connections, &from)) && from <= now) {
        drop(http, victim);
        enter(http, run);
        if (victim->stage != LF_STAGE_FREE) {
            break;
        }
    }
}

static void add(lf_http *http) {
    lf_connection *connection = http->adopting;
    lf_ip_address unused = {.v4 = {.sin_family = AF_INET}};
    /* On failure the library has closed the socket, and may have told us so. */
    if (!MHD_add_connection(http->daemon, connection->socket.number, &unused.any,
                            sizeof unused.v4) &&
        connection->stage != LF_STAGE_FREE) {
        lf_connections_remove(&http->connections, connection);
    }
}

void lf_http_adopt(lf_http *http, lf_arrival *arrival) {
    http->arriving = arrival->socket;
    close_victims(http, lf_connections_is_full, LF_NEVER);
    http->arriving.held = false;
    http->adopting = lf_connections_add(&http->connections, arrival);
    if (http->adopting) {
        enter(http, add);
        http->must_run = true;
    } else {
        lf_descriptor_close(&arrival->socket);
    }
}

void lf_http_drop_listener(lf_http *http, uint64_t listener) {
    LF_EACH_CONNECTION(connection, &http->connections) {
        if (connection->stage != LF_STAGE_FREE && connection->listener == listener) {
            if (connection->stage == LF_STAGE_STREAMING) {
                lf_websockets_say_goodbye(http->websockets, connection);
            }
            drop(http, connection);
        }
    }
}

void lf_http_watch(lf_http *http, lf_poll_set *poll_set) {
    MHD_UNSIGNED_LONG_LONG timeout = 0;
    if (http->must_run || MHD_get_timeout(http->daemon, &timeout)) {
        http->must_run = true;
        lf_poll_set_until(poll_set, lf_clock_now() + (lf_time)timeout * LF_MILLISECOND);
    }
    lf_poll_set_add(poll_set, http->epoll.number, POLLIN);
    LF_EACH_CONNECTION(connection, &http->connections) {
        lf_poll_set_until(poll_set, lf_connection_deadline(connection));
        if (connection->tls) {
            lf_tls_watch(connection->tls, poll_set);
        }
        if (connection->stage == LF_STAGE_WAITING) {
            lf_poll_set_until(poll_set, lf_reply_ready_at(&connection->reply));
            /* Otherwise the reply is near, and a client may shut its sending side meanwhile. */
            if (connection->reply.wait) {
                lf_poll_set_add(poll_set, connection->socket.number, POLLRDHUP);
            }
        } else if (connection->stage == LF_STAGE_STREAMING &&
                   !lf_websockets_has(http->websockets, connection)) {
            lf_poll_set_until(poll_set, 0);
        } else if (connection->stage == LF_STAGE_IDLE && !connection->has_been_let_in) {
            lf_poll_set_until(poll_set, http->measured_at + MEASURE_EVERY);
        }
    }
}

static bool is_over(lf_http *http, const lf_connection *connection, const lf_poll_set *poll_set) {
    if (connection->tls && lf_tls_is_over(connection->tls)) {
        return connection->stage != LF_STAGE_CLOSING;
    }
    switch (connection->stage) {
    case LF_STAGE_WAITING:
        return lf_poll_set_events(poll_set, connection->socket.number) != 0;
    case LF_STAGE_STREAMING:
        return !lf_websockets_has(http->websockets, connection);
    default:
        return lf_connection_deadline(connection) <= poll_set->woken_at;
    }
}

/* The library sends one chunk of a reply in a run, which does not pay for a whole turn. */
static void run_while_ready(lf_http *http) {
    MHD_UNSIGNED_LONG_LONG timeout = 0;
    int runs = 0;
    do {
        enter(http, run);
    } while (++runs < RUNS_A_TURN && !http->lost && !http->connections.profiler->pausing &&
             MHD_get_timeout(http->daemon, &timeout) && !timeout);
}

bool lf_http_turn(lf_http *http, const lf_poll_set *poll_set) {
    bool is_pausing = http->connections.profiler->pausing;
    bool has_clients = false;
    LF_EACH_CONNECTION(connection, &http->connections) {
        has_clients = has_clients || connection->stage != LF_STAGE_FREE;
        if (connection->tls && !is_pausing && lf_tls_turn(connection->tls, poll_set)) {
            connection->active_at = poll_set->woken_at;
        }
        if (connection->stage == LF_STAGE_WAITING && !is_pausing &&
            lf_reply_ready_at(&connection->reply) <= lf_clock_now()) {
            resume(http, connection, LF_STAGE_IDLE); /* the library brings its request again */
        }
    }
    if (has_clients || http->must_run || lf_poll_set_events(poll_set, http->epoll.number)) {
        run_while_ready(http);
    }
    /* After the run, so that a client is not blamed for the time that we were paused or busy. */
    LF_EACH_CONNECTION(connection, &http->connections) {
        if (is_over(http, connection, poll_set)) {
            drop(http, connection);
        }
    }
    if ((has_clients || !http->connections.capacity) &&
        poll_set->woken_at >= http->measured_at + MEASURE_EVERY) {
        lf_http_measure_room(http);
        close_victims(http, lf_connections_is_overfull, poll_set->woken_at);
    }
    return !http->lost;
}
