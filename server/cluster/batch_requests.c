/* The hub as the profiler sees it: see profiler/workers.h. */
#include "cluster/worker_link.h"

/* A worker answers within milliseconds, unless it is stopped, starved or has many tasks. */
#define ANSWER_TIMEOUT (750 * LF_MILLISECOND)

static uint32_t begin_round(lf_hub *hub) {
    lf_hub_update_desired_state(hub);
    lf_hub_receive(hub);
    hub->is_in_round = true;
    return hub->links.count;
}

static void end_round(lf_hub *hub) {
    hub->is_in_round = false;
}

static uint32_t pid_of(const lf_hub *hub, uint32_t worker) {
    const lf_worker_link *link = worker < hub->links.count ? lf_hub_link(hub, worker) : NULL;
    return link && lf_worker_link_is_admitted(link) && !link->is_late && !link->has_retired
               ? link->pid
               : 0;
}

static void request(lf_hub *hub, uint32_t worker, lf_wanted wanted) {
    lf_worker_link *link = lf_hub_link(hub, worker);
    lf_task_query listing = wanted.listing ? *wanted.listing : (lf_task_query){0};
    lf_batch_request message = {
        .number = ++hub->requests,
        .id = listing.id,
        .group = listing.group,
        .awaited_by = listing.awaited_by,
        .offset = listing.offset,
        .limit = listing.limit,
        .tasks = wanted.tasks,
        .threads = wanted.threads,
        .dump = wanted.dump,
        .memory = wanted.memory,
        .listing = wanted.listing != NULL,
        .by_name = listing.name != NULL,
    };
    lf_bytes name = {listing.name, listing.name ? strlen(listing.name) + 1 : 0};
    lf_worker_link_send_due(hub, link);
    if (lf_wire_send(&link->wire, LF_MESSAGE_BATCH_REQUEST, &message, sizeof message, name)) {
        link->request = message.number;
        link->is_awaited = true;
        link->holds_answer = wanted.listing || wanted.dump;
        hub->requested_at = lf_clock_now();
    }
}

static lf_time deadline(const lf_hub *hub) {
    for (uint32_t i = 0; i < hub->links.count; i++) {
        if (lf_hub_link(hub, i)->is_awaited && lf_hub_link(hub, i)->request) {
            return hub->requested_at + ANSWER_TIMEOUT;
        }
    }
    return 0;
}

static void wait_for_answers(lf_hub *hub) {
    lf_poll_set poll_set = {.deadline = deadline(hub)};
    lf_hub_watch_links(hub, &poll_set);
    lf_poll_set_sleep(&poll_set);
    if (!lf_hub_turn(hub, &poll_set)) {
        hub->requested_at = 0;
    }
}

static lf_bytes finish_request(lf_hub *hub, uint32_t worker) {
    if (worker >= hub->links.count) {
        return (lf_bytes){0};
    }
    lf_worker_link *link = lf_hub_link(hub, worker);
    /* A round also ends when its client leaves, which says nothing against the worker. */
    if (link->is_awaited && link->request && lf_clock_now() >= hub->requested_at + ANSWER_TIMEOUT) {
        lf_worker_link_set_late(hub, link, true);
    }
    lf_bytes held = link->held;
    link->held = (lf_bytes){0};
    link->is_awaited = link->holds_answer = false;
    return held;
}

static double cpu_share(const lf_hub *hub) {
    double sum = 0;
    for (uint32_t i = 0; i < hub->links.count; i++) {
        const lf_worker_link *link = lf_hub_link(hub, i);
        sum += pid_of(hub, i) && link->sampling ? link->cost / 1e6 : 0;
    }
    return sum;
}

const lf_worker_ops lf_hub_worker_ops = {
    begin_round, pid_of, end_round, request, deadline, wait_for_answers, finish_request, cpu_share,
};
