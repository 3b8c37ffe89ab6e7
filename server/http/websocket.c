#include "http/websocket.h"

#include "base/fork_gate.h"
#include "http/ws_context.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_CLIENTS = 16 };

/* What the library allocates: for itself, and for a client apart from an unsent message. */
enum { CONTEXT_COST = 32 << 10, CLIENT_COST = 12 << 10 };

/* The library takes one step for each socket in a round: a read, then the pong that it calls for,
 * then our message. */
enum { ROUNDS = 4 };

/* Nothing that a client sends is of use, so one that floods us is read only this often. */
#define READ_INTERVAL (5 * LF_MILLISECOND)

/* How long a client may leave a message untaken. */
#define UNREAD_TIMEOUT (60 * LF_SECOND)

typedef struct {
    lf_descriptor socket; /* held while the slot is in use */
    struct lws *handle;
    const lf_connection *connection;
    bool established;
    bool is_closing;
    bool has_snapshot;
    uint64_t generation; /* the profiler's, at its last message */
    lf_time progress_at; /* when it last had room for more */
    lf_time read_at;
    size_t unsent; /* charged for the library's copy of a message that did not go out at once */
} client;

struct lf_websockets {
    lf_ws_context library;
    lf_profiler *profiler;
    client clients[MAX_CLIENTS];
    bool lost;
};

#define EACH_CLIENT(name, websockets)                                                              \
    for (client * (name) = (websockets)->clients; (name) < (websockets)->clients + MAX_CLIENTS;    \
         (name)++)

bool lf_websockets_is_lost(lf_websockets *websockets) {
    websockets->lost = websockets->lost || lf_ws_context_is_lost(&websockets->library);
    EACH_CLIENT(each, websockets) {
        websockets->lost = websockets->lost || lf_descriptor_is_lost(&each->socket);
    }
    return websockets->lost;
}

static void forget(lf_websockets *websockets, client *gone) {
    lf_budget_give(&websockets->profiler->answer_budget, CLIENT_COST + gone->unsent);
    websockets->profiler->watchers--;
    *gone = (client){0};
}

static bool is_due(const lf_websockets *websockets, const client *each) {
    return each->established && each->connection && !each->is_closing &&
           (!each->has_snapshot || each->generation != websockets->profiler->generation);
}

static bool needs_snapshot(const client *each) {
    return !each->has_snapshot || lf_stream_needs_snapshot(each->connection->reply.stream);
}

/* Only now that the client can take a message is one made, so none ever queues behind another. */
static bool send_message(lf_websockets *websockets, client *to) {
    lf_profiler *profiler = websockets->profiler;
    lf_budget_give(&profiler->answer_budget, to->unsent);
    to->unsent = 0;
    if (!is_due(websockets, to)) {
        return true;
    }
    to->has_snapshot = true; /* without memory for it, the next generation brings another try */
    to->generation = profiler->generation;
    bool were_allowed = lf_allow_forks(false);
    lf_server_status status = lf_profiler_status(profiler);
    lf_allow_forks(were_allowed);
    lf_buffer out = {.budget = &profiler->answer_budget};
    bool made = lf_buffer_extend(&out, LWS_PRE) &&
                lf_stream_next(to->connection->reply.stream, &status, &out) == LF_OK;
    size_t size = made ? out.size - LWS_PRE : 0;
    bool is_ok =
        !made || lf_descriptor_is_lost(&to->socket) ||
        lws_write(to->handle, (unsigned char *)out.data + LWS_PRE, size, LWS_WRITE_TEXT) >= 0;
    lf_buffer_release(&out);
    if (made) {
        to->progress_at = lf_clock_now();
    }
    if (is_ok && lws_partial_buffered(to->handle)) {
        is_ok = lf_budget_take(&profiler->answer_budget, size);
        to->unsent = is_ok ? size : 0;
        lws_callback_on_writable(to->handle);
    }
    return is_ok;
}

static int on_event(struct lws *handle, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size) {
    (void)user;
    (void)in;
    (void)size;
    if (reason != LWS_CALLBACK_ESTABLISHED && reason != LWS_CALLBACK_SERVER_WRITEABLE &&
        reason != LWS_CALLBACK_WSI_DESTROY) {
        return 0;
    }
    lf_websockets *websockets = lws_context_user(lws_get_context(handle));
    EACH_CLIENT(each, websockets) {
        if (each->handle != handle) {
            continue;
        }
        if (reason == LWS_CALLBACK_ESTABLISHED) {
            each->established = true;
        } else if (reason == LWS_CALLBACK_SERVER_WRITEABLE && each->is_closing) {
            lws_close_reason(handle, LWS_CLOSE_STATUS_GOINGAWAY, NULL, 0);
            return -1;
        } else if (reason == LWS_CALLBACK_SERVER_WRITEABLE) {
            return send_message(websockets, each) ? 0 : -1;
        } else if (reason == LWS_CALLBACK_WSI_DESTROY) {
            lf_allow_forks(false); /* one that copied the socket must still find it on our list */
            forget(websockets, each);
        }
    }
    return 0;
}

