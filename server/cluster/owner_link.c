#include "cluster/owner_link.h"

#include "base/thread.h"
#include "cluster/admission.h"
#include "model/integration_notes.h"

#include <errno.h>
#include <stdio.h>

enum { LONGEST_MESSAGE = 1 << 30, MESSAGES_A_TURN = 64 };

static lf_time own_cpu(void) {
    return lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID) / 1000;
}

static const lf_sampler_ops *sampler_of(const lf_owner_link *link) {
    return &link->membership->profiler->config.sampler;
}

void lf_owner_link_init(lf_owner_link *link, lf_membership *membership) {
    *link = (lf_owner_link){
        .membership = membership,
        .wire = lf_wire_of(&membership->profiler->answer_budget),
        .batch_due = LF_NEVER,
    };
}

/* False unless the peer is to be trusted: anyone may listen on the name once the owner has gone. */
static bool say_hello(lf_owner_link *link) {
    const lf_membership *membership = link->membership;
    if (!lf_is_trusted_user(link->wire.peer.uid, &membership->ticket)) {
        return false;
    }
    const lf_process_row *self = &membership->profiler->self;
    lf_hello hello = {LF_RELEASE,
                      .started = self->started,
                      .parent = self->parent,
                      .spool = membership->spool.id,
                      .failover = membership->failover->version,
                      .key = membership->key};
    memcpy(hello.secret, membership->ticket.secret, sizeof hello.secret);
    memcpy(hello.command, self->command, sizeof hello.command);
    link->has_said_hello =
        lf_wire_send(&link->wire, LF_MESSAGE_HELLO, &hello, sizeof hello, (lf_bytes){0});
    return link->has_said_hello;
}

bool lf_owner_link_connect(lf_owner_link *link) {
    if (!lf_wire_connect(&link->wire, &link->membership->ticket)) {
        return false;
    }
    link->has_said_hello = link->is_owner_leaving = link->is_successor = false;
    link->request.number = 0;
    link->notes_sent = 0;
    link->owner_state.death.process.pid = 0;
    lf_deaths_forget(&link->membership->deaths);
    if (link->wire.knows_peer && !say_hello(link)) {
        lf_wire_close(&link->wire);
        errno = EPERM;
        return false;
    }
    link->membership->profiler->afresh |= link->connections++ > 0;
    return true;
}

static bool is_ready(const lf_owner_link *link) {
    const lf_wire *wire = &link->wire;
    return wire->socket.held && link->has_said_hello && lf_wire_is_clear(wire) && !wire->is_broken;
}

static bool can_send(lf_owner_link *link) {
    return lf_wire_flush(&link->wire) && is_ready(link);
}

static lf_time next_batch(const lf_owner_link *link, bool is_quiet) {
    return lf_next_batch_at(lf_clock_now(), link->sampling, link->desired.is_watched, is_quiet);
}

static void send_batch(lf_owner_link *link, uint64_t answers, lf_wanted wanted) {
    const lf_sampler_ops *sampler = sampler_of(link);
    if (link->start_cpu) {
        lf_wire_send(&link->wire, LF_MESSAGE_START_CPU, &link->start_cpu, sizeof link->start_cpu,
                     (lf_bytes){0});
        link->start_cpu = 0;
    }
    for (const char *note; (note = lf_integration_note(link->notes_sent)); link->notes_sent++) {
        lf_wire_send(&link->wire, LF_MESSAGE_INTEGRATION_NOTE, NULL, 0, lf_bytes_of(note));
    }
    lf_sampler_report report;
    sampler->report(sampler->context, &report);
    lf_batch_head head = {answers, own_cpu(), link->sampling || link->has_retired,
                          (uint32_t)(report.cpu_share * 1e6)};
    lf_bytes batch = lf_profiler_own_batch(link->membership->profiler, wanted);
    /* The batches after a lost one would make no sense. A new connection starts over. */
    if (!lf_wire_send(&link->wire, LF_MESSAGE_BATCH, &head, sizeof head, batch)) {
        shutdown(link->wire.socket.number, SHUT_RDWR);
    }
    link->batch_due = next_batch(link, sampler->is_quiet && sampler->is_quiet(sampler->context));
}

