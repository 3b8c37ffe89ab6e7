#include "http/tls.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { INCOMING_SIZE = 1 << 10, RECORD_SIZE = 8 << 10, RECORDS_A_TURN = 16 };

/* Several times a hello with post-quantum keys. The library would gather 128 KiB. */
enum { LONGEST_HANDSHAKE = 12 << 10 };

enum { HANDSHAKE_RECORD = 22 };

typedef enum { AWAITING_HELLO, SHAKING_HANDS, OPEN, SAYING_GOODBYE, OVER } tls_phase;

struct lf_tls {
    lf_budget *budget;
    lf_credentials *credentials;
    gnutls_session_t session;
    lf_descriptor outer;
    lf_descriptor inner;
    tls_phase phase;
    bool has_answered;
    bool is_sending;      /* the library holds a record that the socket would not take */
    bool is_input_closed; /* nothing more goes from the client to the plain side */

    /* Decrypted, and not yet taken by the plain side. */
    size_t incoming_size;
    char incoming[INCOMING_SIZE];
};

enum { LIBRARY_COST = LF_TLS_COST - sizeof(lf_tls) };

static int on_client_hello(gnutls_session_t session, unsigned type, unsigned when,
                           unsigned incoming, const gnutls_datum_t *message) {
    (void)type;
    (void)when;
    (void)incoming;
    (void)message;
    ((lf_tls *)gnutls_session_get_ptr(session))->has_answered = true;
    return 0;
}

static bool begin_session(lf_tls *tls, lf_credentials *credentials, int client) {
    unsigned flags = GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS;
    if (gnutls_init(&tls->session, flags) < 0) {
        tls->session = NULL;
        return false;
    }
    gnutls_session_set_ptr(tls->session, tls);
    gnutls_transport_set_int(tls->session, client);
    gnutls_handshake_set_timeout(tls->session, 0); /* the connection has our own deadline */
    gnutls_handshake_set_max_packet_length(tls->session, LONGEST_HANDSHAKE);
    gnutls_handshake_set_hook_function(tls->session, GNUTLS_HANDSHAKE_CLIENT_HELLO,
                                       GNUTLS_HOOK_POST, on_client_hello);
    tls->credentials = lf_credentials_lend(credentials, tls->session) ? credentials : NULL;
    return tls->credentials;
}

static bool open_pair(lf_descriptor *inner, lf_descriptor *plain) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends)) {
        return false;
    }
    /* What a client may have waiting for us in the kernel, beyond its own socket's buffer. */
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){RECORD_SIZE}, sizeof(int));
    lf_descriptor other = {0};
    bool claimed = lf_descriptor_claim(inner, ends[0]);
    if (!lf_descriptor_claim(&other, ends[1]) || !claimed) {
        lf_descriptor_close(&other);
        return false;
    }
    *plain = other;
    return true;
}

lf_tls *lf_tls_new(lf_budget *budget, lf_credentials *credentials, const lf_descriptor *client,
                   lf_descriptor *plain) {
    lf_tls *tls = lf_alloc(budget, sizeof *tls);
    if (!tls || !lf_budget_take(budget, LIBRARY_COST)) {
        lf_free(budget, tls);
        return NULL;
    }
    tls->budget = budget;
    if (!begin_session(tls, credentials, client->number) || !open_pair(&tls->inner, plain)) {
        lf_tls_free(tls);
        return NULL;
    }
    tls->outer = *client;
    return tls;
}

void lf_tls_free(lf_tls *tls) {
    if (!tls) {
        return;
    }
    lf_descriptor_shut_down(&tls->outer);
    lf_tls_abandon(tls);
    if (tls->session) {
        gnutls_deinit(tls->session);
    }
    lf_credentials_release(tls->credentials);
    lf_budget_give(tls->budget, LIBRARY_COST);
    lf_free(tls->budget, tls);
}

void lf_tls_abandon(lf_tls *tls) {
    lf_descriptor_close(&tls->outer);
    lf_descriptor_close(&tls->inner);
    tls->phase = OVER;
}

bool lf_tls_is_lost(const lf_tls *tls) {
    return lf_descriptor_is_lost(&tls->outer) || lf_descriptor_is_lost(&tls->inner);
}

int lf_tls_client(const lf_tls *tls) {
    return tls->outer.number;
}

bool lf_tls_has_answered(const lf_tls *tls) {
    return tls->has_answered;
}

bool lf_tls_has_unsent(const lf_tls *tls) {
    char byte;
    return tls->phase == OPEN &&
           (tls->is_sending || (!lf_descriptor_is_lost(&tls->inner) &&
                                recv(tls->inner.number, &byte, 1, MSG_PEEK) > 0));
}

bool lf_tls_is_over(const lf_tls *tls) {
    return tls->phase == OVER;
}

static bool must_retry(ssize_t outcome) {
    return outcome == GNUTLS_E_AGAIN || outcome == GNUTLS_E_INTERRUPTED ||
           outcome == GNUTLS_E_WARNING_ALERT_RECEIVED;
}