lf_websockets *lf_websockets_new(lf_profiler *profiler) {
    lf_websockets *websockets = lf_alloc(&profiler->client_budget, sizeof *websockets);
    if (!websockets || !lf_budget_take(&profiler->client_budget, CONTEXT_COST)) {
        lf_free(&profiler->client_budget, websockets);
        return NULL;
    }
    websockets->profiler = profiler;
    return websockets;
}

void lf_websockets_free(lf_websockets *websockets) {
    lf_profiler *profiler = websockets->profiler;
    EACH_CLIENT(each, websockets) {
        each->connection = NULL;
    }
    if (websockets->library.context && lf_websockets_is_lost(websockets)) {
        lf_websockets_abandon(websockets);
        lf_profiler_write_off(profiler, CONTEXT_COST); /* its clients stay on their budget */
    } else {
        if (websockets->library.context) {
            lf_ws_context_close(&websockets->library);
        }
        lf_budget_give(&profiler->client_budget, CONTEXT_COST);
    }
    profiler->watchers = 0;
    lf_free(&profiler->client_budget, websockets);
}

void lf_websockets_abandon(lf_websockets *websockets) {
    websockets->lost = true;
    lf_ws_context_abandon(&websockets->library);
    EACH_CLIENT(each, websockets) {
        lf_descriptor_close(&each->socket);
    }
}

static bool start_library(lf_websockets *websockets) {
    static const struct lws_protocols protocols[] = {
        {.name = LF_SUBPROTOCOL,
         .callback = on_event,
         .rx_buffer_size = 4 << 10,
         .tx_packet_size = 256 << 10},
        {.name = NULL},
    };
    return !lf_websockets_is_lost(websockets) &&
           (websockets->library.context ||
            lf_ws_context_open(&websockets->library, protocols, MAX_CLIENTS, websockets));
}

static void run_library(lf_websockets *websockets) {
    for (int round = 0; round < ROUNDS && !lf_websockets_is_lost(websockets); round++) {
        lws_service(websockets->library.context, -1);
    }
}

/* A time-out is the only way to close that does not first wait for the client to read. */
static void cut_off(lf_websockets *websockets, client *each) {
    each->connection = NULL;
    if (each->handle && !lf_websockets_is_lost(websockets)) {
        lws_set_timeout(each->handle, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
    }
}

/* The library wants to read the request itself, but libmicrohttpd has taken it off the socket; and
 * the call that passes a request in memory leaves version 4.0 waiting for TLS. So the library
 * shakes hands over a socket pair, and the client's socket then takes that number. It sees none of
 * the client's own text but the key. */
static bool shake_hands(lf_websockets *websockets, client *added, const int pair[2],
                        const lf_handshake *handshake) {
    char text[512];
    ssize_t size =
        snprintf(text, sizeof text,
                 "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
                 "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                 "Sec-WebSocket-Key: %.24s\r\n%s\r\n",
                 handshake->key,
                 handshake->names_protocol ? "Sec-WebSocket-Protocol: " LF_SUBPROTOCOL "\r\n" : "");
    send(pair[1], text, (size_t)size, MSG_NOSIGNAL);
    added->handle =
        lws_adopt_descriptor_vhost(websockets->library.vhost, LWS_ADOPT_SOCKET | LWS_ADOPT_HTTP,
                                   (lws_sock_file_fd_type){.sockfd = pair[0]}, NULL, NULL);
    if (!added->handle) {
        lf_descriptor_close(&added->socket); /* unless the library has */
        forget(websockets, added);
        return false;
    }
    run_library(websockets);
    size = recv(pair[1], text, sizeof text, 0);
    int socket = added->established ? added->connection->socket.number : -1;
    if (size <= 0 || dup3(socket, pair[0], O_CLOEXEC) < 0 ||
        !lf_descriptor_claim(&added->socket, pair[0]) ||
        send(socket, text, (size_t)size, MSG_NOSIGNAL) != size) {
        cut_off(websockets, added);
        return false;
    }
    return true;
}

bool lf_websockets_adopt(lf_websockets *websockets, lf_connection *connection,
                         const lf_handshake *handshake, lf_problem *problem) {
    client *added = websockets->clients;
    while (added->socket.held) {
        if (++added == websockets->clients + MAX_CLIENTS) {
            return lf_problem_set(problem, 429, "too_many_requests",
                                  "%d streams are already open: close one", MAX_CLIENTS);
        }
    }
    if (!lf_budget_take(&websockets->profiler->answer_budget, CLIENT_COST)) {
        return lf_problem_no_memory(problem);
    }
    websockets->profiler->watchers++;
    int pair[2];
    bool is_open = start_library(websockets) &&
                   !socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair);
    if (is_open) {
        *added = (client){.connection = connection, .progress_at = lf_clock_now()};
        lf_descriptor_claim(&added->socket, pair[0]);
        is_open = shake_hands(websockets, added, pair, handshake);
        close(pair[1]);
    } else {
        forget(websockets, added);
    }
    return is_open ||
           lf_problem_set(problem, 503, "out_of_descriptors",
                          "the service has no descriptor to spare for a stream: try again");
}