void lf_owner_link_apply(lf_owner_link *link, lf_desired_state desired) {
    const lf_sampler_ops *sampler = sampler_of(link);
    lf_sampling sampling = lf_desired_sampling(&desired);
    bool changes =
        desired.sampling != link->sampling ||
        (desired.sampling && !lf_sampling_equals(sampling, lf_desired_sampling(&link->desired)));
    if (changes && link->has_desired && can_send(link)) {
        send_batch(link, 0, LF_WANTED_NOTHING); /* so that no batch mixes two rates */
    }
    if (changes && desired.sampling) {
        lf_time used = link->has_desired ? 0 : own_cpu();
        link->sampling = !sampler->start(sampler->context, sampling);
        link->start_cpu += link->sampling ? used : 0;
    } else if (changes) {
        sampler->stop(sampler->context);
        link->sampling = false;
    }
    link->desired = desired;
    link->has_desired = true;
    link->batch_due = changes ? 0 : lf_time_min(link->batch_due, next_batch(link, false));
}

static void answer_request(lf_owner_link *link) {
    lf_batch_request request = link->request;
    lf_task_query listing = {.name = request.by_name ? link->name : NULL,
                             .id = request.id,
                             .group = request.group,
                             .awaited_by = request.awaited_by,
                             .offset = request.offset,
                             .limit = request.limit};
    link->request.number = 0;
    send_batch(link, request.number,
               (lf_wanted){.threads = request.threads,
                           .tasks = (lf_task_urgency)request.tasks,
                           .listing = request.listing ? &listing : NULL,
                           .dump = request.dump,
                           .memory = request.memory});
}

/* False if the message is no part of a handoff. */
static bool take_handoff(lf_owner_link *link, lf_message_kind kind, lf_bytes content) {
    lf_spool *spool = &link->membership->spool;
    switch (kind) {
    case LF_MESSAGE_LEAVING:
        link->is_owner_leaving = true;
        return true;
    case LF_MESSAGE_SUCCESSOR:
        link->is_successor = true;
        return true;
    case LF_MESSAGE_HANDOFF_BEGIN:
        link->is_successor = true;
        spool->header->is_incomplete = true;
        link->has_lost_history = false;
        return true;
    case LF_MESSAGE_PROCESSES:
    case LF_MESSAGE_HISTORY:
        link->has_lost_history |= !lf_spool_push(spool, kind, content);
        return true;
    case LF_MESSAGE_HANDOFF_END:
        spool->header->is_incomplete = link->has_lost_history;
        return true;
    default:
        return false;
    }
}

static lf_owner_link_state take_message(lf_owner_link *link, lf_message_kind kind,
                                        lf_bytes content) {
    lf_membership *membership = link->membership;
    if (!link->has_said_hello) {
        return kind == LF_MESSAGE_GREETING && say_hello(link) ? LF_OWNER_LINK_UP
                                                              : LF_OWNER_LINK_DOWN;
    }
    if (kind == LF_MESSAGE_KEY && content.size == sizeof(lf_family_key)) {
        membership->key = *(const lf_family_key *)content.data;
    } else if (kind == LF_MESSAGE_FAILOVER && content.size == sizeof(lf_failover_settings)) {
        *membership->failover = *(const lf_failover_settings *)content.data;
    } else if (kind == LF_MESSAGE_DESIRED_STATE && content.size == sizeof(lf_desired_state)) {
        lf_owner_link_apply(link, *(const lf_desired_state *)content.data);
    } else if (kind == LF_MESSAGE_BATCH_REQUEST && content.size >= sizeof link->request) {
        link->request = *(const lf_batch_request *)content.data;
        (void)snprintf(link->name, sizeof link->name, "%.*s",
                       (int)(content.size - sizeof link->request),
                       content.data + sizeof link->request);
    } else if (kind == LF_MESSAGE_OWNER_STATE && content.size &&
               content.size <= sizeof link->owner_state) {
        memcpy(&link->owner_state, content.data, content.size);
    } else if (kind == LF_MESSAGE_DETACHMENT) {
        membership->spool.header->is_detached = true;
        return LF_OWNER_LINK_DISMISSED;
    } else if (kind == LF_MESSAGE_REPLY) {
        lf_forward_take_reply(membership->calls, content);
    } else if (kind != LF_MESSAGE_GREETING && !take_handoff(link, kind, content)) {
        return kind == LF_MESSAGE_DISMISSAL ? LF_OWNER_LINK_DISMISSED : LF_OWNER_LINK_REFUSED;
    }
    return LF_OWNER_LINK_UP;
}

