/* How long the kernel has held back this process's control group, for being over its CPU quota.
 * Any thread; not the signal handler. */
#ifndef LF_OS_CGROUP_H
#define LF_OS_CGROUP_H

#include "base/clock.h"

#include <stdbool.h>

typedef struct {
    char path[512]; /* of its cpu.stat */
} lf_cgroup;

/* Finds the nearest group that has a quota, of version 1 or 2. `membership` is the text of
 * /proc/PID/cgroup, and `root` is where the groups are mounted. False if there is none. */
bool lf_cgroup_find(lf_cgroup *group, const char *membership, const char *root);

/* Since the group was made; or -1. */
lf_time lf_cgroup_throttled(const lf_cgroup *group);

#endif