static client *client_of(lf_websockets *websockets, const lf_connection *connection) {
    EACH_CLIENT(each, websockets) {
        if (each->connection == connection) {
            return each;
        }
    }
    return NULL;
}

bool lf_websockets_has(lf_websockets *websockets, const lf_connection *connection) {
    return client_of(websockets, connection);
}

lf_time lf_websockets_blocked_since(lf_websockets *websockets, const lf_connection *connection) {
    const client *found = client_of(websockets, connection);
    return found && !websockets->lost && lws_send_pipe_choked(found->handle) ? found->progress_at
                                                                             : LF_NEVER;
}

void lf_websockets_say_goodbye(lf_websockets *websockets, const lf_connection *connection) {
    client *found = client_of(websockets, connection);
    if (found && !lf_websockets_is_lost(websockets)) {
        found->is_closing = true;
        lws_callback_on_writable(found->handle);
        run_library(websockets);
    }
}

void lf_websockets_drop(lf_websockets *websockets, const lf_connection *connection) {
    client *found = client_of(websockets, connection);
    if (found) {
        cut_off(websockets, found);
    }
}

/* The library does not say what it waits for. Whatever else it has to write goes out with the next
 * message, and there is one every second while a stream is open. */
void lf_websockets_watch(lf_websockets *websockets, lf_poll_set *poll_set) {
    if (websockets->library.context && !websockets->profiler->watchers &&
        !lf_websockets_is_lost(websockets)) {
        lf_ws_context_close(&websockets->library);
    }
    lf_time now = lf_clock_now();
    EACH_CLIENT(each, websockets) {
        if (!each->socket.held) {
            continue;
        }
        bool due = is_due(websockets, each);
        bool choked = (due || each->unsent) && lws_send_pipe_choked(each->handle);
        bool is_throttled = now < each->read_at + READ_INTERVAL;
        lf_poll_set_add(poll_set, each->socket.number,
                        (short)(POLLRDHUP | (is_throttled ? 0 : POLLIN) | (choked ? POLLOUT : 0)));
        if (is_throttled || (due && !choked)) {
            lf_poll_set_until(poll_set, now + READ_INTERVAL);
        }
    }
}

void lf_websockets_turn(lf_websockets *websockets, const lf_poll_set *poll_set) {
    bool has_work = false;
    bool sends_snapshot = false;
    EACH_CLIENT(each, websockets) {
        if (!each->socket.held || websockets->lost) {
            continue;
        }
        short events = lf_poll_set_events(poll_set, each->socket.number);
        bool due = is_due(websockets, each);
        if (due) {
            lws_callback_on_writable(each->handle);
        }
        each->read_at = events & POLLIN ? poll_set->woken_at : each->read_at;
        each->progress_at = events & POLLOUT ? poll_set->woken_at : each->progress_at;
        has_work = has_work || due || events;
        sends_snapshot =
            sends_snapshot || (due && !lws_send_pipe_choked(each->handle) && needs_snapshot(each));
    }
    if (sends_snapshot) {
        lf_profiler_make_room(websockets->profiler);
    }
    if (has_work) {
        lf_allow_forks(true);
        run_library(websockets);
        lf_allow_forks(false);
    }
    EACH_CLIENT(each, websockets) {
        if (each->socket.held &&
            (lf_poll_set_events(poll_set, each->socket.number) & (POLLRDHUP | POLLHUP | POLLERR) ||
             poll_set->woken_at - each->progress_at > UNREAD_TIMEOUT)) {
            cut_off(websockets, each);
        }
    }
}
