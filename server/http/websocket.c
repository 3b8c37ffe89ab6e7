#include "http/websocket.h"

#include "http/ws_context.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

enum { MAX_CLIENTS = 16 };

/* What the library allocates: for itself, and for a client apart from an unsent message. */
enum { CONTEXT_COST = 32 << 10, CLIENT_COST = 12 << 10 };

/* The library takes one step for each socket in a round: a read, then the pong that it calls for,
 * then our message. */
enum { ROUNDS = 4 };

/* Nothing that a client sends is of use, so one that floods us is read at a walk. */
#define READ_REST (5 * LF_MILLISECOND)

/* How long a client may leave a message untaken; and how long, when others need its memory. */
#define PATIENCE (60 * LF_SECOND)
#define SHORT_PATIENCE (5 * LF_SECOND)

typedef struct {
    lf_descriptor socket; /* held while the slot is in use */
    struct lws *handle;
    const lf_connection *connection; /* NULL once it has been dropped */
    bool established;
    bool has_snapshot;
    uint64_t edition; /* the profiler's, at its last message */
    lf_time served_at;
    lf_time read_at;
    size_t unsent; /* charged for the library's copy of a message that did not go out at once */
} client;

struct lf_websockets {
    lf_ws_context library;
    lf_profiler *profiler;
    client clients[MAX_CLIENTS];
    client *adopting;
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
    return each->established && each->connection &&
           (!each->has_snapshot || each->edition != websockets->profiler->edition);
}

/* Only now that the client can take a message is one made, so none ever queues behind another. */
static bool send_message(lf_websockets *websockets, client *to) {
    lf_profiler *profiler = websockets->profiler;
    lf_budget_give(&profiler->answer_budget, to->unsent);
    to->unsent = 0;
    if (!is_due(websockets, to)) {
        return true;
    }
    to->has_snapshot = true; /* without memory for it, the next edition brings another try */
    to->edition = profiler->edition;
    lf_server_status status = lf_profiler_status(profiler);
    lf_buffer out = {.budget = &profiler->answer_budget};
    bool made = lf_buffer_extend(&out, LWS_PRE) &&
                lf_stream_next(to->connection->reply.stream, &status, &out) == LF_OK;
    size_t size = made ? out.size - LWS_PRE : 0;
    bool sound =
        !made || lf_descriptor_is_lost(&to->socket) ||
        lws_write(to->handle, (unsigned char *)out.data + LWS_PRE, size, LWS_WRITE_TEXT) >= 0;
    lf_buffer_release(&out);
    if (made) {
        to->served_at = lf_clock_now();
    }
    if (sound && lws_partial_buffered(to->handle)) {
        sound = lf_budget_take(&profiler->answer_budget, size);
        to->unsent = sound ? size : 0;
        lws_callback_on_writable(to->handle);
    }
    return sound;
}

static int on_event(struct lws *handle, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size) {
    (void)user;
    (void)in;
    (void)size;
    if (reason != LWS_CALLBACK_WSI_CREATE && reason != LWS_CALLBACK_ESTABLISHED &&
        reason != LWS_CALLBACK_SERVER_WRITEABLE && reason != LWS_CALLBACK_WSI_DESTROY) {
        return 0;
    }
    lf_websockets *websockets = lws_context_user(lws_get_context(handle));
    if (reason == LWS_CALLBACK_WSI_CREATE && websockets->adopting) {
        websockets->adopting->handle = handle;
    }
    EACH_CLIENT(each, websockets) {
        if (each->handle != handle) {
            continue;
        }
        if (reason == LWS_CALLBACK_ESTABLISHED) {
            each->established = true;
        } else if (reason == LWS_CALLBACK_SERVER_WRITEABLE) {
            return send_message(websockets, each) ? 0 : -1;
        } else if (reason == LWS_CALLBACK_WSI_DESTROY) {
            forget(websockets, each);
        }
    }
    return 0;
}

lf_websockets *lf_websockets_new(lf_profiler *profiler) {
    static const struct lws_protocols protocols[] = {
        {.name = LF_SUBPROTOCOL,
         .callback = on_event,
         .rx_buffer_size = 4 << 10,
         .tx_packet_size = 256 << 10},
        {.name = NULL},
    };
    lf_websockets *websockets = lf_alloc(&profiler->client_budget, sizeof *websockets);
    int error = ENOMEM;
    if (websockets && lf_budget_take(&profiler->client_budget, CONTEXT_COST)) {
        websockets->profiler = profiler;
        if (lf_ws_context_open(&websockets->library, protocols, MAX_CLIENTS, websockets)) {
            return websockets;
        }
        error = errno;
        lf_budget_give(&profiler->client_budget, CONTEXT_COST);
    }
    lf_free(&profiler->client_budget, websockets);
    errno = error;
    return NULL;
}

