#include "cluster/owner_link.h"
#include "formats/json/status.h"

/* The owner sends a keep-alive every second. */
#define SILENCE_TIMEOUT (5 * LF_SECOND)

typedef struct {
    lf_owner_link *link;
    lf_poll_set *poll_set;

    /* Of the unanswered calls that have been sent. Those come first in the queue. */
    unsigned sent;
    lf_time heard_at;
} forwarding;

static bool forward(void *context, lf_call *call) {
    forwarding *self = context;
    lf_owner_link *link = self->link;
    bool is_sent =
        call->connection && call->connection == link->connections && link->wire.socket.held;
    call->heard_at = call->heard_at ? call->heard_at : lf_clock_now();
    if (!is_sent) {
        call->heard_at = lf_time_max(call->heard_at, self->heard_at); /* it waits behind those */
    }
    if (call->cancelled || lf_clock_now() >= call->heard_at + SILENCE_TIMEOUT) {
        if (is_sent) {
            lf_wire_send(&link->wire, LF_MESSAGE_CANCEL, &call->id, sizeof call->id, (lf_bytes){0});
        }
        call->status = 503;
        lf_buffer_rewind(&call->body, 0);
        lf_encode_error(&call->body, "owner_silent",
                        "this is a worker, and the process that has the profile does not answer");
        return true;
    }
    if (!is_sent && self->sent < LF_MAX_RELAYED && link->wire.socket.held && link->has_said_hello &&
        lf_wire_is_clear(&link->wire) &&
        lf_wire_send(&link->wire, LF_MESSAGE_CALL, &call->id, sizeof call->id,
                     (lf_bytes){call->words.data, call->words.size})) {
        is_sent = true;
        call->connection = link->connections;
        lf_buffer_rewind(&call->body, 0); /* a former owner may have begun to answer */
    }
    if (is_sent) {
        self->sent++;
        self->heard_at = lf_time_max(self->heard_at, call->heard_at);
    }
    lf_poll_set_until(self->poll_set, call->heard_at + SILENCE_TIMEOUT);
    return false;
}

void lf_forward_calls(lf_owner_link *link, lf_poll_set *poll_set) {
    lf_call_queue_visit(link->membership->calls, forward,
                        &(forwarding){.link = link, .poll_set = poll_set});
}

static bool take_part(void *context, lf_call *call) {
    const lf_bytes *message = context;
    const lf_reply_head *head = (const lf_reply_head *)message->data;
    if (call->id != head->call) {
        return false;
    }
    lf_buffer_append(&call->body, head + 1, message->size - sizeof *head);
    call->heard_at = lf_clock_now();
    call->status = head->status;
    return head->status != 0;
}

void lf_forward_take_reply(lf_call_queue *calls, lf_bytes message) {
    if (message.size >= sizeof(lf_reply_head)) {
        lf_call_queue_visit(calls, take_part, &message);
    }
}
