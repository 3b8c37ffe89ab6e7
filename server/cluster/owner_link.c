#include "cluster/owner_link.h"

#include "cluster/unsampled.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST_MESSAGE = 16 << 20, MESSAGES_A_TURN = 64 };

#define TIME_TO_RETIRE (50 * LF_MILLISECOND)

/* A process that has used more was not new: it has run exec, and may have been counted before. */
#define LONGEST_START LF_SECOND

static lf_time own_cpu(void) {
    return lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID) / 1000;
}

void lf_owner_link_init(lf_owner_link *owner_link, lf_profiler *profiler, const lf_ticket *ticket,
                        lf_failover_settings *failover) {
    *owner_link = (lf_owner_link){
        .profiler = profiler,
        .ticket = ticket,
        .failover = failover,
        .wire = lf_wire_of(&profiler->answer_budget),
        .is_new = true,
        .batch_due = LF_NEVER,
    };
}

bool lf_owner_link_connect(lf_owner_link *owner_link) {
    if (!lf_wire_connect(&owner_link->wire, owner_link->ticket)) {
        return false;
    }
    /* Anyone may listen on that name, once the owner has gone. */
    if (!lf_wire_is_trusted(&owner_link->wire, owner_link->ticket)) {
        lf_wire_close(&owner_link->wire);
        errno = EPERM;
        return false;
    }
    const lf_process_row *self = &owner_link->profiler->self;
    lf_hello hello = {LF_RELEASE, .started = self->started, .parent = self->parent,
                      .failover = owner_link->failover->hash};
    memcpy(hello.secret, owner_link->ticket->secret, sizeof hello.secret);
    memcpy(hello.command, self->command, sizeof hello.command);
    lf_wire_send(&owner_link->wire, LF_MESSAGE_HELLO, &hello, sizeof hello, (lf_bytes){0});
    owner_link->afresh = owner_link->links++ > 0;
    owner_link->question.number = 0;
    owner_link->is_successor = false;
    return true;
}

static void send_batch(lf_owner_link *owner_link, lf_batch_head head, lf_bytes batch) {
    /* The batches after a lost one would make no sense. A new link starts over. */
    if (!lf_wire_send(&owner_link->wire, LF_MESSAGE_BATCH, &head, sizeof head, batch)) {
        shutdown(owner_link->wire.socket.number, SHUT_RDWR);
    }
}

static bool can_send(lf_owner_link *owner_link) {
    return owner_link->wire.socket.held && lf_wire_flush(&owner_link->wire) &&
           !owner_link->wire.is_deaf;
}

static lf_time next_batch(const lf_owner_link *owner_link) {
    lf_time interval = lf_tick_interval(owner_link->sampling, owner_link->orders.is_watched);
    return interval == LF_NEVER ? LF_NEVER : lf_clock_now() + interval;
}

static void report(lf_owner_link *owner_link, uint64_t answers, lf_wanted wanted) {
    const lf_sampler_ops *sampler = &owner_link->profiler->config.sampler;
    wanted.afresh = owner_link->afresh;
    owner_link->afresh = false;
    lf_sampler_report own;
    sampler->report(sampler->context, &own);
    lf_batch_head head = {answers, own_cpu(), owner_link->sampling || owner_link->has_retired,
                          (uint32_t)(own.cpu_share * 1e6)};
    send_batch(owner_link, head, sampler->collect(sampler->context, wanted));
    if (owner_link->start_cpu) {
        lf_unsampled start = lf_unsampled_of((uint32_t)getpid(), owner_link->start_cpu);
        head.answers = 0;
        send_batch(owner_link, head, lf_unsampled_bytes(&start));
        owner_link->start_cpu = 0;
    }
    owner_link->batch_due = next_batch(owner_link);
}

void lf_owner_link_obey(lf_owner_link *owner_link, lf_orders orders) {
    const lf_sampler_ops *sampler = &owner_link->profiler->config.sampler;
    const lf_orders *old = &owner_link->orders;
    bool changes = orders.sampling != owner_link->sampling ||
                   (orders.sampling && (orders.hz != old->hz || orders.native != old->native));
    if (changes && !owner_link->is_new && can_send(owner_link)) {
        report(owner_link, 0, LF_WANTED_NOTHING); /* it closes the old state of things */
    }
    if (changes && orders.sampling) {
        lf_time used = owner_link->is_new ? own_cpu() : 0;
        owner_link->sampling = !sampler->start(sampler->context, orders.hz, orders.native);
        owner_link->start_cpu += owner_link->sampling && used < LONGEST_START ? used : 0;
    } else if (changes) {
        sampler->stop(sampler->context);
        owner_link->sampling = false;
    }
    owner_link->orders = orders;
    owner_link->is_new = false;
    owner_link->batch_due =
        changes ? 0 : lf_time_min(owner_link->batch_due, next_batch(owner_link));
}

