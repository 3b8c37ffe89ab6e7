#include "cluster/deaths.h"

#include "analysis/findings/install_rules.h"
#include "base/cgroup.h"
#include "base/reaped_children.h"
#include "base/sort.h"
#include "profiler/process_stat.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

/* A parent that has just reaped its child records that within microseconds, if it has a core. */
#define LONGEST_CHECK (500 * LF_MILLISECOND)
#define CHECK_EVERY (20 * LF_MILLISECOND)

/* From linux/socket.h and linux/pidfd.h, which may be older than the kernel. */
enum { PEER_PIDFD = 77, INFO_EXIT = 1 << 3 };
typedef struct {
    uint64_t mask;
    char identifiers[52];
    int32_t wait_status;
} pidfd_info;
#define GET_INFO _IOWR(0xff, 11, pidfd_info)

typedef enum {
    STILL_ALIVE,
    EXIT_UNKNOWN,
    EXIT_LIKELY_CLEAN, /* its status reads as 0, as does one that we may not see */
    EXIT_KNOWN,
} exit_state;

typedef struct {
    uint32_t pid;
    lf_descriptor pidfd;
    exit_state state;
    int wait_status;
} exit_check;

typedef struct lf_suspected_death {
    struct lf_suspected_death *next;
    exit_check check;
    lf_time since;
    lf_last_state state;
} suspected_death;

static bool ask_pidfd(exit_check *self) {
    pidfd_info info = {.mask = INFO_EXIT};
    bool is_known = self->pidfd.held && !lf_descriptor_is_lost(&self->pidfd) &&
                    !ioctl(self->pidfd.number, GET_INFO, &info) && (info.mask & INFO_EXIT);
    self->wait_status = info.wait_status;
    return is_known;
}

/* /proc comes first: a process that is no longer there has been reaped, so the others may know. */
static void check_exit(exit_check *self) {
    if (self->state == EXIT_KNOWN) {
        return;
    }
    lf_process_stat stat;
    bool runs = lf_process_read_stat(self->pid, &stat) && !stat.is_exiting;
    if (!runs && stat.wait_status) {
        self->state = EXIT_KNOWN;
        self->wait_status = stat.wait_status;
    } else if (stat.is_exiting) {
        self->state = EXIT_LIKELY_CLEAN;
    } else if (!runs && (ask_pidfd(self) || lf_reaped_take(self->pid, &self->wait_status))) {
        self->state = EXIT_KNOWN;
    } else if (runs || !kill((pid_t)self->pid, 0) || errno != ESRCH) {
        self->state = STILL_ALIVE; /* `kill` is for a hidden /proc, or a lack of descriptors */
    }
}

static bool is_harmless(const exit_check *self) {
    if (self->state != EXIT_KNOWN) {
        return self->state == STILL_ALIVE;
    }
    int number = WIFSIGNALED(self->wait_status) ? WTERMSIG(self->wait_status) : 0;
    return !number || number == SIGTERM || number == SIGINT || number == SIGQUIT ||
           number == SIGHUP;
}

lf_last_state *lf_deaths_suspect(lf_deaths *self, const lf_wire *wire) {
    if (wire->peer.pid <= 0 || !wire->socket.held || lf_descriptor_is_lost(&wire->socket)) {
        return NULL;
    }
    exit_check first = {(uint32_t)wire->peer.pid, .state = EXIT_UNKNOWN};
    int pidfd = -1;
    if (!getsockopt(wire->socket.number, SOL_SOCKET, PEER_PIDFD, &pidfd,
                    &(socklen_t){sizeof pidfd})) {
        lf_descriptor_claim(&first.pidfd, pidfd);
    }
    check_exit(&first);
    suspected_death *made =
        is_harmless(&first) ? NULL : lf_alloc(&self->profiler->answer_budget, sizeof *made);
    if (!made || first.state == EXIT_KNOWN) {
        lf_descriptor_close(&first.pidfd);
    }
    if (!made) {
        return NULL;
    }
    made->next = self->suspected;
    made->check = first;
    made->since = lf_clock_now();
    self->suspected = made;
    self->check_at = 0;
    return &made->state;
}

