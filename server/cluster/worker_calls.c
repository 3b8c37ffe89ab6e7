#include "cluster/worker_link.h"
#include "formats/json/status.h"

#include <stdio.h>

enum { PART_SIZE = 32 << 10 };

#define KEEP_ALIVE_EVERY LF_SECOND

static void release(struct lf_relayed *relayed) {
    lf_call_free(relayed->call);
    *relayed = (struct lf_relayed){0};
}

void lf_relay_cancel_all(lf_worker_link *link) {
    for (size_t i = 0; i < LF_MAX_RELAYED; i++) {
        release(&link->calls[i]);
    }
}

#define WORDS(text) ((lf_bytes){text, sizeof(text)})

static bool begins_with(lf_bytes words, lf_bytes start) {
    return words.size >= start.size && !memcmp(words.data, start.data, start.size);
}

/* Whether a parameter begins so: with its name, and perhaps its value. The parameters follow the
 * method and the path. */
static bool has_parameter(lf_bytes words, lf_bytes start) {
    for (unsigned index = 0; words.size; index++) {
        if (index % 2 == 0 && begins_with(words, start)) {
            return true;
        }
        const char *end = memchr(words.data, '\0', words.size);
        size_t taken = end ? (size_t)(end + 1 - words.data) : words.size;
        words = (lf_bytes){words.data + taken, words.size - taken};
    }
    return false;
}

/* What a worker with limited rights is to have answered for its call; empty if it is refused. */
static lf_bytes limit_call(const lf_hub *hub, const lf_worker_link *link, lf_bytes words) {
    const lf_bytes status = WORDS("GET\0/api/v1/status");
    const lf_bytes start = WORDS("POST\0/api/v1/start");
    /* An application may call start() as it is imported, and that then changes nothing. */
    if (begins_with(words, status) ||
        (begins_with(words, start) && words.size == start.size && hub->desired.sampling)) {
        return status;
    }
    char own_pid[32];
    int size = snprintf(own_pid, sizeof own_pid, "pid%c%u", '\0', link->pid) + 1;
    bool would_start = !hub->desired.sampling && has_parameter(words, WORDS("seconds"));
    bool is_allowed = begins_with(words, WORDS("GET\0/api/v1/profile")) && !would_start &&
                      has_parameter(words, (lf_bytes){own_pid, (size_t)size});
    return is_allowed ? words : (lf_bytes){0};
}

static void refuse(lf_wire *wire, uint64_t id) {
    lf_buffer body = {.budget = wire->out.budget};
    lf_encode_error(&body, "forbidden",
                    "this worker was started as another user than the process that has the "
                    "profile, so it may only call status() and export(pid=os.getpid()), and "
                    "may not start sampling");
    lf_reply_head head = {.call = id, .status = 403};
    if (!body.failed && lf_wire_is_clear(wire)) {
        lf_wire_send(wire, LF_MESSAGE_REPLY, &head, sizeof head, (lf_bytes){body.data, body.size});
    }
    lf_buffer_release(&body);
}

/* A worker that sends more than LF_MAX_RELAYED gets no reply to the surplus. */
void lf_relay_take(lf_hub *hub, lf_worker_link *link, lf_message_kind kind, lf_bytes message) {
    if (message.size < sizeof(uint64_t)) {
        return;
    }
    uint64_t id = *(const uint64_t *)message.data;
    lf_bytes words = {message.data + sizeof id, message.size - sizeof id};
    if (kind == LF_MESSAGE_CALL && link->rights != LF_RIGHTS_FULL &&
        !(words = limit_call(hub, link, words)).size) {
        refuse(&link->wire, id);
        return;
    }
    for (struct lf_relayed *slot = link->calls; slot < link->calls + LF_MAX_RELAYED; slot++) {
        if (kind == LF_MESSAGE_CANCEL && slot->id == id) {
            release(slot);
        } else if (kind == LF_MESSAGE_CALL && !slot->call) {
            *slot = (struct lf_relayed){lf_call_queue_submit_words(hub->membership->calls, words),
                                        id, 0, lf_clock_now()};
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
    } else if (lf_clock_now() < relayed->sent_at + KEEP_ALIVE_EVERY) {
        return false;
    }
    relayed->sent_at = lf_clock_now();
    if (!lf_wire_send(wire, LF_MESSAGE_REPLY, &head, sizeof head, part)) {
        return false;
    }
    relayed->sent += part.size;
    if (head.status) {
        release(relayed);
    }
    return true;
}

void lf_relay_send(lf_worker_link *link) {
    for (struct lf_relayed *slot = link->calls; slot < link->calls + LF_MAX_RELAYED; slot++) {
        while (slot->call && lf_wire_is_clear(&link->wire) && send_part(&link->wire, slot)) {
        }
    }
}

void lf_relay_watch(const lf_worker_link *link, lf_poll_set *poll_set) {
    for (size_t i = 0; i < LF_MAX_RELAYED && lf_wire_is_clear(&link->wire); i++) {
        if (link->calls[i].call) {
            lf_poll_set_until(poll_set, link->calls[i].sent_at + KEEP_ALIVE_EVERY);
        }
    }
}
