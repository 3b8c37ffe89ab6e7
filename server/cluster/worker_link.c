#include "cluster/worker_link.h"

#include "base/reaped_children.h"
#include "cluster/takeover.h"
#include "cluster/unsampled.h"
#include "model/integration_notes.h"

#include <sys/epoll.h>

enum { LONGEST_MESSAGE = 1 << 30, MESSAGES_A_TURN = 32 };

/* A process that had used more before it was sampled was not new, so that time is not its start. */
#define LONGEST_START LF_SECOND

/* The longest that an exec takes, from the end of one link to the hello of the next. */
#define LONGEST_EXEC (10 * LF_SECOND)

static lf_process_table *processes_of(const lf_hub *hub) {
    return &hub->membership->profiler->processes;
}

static void book_unsampled(lf_hub *hub, const lf_worker_link *link, lf_time cpu, uint64_t lost) {
    if (cpu > 0 || lost) {
        lf_unsampled batch = lf_unsampled_of(link->pid, lf_time_max(cpu, 0));
        batch.end.lost[LF_LOSS_BUFFER_FULL] = lost;
        lf_profiler_take(hub->membership->profiler, lf_unsampled_bytes(&batch));
    }
}

/* Books what the process has used since its last batch, which no later one will report. */
static void book_rest(lf_hub *hub, lf_worker_link *link, lf_time cpu, uint64_t batches_lost) {
    book_unsampled(hub, link, link->sampling && hub->desired.sampling ? cpu - link->cpu : 0,
                   batches_lost);
    link->cpu = lf_time_max(link->cpu, cpu);
}

/* Books what it used before it was sampled, but for what it has reported before an exec. */
static void book_start(lf_hub *hub, const lf_worker_link *link, lf_time cpu) {
    lf_time reported = 0;
    for (uint32_t i = 0; i < processes_of(hub)->rows.count; i++) {
        const lf_process_row *row = lf_process_table_at(processes_of(hub), i);
        if (row->pid == link->pid && row->ended > lf_clock_now() - LONGEST_EXEC) {
            reported = lf_time_max(reported, row->cpu);
        }
    }
    book_unsampled(hub, link, cpu - reported < LONGEST_START ? cpu - reported : 0, 0);
}

void lf_worker_link_close(lf_hub *hub, lf_worker_link *link) {
    if (lf_worker_link_is_admitted(link)) {
        lf_profiler_take(hub->membership->profiler, link->held);
        book_rest(hub, link, lf_process_cpu(link->pid), 0);
        lf_profiler_end_process(hub->membership->profiler, link->pid);
        lf_process_row *row = lf_process_table_find(processes_of(hub), link->pid);
        if (row) {
            row->cpu = lf_time_max(row->cpu, link->cpu);
            lf_process_end(row);
        }
    }
    lf_relay_cancel_all(link);
    /* Closing alone would leave it in the poller, while a new child has a copy. */
    const lf_descriptor *socket = &link->wire.socket;
    if (hub->poller.held && socket->held && !lf_descriptor_is_lost(&hub->poller) &&
        !lf_descriptor_is_lost(socket)) {
        epoll_ctl(hub->poller.number, EPOLL_CTL_DEL, socket->number, NULL);
    }
    lf_wire_close(&link->wire);
    link->is_closed = true;
    link->request = 0;
    link->held = (lf_bytes){0};
}

void lf_worker_link_set_late(lf_hub *hub, lf_worker_link *link, bool is_late) {
    lf_process_row *row =
        link->is_late != is_late ? lf_process_table_find(processes_of(hub), link->pid) : NULL;
    if (row) {
        row->silent = is_late;
        row->silent_since = lf_clock_now();
    }
    link->is_late = is_late;
}

static bool take_batch(lf_hub *hub, lf_worker_link *link, lf_bytes content) {
    const lf_batch_head *head = (const lf_batch_head *)content.data;
    const size_t pid_at = sizeof *head + sizeof(lf_record_header) + offsetof(lf_record_begin, pid);
    if (content.size < pid_at + sizeof link->pid) {
        return false;
    }
    /* The pid that the kernel gave us for the worker also holds across pid namespaces. */
    memcpy(link->wire.in.data + pid_at, &link->pid, sizeof link->pid);
    lf_bytes batch = {content.data + sizeof *head, content.size - sizeof *head};
    link->heard_at = lf_clock_now();
    link->sampling = head->sampling;
    link->cost = head->cost;
    link->cpu = lf_time_max(head->cpu, 0);
    bool is_answer = link->request && head->answers == link->request;
    if (is_answer) {
        link->request = 0;
    }
    if (!link->request) {
        lf_worker_link_set_late(hub, link, false);
    }
    if (is_answer && link->holds_answer) {
        link->held = batch;
    } else {
        lf_profiler_take(hub->membership->profiler, batch);
    }
    return true;
}