static bool is_heavier(const void *stack, const void *other, const void *context) {
    const lf_stack_tree *tree = context;
    return tree->stacks[*(const uint32_t *)stack].weight >
           tree->stacks[*(const uint32_t *)other].weight;
}

void lf_death_read_heap(lf_profiler *profiler, lf_death *death) {
    const lf_query query = {.mode = LF_MODE_HEAP, .lines = true, .pid = death->process.pid};
    lf_profile *profile = NULL;
    death->heap = 0;
    memset(death->stacks, 0, sizeof death->stacks);
    if (lf_store_query(profiler->store, &query, &profiler->answer_budget, &profile) != LF_OK) {
        return;
    }
    const lf_stack_tree *tree = &profile->tree;
    uint32_t top[LF_HELD_STACKS];
    uint32_t count = 0;
    for (uint32_t stack = 0; stack < tree->stack_count; stack++) {
        lf_add_saturating(&death->heap, tree->stacks[stack].weight);
        count = lf_rank(top, count, LF_HELD_STACKS, sizeof *top, &stack, is_heavier, tree);
    }
    for (uint32_t i = 0; i < count && tree->stacks[top[i]].weight > 0; i++) {
        lf_held_stack_fill(&death->stacks[i], tree, top[i]);
    }
    lf_result_free(profile);
}

/* The kernel counts its kills, but does not name them. So each explains one death. */
static bool claim_oom_kill(lf_deaths *self, int64_t before, int64_t now) {
    int64_t explained = before > self->oom_kills_explained ? before : self->oom_kills_explained;
    bool is_claimed = before >= 0 && now > explained;
    self->oom_kills_explained = is_claimed ? explained + 1 : self->oom_kills_explained;
    return is_claimed;
}

static void report(lf_deaths *self, suspected_death *each) {
    lf_process_row *row = &each->state.death.process;
    lf_memory_group group = lf_memory_group_of(0);
    row->pid = each->check.pid;
    lf_process_end(row);
    row->ended = each->since;
    row->started = lf_time_clamp(row->started, 1, row->ended);
    row->command[sizeof row->command - 1] = row->operation[sizeof row->operation - 1] = '\0';
    row->memory_limit = group.limit;
    row->died = true;
    row->signal = each->check.state == EXIT_KNOWN ? (uint8_t)WTERMSIG(each->check.wait_status) : 0;
    row->out_of_memory = (!row->signal || row->signal == SIGKILL) &&
                         claim_oom_kill(self, each->state.oom_kills, group.oom_kills);
    lf_process_table_put(&self->profiler->processes, row);
    lf_rules_report_death(self->profiler->store, &each->state.death);
}

static void drop(lf_deaths *self, suspected_death **link) {
    suspected_death *each = *link;
    *link = each->next;
    lf_descriptor_close(&each->check.pidfd);
    lf_free(&self->profiler->answer_budget, each);
}

void lf_deaths_watch(const lf_deaths *self, lf_poll_set *poll_set) {
    if (self->suspected) {
        lf_poll_set_until(poll_set, self->check_at);
    }
}

void lf_deaths_turn(lf_deaths *self, bool is_last) {
    if (!self->suspected || (!is_last && lf_clock_now() < self->check_at)) {
        return;
    }
    lf_time now = lf_clock_now();
    self->check_at = now + CHECK_EVERY;
    for (suspected_death **link = &self->suspected; *link;) {
        exit_check *each = &(*link)->check;
        check_exit(each);
        if (each->state != EXIT_KNOWN && !is_last && now < (*link)->since + LONGEST_CHECK) {
            link = &(*link)->next;
            continue;
        }
        if (!is_harmless(each) && each->state != EXIT_LIKELY_CLEAN) {
            report(self, *link);
        }
        drop(self, link);
    }
}

void lf_deaths_forget(lf_deaths *self) {
    while (self->suspected) {
        drop(self, &self->suspected);
    }
}

void lf_deaths_abandon(lf_deaths *self) {
    for (suspected_death *each = self->suspected; each; each = each->next) {
        lf_descriptor_close(&each->check.pidfd);
    }
}