void lf_websockets_free(lf_websockets *websockets) {
    lf_profiler *profiler = websockets->profiler;
    EACH_CLIENT(each, websockets) {
        each->connection = NULL;
    }
    if (lf_websockets_is_lost(websockets)) {
        lf_websockets_abandon(websockets);
        lf_profiler_write_off(profiler, CONTEXT_COST); /* its clients stay on their budget */
    } else {
        lf_ws_context_close(&websockets->library);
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

bool lf_websockets_adopt(lf_websockets *websockets, lf_connection *connection,
                         const lf_handshake *handshake, lf_problem *problem) {
    client *added = websockets->clients;
    while (added->socket.held) {
        if (++added == websockets->clients + MAX_CLIENTS) {
            return lf_problem_set(problem, 429, "too_many_requests",
                                  "%d streams are already open: close one", MAX_CLIENTS);
        }
    }
    lf_profiler *profiler = websockets->profiler;
    if (!lf_budget_take(&profiler->answer_budget, CLIENT_COST)) {
        return lf_problem_no_memory(problem);
    }
    profiler->watchers++;
    if (lf_websockets_is_lost(websockets) ||
        !lf_descriptor_claim(&added->socket,
                             fcntl(connection->socket.number, F_DUPFD_CLOEXEC, 0))) {
        forget(websockets, added);
        return lf_problem_set(problem, 503, "out_of_descriptors",
                              "the service has no descriptor to spare for a stream: try again");
    }
    added->connection = connection;
    added->served_at = lf_clock_now();

    /* The library sees none of the client's own text but the key. */
    char request[256];
    int size =
        snprintf(request, sizeof request,
                 "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
                 "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                 "Sec-WebSocket-Key: %.24s\r\n%s\r\n",
                 handshake->key,
                 handshake->names_protocol ? "Sec-WebSocket-Protocol: " LF_SUBPROTOCOL "\r\n" : "");
    websockets->adopting = added;
    /* On failure it closes the duplicate, and the connection is then found to be over. */
    if (!lws_adopt_socket_vhost_readbuf(websockets->library.vhost, added->socket.number, request,
                                        (size_t)size) &&
        added->socket.held) {
        forget(websockets, added);
    }
    websockets->adopting = NULL;
    return true;
}

bool lf_websockets_has(lf_websockets *websockets, const lf_connection *connection) {
    bool found = false;
    EACH_CLIENT(each, websockets) {
        found = found || each->connection == connection;
    }
    return found;
}

/* A time-out is the only way to close that does not first wait for the client to read. */
static void cut_off(lf_websockets *websockets, client *each) {
    each->connection = NULL;
    if (!websockets->lost) {
        lws_set_timeout(each->handle, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    }
}

void lf_websockets_drop(lf_websockets *websockets, const lf_connection *connection) {
    EACH_CLIENT(each, websockets) {
        if (each->connection == connection) {
            cut_off(websockets, each);
        }
    }
}

/* The library does not say what it waits for. Whatever else it has to write goes out with the next
 * tick, and there is one every second while a stream is open. */
void lf_websockets_watch(lf_websockets *websockets, lf_poll_set *watch) {
    lf_time now = lf_clock_now();
    EACH_CLIENT(each, websockets) {
        if (!each->socket.held) {
            continue;
        }
        bool due = is_due(websockets, each);
        bool choked = (due || each->unsent) && lws_send_pipe_choked(each->handle);
        bool resting = now < each->read_at + READ_REST;
        lf_poll_set_add(watch, each->socket.number,
                        (short)(POLLRDHUP | (resting ? 0 : POLLIN) | (choked ? POLLOUT : 0)));
        if (resting || !each->connection || (due && !choked)) {
            lf_poll_set_until(watch, now + READ_REST);
        }
    }
}

static bool is_stalled(const lf_websockets *websockets, const client *each, lf_time now) {
    bool in_the_way = each->unsent && lf_profiler_is_short_of_memory(websockets->profiler);
    return now - each->served_at > (in_the_way ? SHORT_PATIENCE : PATIENCE);
}

void lf_websockets_turn(lf_websockets *websockets, const lf_poll_set *watch) {
    bool has_work = false;
    EACH_CLIENT(each, websockets) {
        if (!each->socket.held) {
            continue;
        }
        short events = lf_poll_set_events(watch, each->socket.number);
        bool due = is_due(websockets, each);
        if (due && !websockets->lost) {
            lws_callback_on_writable(each->handle);
        }
        if (events & POLLIN) {
            each->read_at = watch->woken_at;
        }
        has_work = has_work || due || events || !each->connection || !each->established;
    }
    for (int round = 0; has_work && round < ROUNDS && !lf_websockets_is_lost(websockets); round++) {
        lws_service(websockets->library.context, -1);
    }
    EACH_CLIENT(each, websockets) {
        if (each->socket.held &&
            (lf_poll_set_events(watch, each->socket.number) & (POLLRDHUP | POLLHUP | POLLERR) ||
             is_stalled(websockets, each, watch->woken_at))) {
            cut_off(websockets, each);
        }
    }
}
