/* The owner's periodic checks, whether or not anyone is asking: it finds the workers that have gone
 * silent, and leaves its own last state with the others, in case it is the one to be killed. */
#include "base/cgroup.h"
#include "cluster/worker_link.h"
#include "profiler/silent_children.h"

#define CHECK_EVERY LF_SECOND
#define READ_FILES_EVERY (5 * LF_SECOND)

/* A worker that samples sends a batch every second. */
#define SILENT_AFTER (5 * LF_SECOND)

static void find_silent_workers(lf_hub *hub, lf_time now) {
    for (uint32_t i = 0; i < hub->links.count; i++) {
        lf_worker_link *link = lf_hub_link(hub, i);
        if (lf_worker_link_is_admitted(link) && link->sampling && !link->has_retired &&
            now - link->heard_at > SILENT_AFTER) {
            lf_worker_link_set_late(hub, link, true);
        }
    }
}

/* /proc is searched only after a fork, and for as long as one stays silent. */
static void find_silent_forks(lf_hub *hub, lf_time since) {
    lf_process_table *processes = &hub->membership->profiler->processes;
    lf_time forked_at = hub->membership->spool.header->unlinked_at;
    bool is_due = forked_at && forked_at > since - LF_SECOND;
    for (uint32_t i = 0; i < processes->rows.count; i++) {
        const lf_process_row *row = lf_process_table_at(processes, i);
        is_due |= row->silent && !row->is_linked;
    }
    if (is_due) {
        lf_process_table_search(processes);
    }
}

/* A large process takes a while to die after its kill is counted. So a count is held back for one
 * reading, or the kill could pass for an earlier one. */
static void count_oom_kills(lf_hub *hub) {
    int64_t count = lf_memory_group_of(0).oom_kills;
    hub->own_state.oom_kills = hub->has_counted_kills ? hub->latest_oom_kills : count;
    hub->latest_oom_kills = count;
    hub->has_counted_kills = true;
}

static bool has_changed_much(uint64_t before, uint64_t now) {
    return now > before + before / 16 || now < before - before / 16;
}

static void renew_own_state(lf_hub *hub, int64_t oom_kills_before) {
    lf_profiler *profiler = hub->membership->profiler;
    const lf_process_row *own = lf_process_table_find(&profiler->processes, profiler->self.pid);
    lf_death *death = &hub->own_state.death;
    if (!own) {
        return;
    }
    bool is_resized = has_changed_much(hub->rss_of_own_stacks, own->rss);
    bool is_news = is_resized || hub->own_state.oom_kills != oom_kills_before ||
                   strcmp(own->operation, death->process.operation) != 0;
    death->process = *own;
    if (is_resized) {
        hub->rss_of_own_stacks = own->rss;
        lf_death_read_heap(profiler, death);
    }
    for (uint32_t i = 0; is_news && i < hub->links.count; i++) {
        size_t *due = &lf_hub_link(hub, i)->owner_state_due;
        *due = is_resized || *due == sizeof hub->own_state ? sizeof hub->own_state
                                                           : offsetof(lf_last_state, death.heap);
    }
}

void lf_hub_on_admission(lf_hub *hub, lf_worker_link *link) {
    link->owner_state_due = sizeof hub->own_state;
    if (hub->links.count == 1 || !hub->has_counted_kills) {
        hub->has_counted_kills = false; /* nothing is counted while there is no worker */
        count_oom_kills(hub);
        renew_own_state(hub, hub->own_state.oom_kills);
    }
}

void lf_hub_check_health(lf_hub *hub) {
    lf_time now = lf_clock_now();
    if (!hub->desired.sampling || now < hub->checked_at + CHECK_EVERY) {
        return;
    }
    hub->checked_at = now;
    find_silent_workers(hub, now);
    int64_t oom_kills_before = hub->own_state.oom_kills;
    if (now >= hub->read_files_at + READ_FILES_EVERY) {
        find_silent_forks(hub, hub->read_files_at);
        hub->read_files_at = now;
        if (hub->links.count) {
            count_oom_kills(hub);
        }
    }
    if (hub->links.count) {
        renew_own_state(hub, oom_kills_before);
    }
}
