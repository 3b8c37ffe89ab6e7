#include "link/uplink.h"

#include "link/unsampled.h"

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

void lf_uplink_init(lf_uplink *uplink, lf_profiler *profiler, const lf_ticket *ticket,
                    lf_charter *charter) {
    *uplink = (lf_uplink){
        .profiler = profiler,
        .ticket = ticket,
        .charter = charter,
        .wire = lf_wire_of(&profiler->answer_budget),
        .is_new = true,
        .batch_due = LF_NEVER,
    };
}

bool lf_uplink_connect(lf_uplink *uplink) {
    if (!lf_wire_connect(&uplink->wire, uplink->ticket)) {
        return false;
    }
    /* Anyone may listen on that name, once the owner has gone. */
    if (!lf_wire_is_trusted(&uplink->wire, uplink->ticket)) {
        lf_wire_close(&uplink->wire);
        errno = EPERM;
        return false;
    }
    const lf_process_row *self = &uplink->profiler->self;
    lf_hello hello = {LF_RELEASE, .started = self->started, .parent = self->parent,
                      .charter = uplink->charter->hash};
    memcpy(hello.secret, uplink->ticket->secret, sizeof hello.secret);
    memcpy(hello.command, self->command, sizeof hello.command);
    lf_wire_send(&uplink->wire, LF_MESSAGE_HELLO, &hello, sizeof hello, (lf_bytes){0});
    uplink->afresh = uplink->links++ > 0;
    uplink->question.number = 0;
    uplink->is_heir = false;
    return true;
}

static void send_batch(lf_uplink *uplink, lf_batch_head head, lf_bytes batch) {
    /* The batches after a lost one would make no sense. A new link starts over. */
    if (!lf_wire_send(&uplink->wire, LF_MESSAGE_BATCH, &head, sizeof head, batch)) {
        shutdown(uplink->wire.socket.number, SHUT_RDWR);
    }
}

static bool can_send(lf_uplink *uplink) {
    return uplink->wire.socket.held && lf_wire_flush(&uplink->wire) && !uplink->wire.is_deaf;
}

static lf_time next_batch(const lf_uplink *uplink) {
    lf_time interval = lf_tick_interval(uplink->sampling, uplink->orders.is_watched);
    return interval == LF_NEVER ? LF_NEVER : lf_clock_now() + interval;
}

static void report(lf_uplink *uplink, uint64_t answers, lf_wanted wanted) {
    const lf_sampler_ops *sampler = &uplink->profiler->config.sampler;
    wanted.afresh = uplink->afresh;
    uplink->afresh = false;
    lf_sampler_report own;
    sampler->report(sampler->context, &own);
    lf_batch_head head = {answers, own_cpu(), uplink->sampling || uplink->has_retired,
                          (uint32_t)(own.cpu_share * 1e6)};
    send_batch(uplink, head, sampler->collect(sampler->context, wanted));
    if (uplink->start_cpu) {
        lf_unsampled start = lf_unsampled_of((uint32_t)getpid(), uplink->start_cpu);
        head.answers = 0;
        send_batch(uplink, head, lf_unsampled_bytes(&start));
        uplink->start_cpu = 0;
    }
    uplink->batch_due = next_batch(uplink);
}

void lf_uplink_obey(lf_uplink *uplink, lf_orders orders) {
    const lf_sampler_ops *sampler = &uplink->profiler->config.sampler;
    const lf_orders *old = &uplink->orders;
    bool changes = orders.sampling != uplink->sampling ||
                   (orders.sampling && (orders.hz != old->hz || orders.native != old->native));
    if (changes && !uplink->is_new && can_send(uplink)) {
        report(uplink, 0, LF_WANTED_NOTHING); /* it closes the old state of things */
    }
    if (changes && orders.sampling) {
        lf_time used = uplink->is_new ? own_cpu() : 0;
        uplink->sampling = !sampler->start(sampler->context, orders.hz, orders.native);
        uplink->start_cpu += uplink->sampling && used < LONGEST_START ? used : 0;
    } else if (changes) {
        sampler->stop(sampler->context);
        uplink->sampling = false;
    }
    uplink->orders = orders;
    uplink->is_new = false;
    uplink->batch_due = changes ? 0 : lf_time_min(uplink->batch_due, next_batch(uplink));
}

static void answer(lf_uplink *uplink) {
    lf_question question = uplink->question;
    lf_task_query listing = {question.by_name ? uplink->name : NULL,
                             question.id,
                             question.group,
                             question.awaited_by,
                             question.offset,
                             question.limit};
    uplink->question.number = 0;
    report(uplink, question.number,
           (lf_wanted){.threads = question.threads,
                       .tasks = (lf_task_urgency)question.tasks,
                       .listing = question.listing ? &listing : NULL,
                       .dump = question.dump});
}