static void answer(lf_owner_link *owner_link) {
    lf_question question = owner_link->question;
    lf_task_query listing = {question.by_name ? owner_link->name : NULL,
                             question.id,
                             question.group,
                             question.awaited_by,
                             question.offset,
                             question.limit};
    owner_link->question.number = 0;
    report(owner_link, question.number,
           (lf_wanted){.threads = question.threads,
                       .tasks = (lf_task_urgency)question.tasks,
                       .listing = question.listing ? &listing : NULL,
                       .dump = question.dump});
}

static void inherit_processes(lf_owner_link *owner_link, lf_bytes rows) {
    for (size_t i = 0; i < rows.size / sizeof(lf_process_row); i++) {
        lf_process_row row = ((const lf_process_row *)rows.data)[i];
        if (row.alive) {
            lf_process_end(&row); /* until it says hello again */
        }
        lf_process_table_put(&owner_link->profiler->processes, &row);
    }
}

static lf_owner_link_state take(lf_owner_link *owner_link, lf_call_queue *calls,
                                lf_message_kind kind, lf_bytes content) {
    if (kind == LF_MESSAGE_FAILOVER && content.size == sizeof(lf_failover_settings)) {
        *owner_link->failover = *(const lf_failover_settings *)content.data;
    } else if (kind == LF_MESSAGE_ORDERS && content.size == sizeof(lf_orders)) {
        lf_owner_link_obey(owner_link, *(const lf_orders *)content.data);
    } else if (kind == LF_MESSAGE_QUESTION && content.size >= sizeof(lf_question)) {
        owner_link->question = *(const lf_question *)content.data;
        (void)snprintf(owner_link->name, sizeof owner_link->name, "%.*s",
                       (int)(content.size - sizeof(lf_question)),
                       content.data + sizeof(lf_question));
    } else if (kind == LF_MESSAGE_REPLY) {
        lf_owner_link_take_reply(calls, content);
    } else if (kind == LF_MESSAGE_SUCCESSOR) {
        owner_link->is_successor = true;
    } else if (kind == LF_MESSAGE_PROCESSES) {
        inherit_processes(owner_link, content);
    } else if (kind == LF_MESSAGE_HISTORY) {
        lf_store_ingest(owner_link->profiler->store, content);
    } else {
        return kind == LF_MESSAGE_DISMISSAL ? LF_OWNER_LINK_DISMISSED : LF_OWNER_LINK_REFUSED;
    }
    return LF_OWNER_LINK_UP;
}

void lf_owner_link_watch(const lf_owner_link *owner_link, lf_poll_set *watch) {
    const lf_wire *wire = &owner_link->wire;
    lf_poll_set_add(watch, wire->socket.number, lf_wire_is_clear(wire) ? POLLIN : POLLIN | POLLOUT);
    if (lf_wire_is_clear(wire) && !wire->is_deaf && !owner_link->is_successor) {
        lf_poll_set_until(watch, owner_link->question.number ? 0 : owner_link->batch_due);
    }
}

lf_owner_link_state lf_owner_link_turn(lf_owner_link *owner_link, lf_call_queue *calls) {
    lf_owner_link_state state = LF_OWNER_LINK_UP;
    for (int i = 0; i < MESSAGES_A_TURN && state == LF_OWNER_LINK_UP; i++) {
        lf_message_kind kind;
        lf_bytes content;
        lf_wire_news news = lf_wire_receive(&owner_link->wire, LONGEST_MESSAGE, &kind, &content);
        if (news == LF_WIRE_NOTHING) {
            break;
        }
        state =
            news == LF_WIRE_MESSAGE ? take(owner_link, calls, kind, content) : LF_OWNER_LINK_DOWN;
    }
    if (state != LF_OWNER_LINK_UP) {
        lf_wire_close(&owner_link->wire);
    } else if (can_send(owner_link) && !owner_link->is_successor) {
        if (owner_link->question.number) {
            answer(owner_link);
        } else if (lf_clock_now() >= owner_link->batch_due) {
            report(owner_link, 0,
                   lf_tick_wanted(owner_link->sampling, owner_link->orders.is_watched));
        }
    }
    return state;
}

void lf_owner_link_retire(lf_owner_link *owner_link) {
    const lf_sampler_ops *sampler = &owner_link->profiler->config.sampler;
    lf_time deadline = lf_clock_now() + TIME_TO_RETIRE;
    if (owner_link->sampling) {
        sampler->stop(sampler->context);
        owner_link->sampling = false;
        owner_link->has_retired = true;
        if (can_send(owner_link)) {
            report(owner_link, 0, LF_WANTED_NOTHING);
        }
    }
    lf_wire_send(&owner_link->wire, LF_MESSAGE_RETIREMENT, NULL, 0, (lf_bytes){0});
    lf_wire_drain(&owner_link->wire, deadline);
}

void lf_owner_link_say_bye(lf_owner_link *owner_link) {
    lf_time cpu = own_cpu();
    if (can_send(owner_link)) {
        lf_wire_send(&owner_link->wire, LF_MESSAGE_BYE, &cpu, sizeof cpu, (lf_bytes){0});
    }
}
