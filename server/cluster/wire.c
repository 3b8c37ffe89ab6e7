#include "cluster/wire.h"

#include "base/file.h"
#include "base/waker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

enum { FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC, BACKLOG = 1024 };

/* A buffer that a burst has grown beyond this is given back. */
enum { USUAL_SIZE = 16 << 10 };

/* A new child often moves its own descriptors onto low numbers. */
static bool open_socket(lf_descriptor *descriptor) {
    return lf_descriptor_claim(descriptor,
                               lf_waker_move_up(socket(AF_UNIX, SOCK_STREAM | FLAGS, 0)));
}

static socklen_t address_of(const lf_ticket *ticket, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int size = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "liveflame-%.*s",
                        LF_WORD_SIZE, ticket->name);
    return (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)size;
}

bool lf_wire_listen(lf_descriptor *listener, const lf_ticket *ticket) {
    struct sockaddr_un address;
    socklen_t size = address_of(ticket, &address);
    if (!open_socket(listener) || bind(listener->number, (struct sockaddr *)&address, size) ||
        listen(listener->number, BACKLOG)) {
        lf_descriptor_close(listener);
    }
    return listener->held;
}

static void identify_peer(lf_wire *wire) {
    struct ucred peer;
    wire->knows_peer = lf_socket_peer(wire->socket.number, &peer);
    if (wire->knows_peer) {
        wire->peer = peer;
    } else {
        setsockopt(wire->socket.number, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    }
}

/* gVisor names the thread that sent a message. 0 if that has ended. */
static pid_t process_of(pid_t thread) {
    char text[512];
    (void)snprintf(text, sizeof text, "/proc/%d/status", thread);
    lf_file_text_at(text, text, sizeof text);
    const char *pid = lf_line_after(text, "Tgid:");
    return pid ? (pid_t)strtol(pid, NULL, 10) : 0;
}

/* Peeks at the credentials that the kernel has put on the first byte. False until that comes. */
static bool identify_sender(lf_wire *wire) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(wire->socket.number, &message, MSG_PEEK | MSG_DONTWAIT);
    const struct cmsghdr *first = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (first && first->cmsg_level == SOL_SOCKET && first->cmsg_type == SCM_CREDENTIALS) {
        memcpy(&wire->peer, CMSG_DATA(first), sizeof wire->peer);
        if (!(wire->peer.pid = process_of(wire->peer.pid))) {
            shutdown(wire->socket.number, SHUT_RDWR); /* the worker connects again */
        }
    }
    wire->knows_peer = size >= 0 || errno != EAGAIN;
    return wire->knows_peer;
}

bool lf_wire_connect(lf_wire *wire, const lf_ticket *ticket) {
    struct sockaddr_un address;
    socklen_t size = address_of(ticket, &address);
    if (!open_socket(&wire->socket) ||
        connect(wire->socket.number, (struct sockaddr *)&address, size)) {
        lf_descriptor_close(&wire->socket);
        return false;
    }
    identify_peer(wire);
    return true;
}

bool lf_wire_accept(lf_wire *wire, const lf_descriptor *listener) {
    if (!lf_descriptor_claim(&wire->socket, accept4(listener->number, NULL, NULL, FLAGS))) {
        return false;
    }
    identify_peer(wire);
    if (!wire->knows_peer) {
        lf_wire_send(wire, LF_MESSAGE_GREETING, NULL, 0, (lf_bytes){0});
    }
    return true;
}

void lf_wire_close(lf_wire *wire) {
    lf_descriptor_close(&wire->socket);
    lf_buffer_release(&wire->out);
    lf_buffer_release(&wire->in);
    *wire = lf_wire_of(wire->out.budget);
}

static void empty(lf_buffer *buffer) {
    if (buffer->capacity > USUAL_SIZE) {
        lf_buffer_release(buffer);
    }
    lf_buffer_rewind(buffer, 0);
}

bool lf_wire_send(lf_wire *wire, lf_message_kind kind, const void *body, size_t size,
                  lf_bytes tail) {
    bool queued = lf_record_write(&wire->out, (lf_record_kind)kind, body, size, tail);
    lf_wire_flush(wire);
    return queued;
}

bool lf_wire_flush(lf_wire *wire) {
    if (lf_wire_is_clear(wire)) {
        return true;
    }
    wire->is_broken = wire->is_broken || !wire->socket.held || lf_descriptor_is_lost(&wire->socket);
    while (!wire->is_broken && wire->sent < wire->out.size) {
        ssize_t size = send(wire->socket.number, wire->out.data + wire->sent,
                            wire->out.size - wire->sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
            return false;
        }
        wire->is_broken = size < 0;
        wire->sent += size < 0 ? 0 : (size_t)size;
    }
    wire->sent = 0;
    empty(&wire->out);
    return true;
}

void lf_wire_wait(const lf_wire *wire, bool to_read, lf_time deadline) {
    lf_poll_set poll_set = {.deadline = deadline};
    lf_poll_set_add(&poll_set, wire->socket.number,
                    (short)((to_read ? POLLIN : 0) | (lf_wire_is_clear(wire) ? 0 : POLLOUT)));
    lf_poll_set_sleep(&poll_set);
}

bool lf_wire_drain(lf_wire *wire, lf_time deadline) {
    while (!lf_wire_flush(wire) && lf_clock_now() < deadline) {
        lf_wire_wait(wire, false, deadline);
    }
    return lf_wire_is_clear(wire) && !wire->is_broken;
}

/* Receives until `until` bytes of the message are in. `into` is where byte `from` belongs, or NULL
 * to throw them away. LF_WIRE_MESSAGE when done. */
static lf_wire_outcome fill(lf_wire *wire, char *into, size_t from, size_t until) {
    char scrap[4096];
    while (wire->received < until) {
        size_t left = until - wire->received;
        ssize_t size = recv(wire->socket.number, into ? into + (wire->received - from) : scrap,
                            into || left < sizeof scrap ? left : sizeof scrap, MSG_DONTWAIT);
        if (size <= 0) {
            return size < 0 && (errno == EAGAIN || errno == EINTR) ? LF_WIRE_NOTHING
                                                                   : LF_WIRE_ENDED;
        }
        wire->received += (size_t)size;
    }
    return LF_WIRE_MESSAGE;
}

lf_wire_outcome lf_wire_receive(lf_wire *wire, size_t longest, lf_message_kind *kind,
                                lf_bytes *content) {
    const size_t head = sizeof wire->header;
    if (!wire->socket.held || lf_descriptor_is_lost(&wire->socket)) {
        return LF_WIRE_ENDED;
    }
    if (!wire->knows_peer && !identify_sender(wire)) {
        return LF_WIRE_NOTHING;
    }
    if (!wire->received) {
        empty(&wire->in);
    }
    lf_wire_outcome outcome = fill(wire, (char *)&wire->header, 0, head);
    if (outcome != LF_WIRE_MESSAGE) {
        return outcome;
    }
    if (wire->header.size > longest) {
        return LF_WIRE_ENDED;
    }
    size_t padded = ((size_t)wire->header.size + 7) & ~(size_t)7;
    if (padded && !wire->in.size) {
        lf_buffer_extend(&wire->in, padded);
    }
    outcome = fill(wire, wire->in.failed ? NULL : wire->in.data, head, head + padded);
    if (outcome != LF_WIRE_MESSAGE) {
        return outcome;
    }
    wire->received = 0;
    *kind = (lf_message_kind)wire->header.kind;
    *content = (lf_bytes){wire->in.data, wire->header.size};
    return wire->in.failed ? LF_WIRE_SKIPPED : LF_WIRE_MESSAGE;
}