static void inherit_processes(lf_uplink *uplink, lf_bytes rows) {
    for (size_t i = 0; i < rows.size / sizeof(lf_process_row); i++) {
        lf_process_row row = ((const lf_process_row *)rows.data)[i];
        if (row.alive) {
            lf_process_end(&row); /* until it says hello again */
        }
        lf_kin_put(&uplink->profiler->processes, &row);
    }
}

static lf_uplink_state take(lf_uplink *uplink, lf_calls *calls, lf_message_kind kind,
                            lf_bytes content) {
    if (kind == LF_MESSAGE_CHARTER && content.size == sizeof(lf_charter)) {
        *uplink->charter = *(const lf_charter *)content.data;
    } else if (kind == LF_MESSAGE_ORDERS && content.size == sizeof(lf_orders)) {
        lf_uplink_obey(uplink, *(const lf_orders *)content.data);
    } else if (kind == LF_MESSAGE_QUESTION && content.size >= sizeof(lf_question)) {
        uplink->question = *(const lf_question *)content.data;
        (void)snprintf(uplink->name, sizeof uplink->name, "%.*s",
                       (int)(content.size - sizeof(lf_question)),
                       content.data + sizeof(lf_question));
    } else if (kind == LF_MESSAGE_REPLY) {
        lf_uplink_take_reply(calls, content);
    } else if (kind == LF_MESSAGE_HEIR) {
        uplink->is_heir = true;
    } else if (kind == LF_MESSAGE_PROCESSES) {
        inherit_processes(uplink, content);
    } else if (kind == LF_MESSAGE_HISTORY) {
        lf_store_ingest(uplink->profiler->store, content);
    } else {
        return kind == LF_MESSAGE_DISMISSAL ? LF_UPLINK_DISMISSED : LF_UPLINK_REFUSED;
    }
    return LF_UPLINK_UP;
}

void lf_uplink_watch(const lf_uplink *uplink, lf_watch *watch) {
    const lf_wire *wire = &uplink->wire;
    lf_watch_add(watch, wire->socket.number, lf_wire_is_clear(wire) ? POLLIN : POLLIN | POLLOUT);
    if (lf_wire_is_clear(wire) && !wire->is_deaf && !uplink->is_heir) {
        lf_watch_until(watch, uplink->question.number ? 0 : uplink->batch_due);
    }
}

lf_uplink_state lf_uplink_turn(lf_uplink *uplink, lf_calls *calls) {
    lf_uplink_state state = LF_UPLINK_UP;
    for (int i = 0; i < MESSAGES_A_TURN && state == LF_UPLINK_UP; i++) {
        lf_message_kind kind;
        lf_bytes content;
        lf_wire_news news = lf_wire_receive(&uplink->wire, LONGEST_MESSAGE, &kind, &content);
        if (news == LF_WIRE_NOTHING) {
            break;
        }
        state = news == LF_WIRE_MESSAGE ? take(uplink, calls, kind, content) : LF_UPLINK_DOWN;
    }
    if (state != LF_UPLINK_UP) {
        lf_wire_close(&uplink->wire);
    } else if (can_send(uplink) && !uplink->is_heir) {
        if (uplink->question.number) {
            answer(uplink);
        } else if (lf_clock_now() >= uplink->batch_due) {
            report(uplink, 0, lf_tick_wanted(uplink->sampling, uplink->orders.is_watched));
        }
    }
    return state;
}

void lf_uplink_retire(lf_uplink *uplink) {
    const lf_sampler_ops *sampler = &uplink->profiler->config.sampler;
    lf_time deadline = lf_clock_now() + TIME_TO_RETIRE;
    if (uplink->sampling) {
        sampler->stop(sampler->context);
        uplink->sampling = false;
        uplink->has_retired = true;
        if (can_send(uplink)) {
            report(uplink, 0, LF_WANTED_NOTHING);
        }
    }
    lf_wire_send(&uplink->wire, LF_MESSAGE_RETIREMENT, NULL, 0, (lf_bytes){0});
    lf_wire_drain(&uplink->wire, deadline);
}

void lf_uplink_say_bye(lf_uplink *uplink) {
    lf_time cpu = own_cpu();
    if (can_send(uplink)) {
        lf_wire_send(&uplink->wire, LF_MESSAGE_BYE, &cpu, sizeof cpu, (lf_bytes){0});
    }
}