static void refuse_plain_http(const lf_tls *tls) {
    static const char body[] = "{\"error\":{\"code\":\"tls_required\",\"message\":\"this port "
                               "speaks TLS: use https:// or wss://\"}}";
    char text[RECORD_SIZE];
    /* Closing on a request that we have not read would reset the connection, reply and all. */
    recv(tls->outer.number, text, sizeof text, 0);
    int size = snprintf(text, sizeof text,
                        "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n"
                        "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                        strlen(body), body);
    send(tls->outer.number, text, (size_t)size, MSG_NOSIGNAL);
}

static void await_hello(lf_tls *tls) {
    char first;
    ssize_t size = recv(tls->outer.number, &first, 1, MSG_PEEK);
    if (size > 0 && first == HANDSHAKE_RECORD) {
        tls->phase = SHAKING_HANDS;
    } else if (size >= 0 || errno != EAGAIN) {
        if (size > 0) {
            refuse_plain_http(tls);
        }
        tls->phase = OVER;
    }
}

static void shake_hands(lf_tls *tls) {
    int outcome = gnutls_handshake(tls->session);
    if (outcome >= 0) {
        tls->phase = OPEN;
    } else if (!must_retry(outcome)) {
        gnutls_alert_send_appropriate(tls->session, outcome);
        tls->phase = OVER;
    }
}

/* As `gnutls_record_recv`, but 0 for a bare end of the stream too. The library must not see that:
 * it would send nothing more. */
static ssize_t receive(lf_tls *tls) {
    char byte;
    if (!gnutls_record_check_pending(tls->session)) {
        ssize_t size = recv(tls->outer.number, &byte, 1, MSG_PEEK);
        if (size <= 0) {
            return !size ? 0 : errno == EAGAIN ? GNUTLS_E_AGAIN : GNUTLS_E_PULL_ERROR;
        }
    }
    return gnutls_record_recv(tls->session, tls->incoming, sizeof tls->incoming);
}

/* False when it can do no more for now. */
static bool pass_inward(lf_tls *tls) {
    if (!tls->incoming_size) {
        ssize_t size = receive(tls);
        if (!size) {
            /* It may have only shut its sending side, and still wait for a reply. */
            shutdown(tls->inner.number, SHUT_WR);
            tls->is_input_closed = true;
        } else if (size < 0 && !must_retry(size)) {
            tls->phase = OVER; /* a wish to renegotiate too */
        }
        if (size <= 0) {
            return false;
        }
        tls->incoming_size = (size_t)size;
    }
    ssize_t taken = send(tls->inner.number, tls->incoming, tls->incoming_size, MSG_NOSIGNAL);
    if (taken < 0) {
        tls->is_input_closed = errno != EAGAIN;
        return false;
    }
    tls->incoming_size -= (size_t)taken;
    memmove(tls->incoming, tls->incoming + taken, tls->incoming_size);
    return true;
}

/* True if a whole record went out. */
static bool pass_outward(lf_tls *tls) {
    char record[RECORD_SIZE];
    ssize_t size = tls->is_sending ? 0 : recv(tls->inner.number, record, sizeof record, MSG_PEEK);
    if (!tls->is_sending && size <= 0) {
        tls->phase = size < 0 && errno == EAGAIN ? OPEN : SAYING_GOODBYE;
        return false;
    }
    ssize_t sent = gnutls_record_send(tls->session, size ? record : NULL, (size_t)size);
    tls->is_sending = must_retry(sent);
    /* Only now is it known how much went: a client may have asked for shorter records. */
    if (!tls->is_sending &&
        (sent <= 0 || recv(tls->inner.number, record, (size_t)sent, 0) != sent)) {
        tls->phase = OVER;
    }
    return sent > 0;
}

bool lf_tls_pump(lf_tls *tls) {
    if (lf_tls_is_lost(tls)) {
        return false;
    }
    if (tls->phase == AWAITING_HELLO) {
        await_hello(tls);
    }
    if (tls->phase == SHAKING_HANDS) {
        shake_hands(tls);
    }
    for (int i = 0;
         i < RECORDS_A_TURN && tls->phase == OPEN && !tls->is_input_closed && pass_inward(tls);) {
        i++;
    }
    int sent = 0;
    while (sent < RECORDS_A_TURN && tls->phase == OPEN && pass_outward(tls)) {
        sent++;
    }
    if (tls->phase == SAYING_GOODBYE && !must_retry(gnutls_bye(tls->session, GNUTLS_SHUT_WR))) {
        tls->phase = OVER;
    }
    return sent;
}

static bool wants_to_receive(const lf_tls *tls) {
    return tls->phase == OPEN && !tls->is_input_closed && !tls->incoming_size;
}

/* The library has read it already, so the socket will not say so. */
static bool has_buffered_input(const lf_tls *tls) {
    return wants_to_receive(tls) && gnutls_record_check_pending(tls->session);
}

/* A socket that is watched for nothing would still wake us with a hang-up, for ever. */
static void watch_for(lf_poll_set *poll_set, const lf_descriptor *socket, bool reading,
                      bool writing) {
    if (reading || writing) {
        lf_poll_set_add(poll_set, socket->number,
                        (short)((reading ? POLLIN : 0) | (writing ? POLLOUT : 0)));
    }
}

void lf_tls_watch(const lf_tls *tls, lf_poll_set *poll_set) {
    if (tls->phase == OPEN) {
        watch_for(poll_set, &tls->outer, wants_to_receive(tls), tls->is_sending);
        watch_for(poll_set, &tls->inner, !tls->is_sending,
                  tls->incoming_size && !tls->is_input_closed);
    } else if (tls->phase != OVER) {
        bool writing = tls->phase == SAYING_GOODBYE ||
                       (tls->phase == SHAKING_HANDS && gnutls_record_get_direction(tls->session));
        watch_for(poll_set, &tls->outer, !writing, writing);
    }
    if (has_buffered_input(tls)) {
        lf_poll_set_until(poll_set, 0);
    }
}

bool lf_tls_turn(lf_tls *tls, const lf_poll_set *poll_set) {
    return (lf_poll_set_events(poll_set, tls->outer.number) ||
            lf_poll_set_events(poll_set, tls->inner.number) || has_buffered_input(tls)) &&
           lf_tls_pump(tls);
}
