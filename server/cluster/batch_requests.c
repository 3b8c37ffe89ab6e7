#include "cluster/worker_link.h"

/* A worker answers within milliseconds, unless it is stopped, starved or has many tasks. */
#define PATIENCE (750 * LF_MILLISECOND)

/* The host waits for us meanwhile, to fork. */
#define PATIENCE_WHILE_PAUSING (50 * LF_MILLISECOND)

uint32_t lf_hub_count(lf_hub *hub) {
    lf_hub_listen(hub);
    return hub->members.count;
}

uint32_t lf_hub_pid(const lf_hub *hub, uint32_t worker) {
    const lf_worker_link *member = lf_hub_member(hub, worker);
    return lf_worker_link_is_linked(member) && !member->is_late && !member->has_retired
               ? member->pid
               : 0;
}

void lf_hub_ask(lf_hub *hub, uint32_t worker, lf_wanted wanted) {
    lf_worker_link *member = lf_hub_member(hub, worker);
    if (!lf_hub_pid(hub, worker)) {
        return;
    }
    lf_task_query listing = wanted.listing ? *wanted.listing : (lf_task_query){0};
    lf_question question = {
        .number = ++hub->questions,
        .id = listing.id,
        .group = listing.group,
        .awaited_by = listing.awaited_by,
        .offset = listing.offset,
        .limit = listing.limit,
        .tasks = wanted.tasks,
        .threads = wanted.threads,
        .dump = wanted.dump,
        .listing = wanted.listing != NULL,
        .by_name = listing.name != NULL,
    };
    lf_bytes name = {listing.name, listing.name ? strlen(listing.name) + 1 : 0};
    lf_worker_link_tell(hub, member);
    if (lf_wire_send(&member->wire, LF_MESSAGE_QUESTION, &question, sizeof question, name)) {
        member->question = question.number;
        member->holds = wanted.listing || wanted.dump;
    }
}

static lf_time deadline_from(const lf_hub *hub, lf_time began) {
    return began + (*hub->config.pausing ? PATIENCE_WHILE_PAUSING : PATIENCE);
}

static void await(lf_hub *hub, lf_worker_link *member, lf_time began) {
    for (;;) {
        lf_wire_flush(&member->wire);
        lf_worker_link_listen(hub, member);
        lf_time now = lf_clock_now();
        if (!member->question || now >= deadline_from(hub, began)) {
            return;
        }
        lf_wire_wait(&member->wire, true,
                     lf_time_min(deadline_from(hub, began), now + PATIENCE_WHILE_PAUSING));
    }
}

void lf_hub_collect(lf_hub *hub) {
    lf_time began = lf_clock_now();
    for (uint32_t i = 0; i < hub->members.count; i++) {
        lf_worker_link *member = lf_hub_member(hub, i);
        if (!member->question || member->is_late) {
            continue;
        }
        await(hub, member, began);
        member->holds = false;
        member->is_late = member->question != 0;
        lf_process_row *row =
            member->is_late ? lf_process_table_find(hub->config.processes, member->pid) : NULL;
        if (row) {
            row->silent = true;
        }
    }
}

lf_bytes lf_hub_answer(lf_hub *hub, uint32_t worker) {
    lf_worker_link *member = lf_hub_member(hub, worker);
    lf_bytes answer = member->answer;
    member->answer = (lf_bytes){0};
    return answer;
}