/* History that an earlier owner left with us, when another process has become the next. */
static void send_spooled(lf_owner_link *link) {
    lf_buffer content = {.budget = link->wire.out.budget};
    lf_message_kind kind;
    while (is_ready(link) && lf_spool_pop(&link->membership->spool, &kind, &content)) {
        if (!lf_wire_send(&link->wire, kind, NULL, 0, (lf_bytes){content.data, content.size})) {
            lf_wire_send(&link->wire, LF_MESSAGE_HISTORY_LOST, NULL, 0, (lf_bytes){0});
        }
    }
    lf_buffer_release(&content);
}

/* Every worker checks on an owner that has gone, and the one that takes over reports a death. */
static void suspect_death(lf_owner_link *link) {
    bool is_sudden = link->owner_state.death.process.pid && !link->is_owner_leaving;
    lf_last_state *state =
        is_sudden ? lf_deaths_suspect(&link->membership->deaths, &link->wire) : NULL;
    if (state) {
        *state = link->owner_state;
    }
}

void lf_owner_link_watch(const lf_owner_link *link, lf_poll_set *poll_set) {
    const lf_wire *wire = &link->wire;
    lf_poll_set_add(poll_set, wire->socket.number,
                    lf_wire_is_clear(wire) ? POLLIN : POLLIN | POLLOUT);
    if (is_ready(link) && (link->request.number || !link->is_owner_leaving)) {
        lf_poll_set_until(poll_set, link->request.number ? 0 : link->batch_due);
    }
}

lf_owner_link_state lf_owner_link_turn(lf_owner_link *link) {
    lf_owner_link_state state = LF_OWNER_LINK_UP;
    lf_wire_outcome outcome = LF_WIRE_MESSAGE;
    for (int i = 0; i < MESSAGES_A_TURN && state == LF_OWNER_LINK_UP; i++) {
        lf_message_kind kind;
        lf_bytes content;
        outcome = lf_wire_receive(&link->wire, LONGEST_MESSAGE, &kind, &content);
        if (outcome == LF_WIRE_NOTHING) {
            break;
        }
        state = outcome == LF_WIRE_MESSAGE ? take_message(link, kind, content) : LF_OWNER_LINK_DOWN;
    }
    if (outcome == LF_WIRE_ENDED) {
        suspect_death(link);
    }
    if (state != LF_OWNER_LINK_UP) {
        lf_wire_close(&link->wire);
        return state;
    }
    if (can_send(link) && link->request.number) {
        answer_request(link);
    }
    if (outcome == LF_WIRE_NOTHING && !link->is_owner_leaving) {
        send_spooled(link);
        if (is_ready(link) && lf_clock_now() >= link->batch_due) {
            send_batch(link, 0, lf_wanted_unasked(link->sampling, link->desired.is_watched));
        }
    }
    return state;
}

void lf_owner_link_retire(lf_owner_link *link, lf_time deadline) {
    const lf_sampler_ops *sampler = sampler_of(link);
    bool was_sampling = link->sampling;
    if (was_sampling) {
        sampler->stop(sampler->context);
        link->sampling = false;
        link->has_retired = true;
    }
    if (lf_wire_drain(&link->wire, deadline) && is_ready(link)) {
        if (was_sampling) {
            send_batch(link, 0, LF_WANTED_NOTHING);
        }
        lf_wire_send(&link->wire, LF_MESSAGE_RETIREMENT, NULL, 0, (lf_bytes){0});
        lf_wire_drain(&link->wire, deadline);
    }
}

void lf_owner_link_say_bye(lf_owner_link *link) {
    lf_time cpu = own_cpu();
    if (can_send(link)) {
        lf_wire_send(&link->wire, LF_MESSAGE_BYE, &cpu, sizeof cpu, (lf_bytes){0});
    }
}
