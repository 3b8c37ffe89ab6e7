#include "api/local_calls.h"
#include "cluster/worker_link.h"

enum { PART_SIZE = 32 << 10 };

#define SIGN_OF_LIFE LF_SECOND

static void release(struct lf_relayed *relayed) {
    lf_call_free(relayed->call);
    *relayed = (struct lf_relayed){0};
}

void lf_relay_cancel_all(lf_worker_link *member) {
    for (size_t i = 0; i < LF_MAX_RELAYED; i++) {
        release(&member->calls[i]);
    }
}

/* A call that finds no room gets no reply, and its caller gives up. */
void lf_relay_take(lf_hub *hub, lf_worker_link *member, lf_message_kind kind, lf_bytes message) {
    if (message.size < sizeof(uint64_t)) {
        return;
    }
    uint64_t id = *(const uint64_t *)message.data;
    lf_bytes words = {message.data + sizeof id, message.size - sizeof id};
    for (struct lf_relayed *slot = member->calls; slot < member->calls + LF_MAX_RELAYED; slot++) {
        if (kind == LF_MESSAGE_CANCEL && slot->id == id) {
            release(slot);
        } else if (kind == LF_MESSAGE_CALL && !slot->call) {
            *slot = (struct lf_relayed){lf_call_queue_submit_words(hub->config.calls, words), id, 0,
                                        lf_clock_now()};
            return;
        }
    }
}

/* False if there is nothing to say. */
static bool send_part(lf_wire *wire, struct lf_relayed *relayed) {
    lf_reply_head head = {.call = relayed->id};
    lf_bytes part = {0};
    if (lf_call_wait(relayed->call, 0)) {
        lf_bytes body;
        unsigned status = lf_call_reply(relayed->call, &body);
        size_t left = body.size - relayed->sent;
        part = (lf_bytes){body.data + relayed->sent, left < PART_SIZE ? left : PART_SIZE};
        head.status = part.size == left ? status : 0;
    } else if (lf_clock_now() < relayed->spoken_at + SIGN_OF_LIFE) {
        return false;
    }
    relayed->spoken_at = lf_clock_now();
    if (!lf_wire_send(wire, LF_MESSAGE_REPLY, &head, sizeof head, part)) {
        return false;
    }
    relayed->sent += part.size;
    if (head.status) {
        release(relayed);
    }
    return true;
}

void lf_relay_send(lf_worker_link *member) {
    for (struct lf_relayed *slot = member->calls; slot < member->calls + LF_MAX_RELAYED; slot++) {
        while (slot->call && lf_wire_is_clear(&member->wire) && send_part(&member->wire, slot)) {
        }
    }
}

void lf_relay_watch(const lf_worker_link *member, lf_poll_set *watch) {
    for (size_t i = 0; i < LF_MAX_RELAYED && lf_wire_is_clear(&member->wire); i++) {
        if (member->calls[i].call) {
            lf_poll_set_until(watch, member->calls[i].spoken_at + SIGN_OF_LIFE);
        }
    }
}
