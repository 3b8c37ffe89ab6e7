#include "cluster/worker_link.h"

#include "cluster/unsampled.h"

#include <gnutls/gnutls.h>
#include <sys/epoll.h>

enum { LONGEST_MESSAGE = 1 << 30, MESSAGES_A_TURN = 32 };

static lf_process_row *row_of(const lf_hub *hub, const lf_worker_link *member) {
    return lf_process_table_find(hub->config.processes, member->pid);
}

static void close_wire(lf_hub *hub, lf_worker_link *member) {
    const lf_descriptor *socket = &member->wire.socket;
    /* Closing alone would not do, while a new child has a copy. */
    if (hub->poller.held && socket->held && !lf_hub_is_lost(hub) &&
        !lf_descriptor_is_lost(socket)) {
        epoll_ctl(hub->poller.number, EPOLL_CTL_DEL, socket->number, NULL);
    }
    lf_wire_close(&member->wire);
}

/* Books what the process has used since its last batch, which no later one will tell of. */
static void book_the_rest(lf_hub *hub, lf_worker_link *member, lf_time cpu, uint64_t batches_lost) {
    lf_time rest = member->sampling && hub->orders.sampling ? cpu - member->cpu : 0;
    if (rest > 0 || batches_lost) {
        lf_unsampled batch = lf_unsampled_of(member->pid, lf_time_max(rest, 0));
        batch.end.lost[LF_LOSS_BUFFER_FULL] = batches_lost;
        hub->config.take(hub->config.context, lf_unsampled_bytes(&batch));
    }
    member->cpu = lf_time_max(member->cpu, cpu);
}

void lf_worker_link_drop(lf_hub *hub, lf_worker_link *member) {
    if (lf_worker_link_is_linked(member)) {
        book_the_rest(hub, member, lf_process_cpu(member->pid), 0);
        hub->config.end(hub->config.context, member->pid);
        lf_process_row *row = row_of(hub, member);
        if (row) {
            row->cpu = lf_time_max(row->cpu, member->cpu);
            lf_process_end(row);
        }
    }
    lf_relay_cancel_all(member);
    close_wire(hub, member);
    member->is_gone = true;
    member->question = 0;
    member->answer = (lf_bytes){0};
}

static bool admit(lf_hub *hub, lf_worker_link *member, lf_bytes content) {
    const lf_hello *hello = (const lf_hello *)content.data;
    pid_t pid = lf_wire_peer(&member->wire).pid;
    if (content.size != sizeof *hello || pid <= 0 ||
        gnutls_memcmp(hello->secret, hub->config.ticket->secret, LF_WORD_SIZE) != 0 ||
        strncmp(hello->release, LF_RELEASE, LF_WORD_SIZE) != 0) {
        lf_wire_send(&member->wire, LF_MESSAGE_REFUSAL, NULL, 0, (lf_bytes){0});
        return false;
    }
    /* It has run exec, or lost its descriptors, and we have not heard the end of its last link. */
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_worker_link *old = lf_hub_member(hub, i);
        if (lf_worker_link_is_linked(old) && old->pid == (uint32_t)pid) {
            lf_worker_link_listen(hub, old);
            lf_worker_link_drop(hub, old);
        }
    }
    member->pid = (uint32_t)pid;
    member->failover = hello->failover;
    member->has_failover = hello->failover;
    member->orders_due = true;
    lf_process_row row = {member->pid, hello->parent, .alive = true, .is_linked = true,
                          .started = lf_time_clamp(hello->started, 1, lf_clock_now())};
    memcpy(row.command, hello->command, sizeof row.command);
    lf_process_table_put(hub->config.processes, &row);
    lf_worker_link_tell(hub, member);
    return true;
}

static bool take_batch(lf_hub *hub, lf_worker_link *member, lf_bytes content) {
    const lf_batch_head *head = (const lf_batch_head *)content.data;
    const size_t pid_at = sizeof *head + sizeof(lf_record_header) + offsetof(lf_record_begin, pid);
    if (content.size < pid_at + sizeof member->pid) {
        return false;
    }
    /* The kernel's word for who it is, which also holds across pid namespaces. */
    memcpy(member->wire.in.data + pid_at, &member->pid, sizeof member->pid);
    lf_bytes batch = {content.data + sizeof *head, content.size - sizeof *head};
    member->sampling = head->sampling;
    member->cost = head->cost;
    member->cpu = lf_time_max(head->cpu, 0);
    if (member->question && head->answers == member->question) {
        member->question = 0;
        lf_process_row *row = member->is_late ? row_of(hub, member) : NULL;
        if (row) {
            row->silent = false;
        }
        member->is_late = false;
        if (member->holds) {
            member->answer = batch;
            return true;
        }
    }
    hub->config.take(hub->config.context, batch);
    return true;
}

/* False if the link is to end. */
static bool take(lf_hub *hub, lf_worker_link *member, lf_message_kind kind, lf_bytes content) {
    if (!member->pid) {
        return kind == LF_MESSAGE_HELLO && admit(hub, member, content);
    }
    switch (kind) {
    case LF_MESSAGE_BATCH:
        return take_batch(hub, member, content);
    case LF_MESSAGE_CALL:
    case LF_MESSAGE_CANCEL:
        lf_relay_take(hub, member, kind, content);
        return true;
    case LF_MESSAGE_RETIREMENT:
        member->has_retired = true;
        member->question = 0;
        hub->config.end(hub->config.context, member->pid);
        return true;
    case LF_MESSAGE_BYE:
        if (content.size == sizeof(lf_time)) {
            book_the_rest(hub, member, lf_time_max(*(const lf_time *)content.data, 0), 0);
        }
        return true;
    default:
        return false;
    }
}

void lf_worker_link_listen(lf_hub *hub, lf_worker_link *member) {
    for (int i = 0; i < MESSAGES_A_TURN && !member->is_gone && !member->answer.size; i++) {
        lf_message_kind kind;
        lf_bytes content;
        size_t longest = member->pid ? LONGEST_MESSAGE : LF_LONGEST_HELLO;
        lf_wire_news news = lf_wire_receive(&member->wire, longest, &kind, &content);
        if (news == LF_WIRE_NOTHING) {
            return;
        }
        /* Its later batches build on the lost one. Once dropped, it comes again and starts over. */
        if (news == LF_WIRE_SKIPPED && member->pid) {
            book_the_rest(hub, member, lf_process_cpu(member->pid), 1);
        }
        if (news != LF_WIRE_MESSAGE || !take(hub, member, kind, content)) {
            lf_worker_link_drop(hub, member);
        }
    }
}

void lf_worker_link_tell(lf_hub *hub, lf_worker_link *member) {
    lf_wire *wire = &member->wire;
    /* So that nothing piles up for one that does not read. */
    if (!lf_worker_link_is_linked(member) || !lf_wire_flush(wire)) {
        return;
    }
    /* It has the token and the TLS key. A worker that was forked has them already. */
    if (hub->failover && member->failover != hub->failover->hash) {
        member->failover = hub->failover->hash;
        if (lf_wire_is_trusted(wire, hub->config.ticket) &&
            lf_wire_send(wire, LF_MESSAGE_FAILOVER, hub->failover, sizeof *hub->failover,
                         (lf_bytes){0})) {
            member->has_failover = true;
        }
    }
    if (member->orders_due) {
        member->orders_due =
            !lf_wire_send(wire, LF_MESSAGE_ORDERS, &hub->orders, sizeof hub->orders, (lf_bytes){0});
    }
    lf_relay_send(member);
}