/* From a worker that has been admitted. False if the link is to end. */
static bool take_message(lf_hub *hub, lf_worker_link *link, lf_message_kind kind,
                         lf_bytes content) {
    lf_time cpu =
        content.size == sizeof cpu ? lf_time_max(*(const lf_time *)content.data, 0) : link->cpu;
    switch (kind) {
    case LF_MESSAGE_BATCH:
        return take_batch(hub, link, content);
    case LF_MESSAGE_CALL:
    case LF_MESSAGE_CANCEL:
        lf_relay_take(hub, link, kind, content);
        return true;
    case LF_MESSAGE_START_CPU:
        book_start(hub, link, cpu);
        return true;
    case LF_MESSAGE_INTEGRATION_NOTE:
        lf_integration_note_add(content);
        return true;
    case LF_MESSAGE_RETIREMENT:
        link->has_retired = true;
        link->request = 0;
        lf_profiler_end_process(hub->membership->profiler, link->pid);
        return true;
    case LF_MESSAGE_BYE:
        book_rest(hub, link, cpu, 0);
        return true;
    default:
        return link->rights == LF_RIGHTS_FULL && lf_takeover_ingest(hub->membership, kind, content);
    }
}

static bool admit(lf_hub *hub, lf_worker_link *link, lf_bytes content) {
    const lf_membership *membership = hub->membership;
    const lf_hello *hello = (const lf_hello *)content.data;
    link->rights = content.size == sizeof *hello
                       ? lf_rights_of(hello, link->wire.peer, &membership->ticket, &membership->key)
                       : LF_RIGHTS_NONE;
    if (link->rights == LF_RIGHTS_NONE) {
        lf_wire_send(&link->wire, LF_MESSAGE_REFUSAL, NULL, 0, (lf_bytes){0});
        return false;
    }
    uint32_t pid = (uint32_t)link->wire.peer.pid;
    /* It has run exec, or lost its descriptors, and we have not heard the end of its last link. */
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_worker_link *old = lf_hub_link(hub, i);
        if (lf_worker_link_is_admitted(old) && old->pid == pid) {
            lf_worker_link_receive(hub, old);
            lf_worker_link_close(hub, old);
        }
    }
    link->pid = pid;
    link->spool = hello->spool;
    link->failover_version = link->rights == LF_RIGHTS_FULL ? hello->failover : 0;
    link->is_desired_due = true;
    lf_process_row row = {pid, hello->parent, .alive = true, .is_linked = true,
                          .started = lf_time_clamp(hello->started, 1, lf_clock_now())};
    memcpy(row.command, hello->command, sizeof row.command);
    lf_process_table_put(processes_of(hub), &row);
    lf_reaped_take(pid, &(int){0}); /* an earlier child with this pid */
    lf_hub_on_admission(hub, link);
    lf_family_key key = lf_key_for(link->rights, &membership->key);
    lf_wire_send(&link->wire, LF_MESSAGE_KEY, &key, sizeof key, (lf_bytes){0});
    lf_worker_link_send_due(hub, link);
    return true;
}

/* While the store still has the process's heap. */
static void suspect_death(lf_hub *hub, const lf_worker_link *link) {
    const lf_process_row *row = lf_process_table_find(processes_of(hub), link->pid);
    lf_last_state *state = row ? lf_deaths_suspect(&hub->membership->deaths, &link->wire) : NULL;
    if (state) {
        state->oom_kills = hub->own_state.oom_kills;
        state->death.process = *row;
        state->death.process.cpu = lf_time_max(row->cpu, link->cpu);
        lf_death_read_heap(hub->membership->profiler, &state->death);
    }
}

void lf_worker_link_receive(lf_hub *hub, lf_worker_link *link) {
    for (int i = 0; i < MESSAGES_A_TURN && !link->is_closed && !link->held.size; i++) {
        lf_message_kind kind;
        lf_bytes content;
        size_t longest = link->pid ? LONGEST_MESSAGE : LF_LONGEST_HELLO;
        lf_wire_outcome outcome = lf_wire_receive(&link->wire, longest, &kind, &content);
        if (outcome == LF_WIRE_NOTHING) {
            return;
        }
        /* Its later batches build on the lost one. Once closed, it comes again and starts over. */
        if (outcome == LF_WIRE_SKIPPED && link->pid) {
            book_rest(hub, link, lf_process_cpu(link->pid), 1);
        }
        if (outcome == LF_WIRE_ENDED && link->pid && !link->has_retired) {
            suspect_death(hub, link);
        }
        if (outcome != LF_WIRE_MESSAGE ||
            !(link->pid ? take_message(hub, link, kind, content)
                        : kind == LF_MESSAGE_HELLO && admit(hub, link, content))) {
            lf_worker_link_close(hub, link);
        }
    }
}

void lf_worker_link_send_due(lf_hub *hub, lf_worker_link *link) {
    lf_wire *wire = &link->wire;
    /* So that nothing piles up for one that does not read. */
    if (!lf_wire_flush(wire) || !lf_worker_link_is_admitted(link)) {
        return;
    }
    const lf_failover_settings *failover = hub->membership->failover;
    if (link->rights == LF_RIGHTS_FULL && failover->version &&
        link->failover_version != failover->version &&
        lf_wire_send(wire, LF_MESSAGE_FAILOVER, failover, sizeof *failover, (lf_bytes){0})) {
        link->failover_version = failover->version;
    }
    if (link->failover_version && link->owner_state_due &&
        lf_wire_send(wire, LF_MESSAGE_OWNER_STATE, &hub->own_state, link->owner_state_due,
                     (lf_bytes){0})) {
        link->owner_state_due = 0;
    }
    if (link->is_desired_due) {
        link->is_desired_due = !lf_wire_send(wire, LF_MESSAGE_DESIRED_STATE, &hub->desired,
                                             sizeof hub->desired, (lf_bytes){0});
    }
    lf_relay_send(link);
}
