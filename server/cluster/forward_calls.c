#include "cluster/owner_link.h"
#include "formats/json/status.h"

/* The owner shows a sign of life every second. */
#define PATIENCE (5 * LF_SECOND)

typedef struct {
    lf_owner_link *owner_link;
    lf_poll_set *watch;
} round_trip;

static bool forward(void *context, lf_local_call *errand) {
    round_trip *trip = context;
    lf_owner_link *owner_link = trip->owner_link;
    bool is_sent =
        errand->link && errand->link == owner_link->links && owner_link->wire.socket.held;
    errand->heard_at = errand->heard_at ? errand->heard_at : lf_clock_now();
    if (errand->cancelled || lf_clock_now() >= errand->heard_at + PATIENCE) {
        if (is_sent) {
            lf_wire_send(&owner_link->wire, LF_MESSAGE_CANCEL, &errand->id, sizeof errand->id,
                         (lf_bytes){0});
        }
        errand->status = 503;
        lf_buffer_rewind(&errand->body, 0);
        lf_encode_error(&errand->body, "owner_silent",
                        "this is a worker, and the process that has the profile does not answer");
        return true;
    }
    if (!is_sent && owner_link->wire.socket.held && lf_wire_is_clear(&owner_link->wire) &&
        lf_wire_send(&owner_link->wire, LF_MESSAGE_CALL, &errand->id, sizeof errand->id,
                     (lf_bytes){errand->words.data, errand->words.size})) {
        errand->link = owner_link->links;
        lf_buffer_rewind(&errand->body, 0); /* a former owner may have begun to answer */
    }
    lf_poll_set_until(trip->watch, errand->heard_at + PATIENCE);
    return false;
}

void lf_owner_link_forward(lf_owner_link *owner_link, lf_call_queue *calls, lf_poll_set *watch) {
    lf_call_queue_visit(calls, forward, &(round_trip){owner_link, watch});
}

static bool take_part(void *context, lf_local_call *errand) {
    const lf_bytes *message = context;
    const lf_reply_head *head = (const lf_reply_head *)message->data;
    if (errand->id != head->call) {
        return false;
    }
    lf_buffer_append(&errand->body, head + 1, message->size - sizeof *head);
    errand->heard_at = lf_clock_now();
    errand->status = head->status;
    return head->status != 0;
}

void lf_owner_link_take_reply(lf_call_queue *calls, lf_bytes message) {
    if (message.size >= sizeof(lf_reply_head)) {
        lf_call_queue_visit(calls, take_part, &message);
    }
}
