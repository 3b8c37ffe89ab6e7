/* What a process's control groups, of version 1 or 2, say of its memory and its CPU quota. It opens
 * files for a moment, and allocates nothing. Any thread; not the signal handler. */
#ifndef LF_BASE_CGROUP_H
#define LF_BASE_CGROUP_H

#include "base/clock.h"

#include <stdbool.h>

typedef struct {
    /* In bytes, of the group with the lowest limit among it and its ancestors; 0 if none has one.
     * `used` leaves out the page cache, which the kernel takes back before it kills. */
    uint64_t limit;
    uint64_t used;

    /* How many of its processes the kernel has killed for memory; -1 if that is not known. */
    int64_t oom_kills;
} lf_memory_group;

/* `membership` is the text of /proc/PID/cgroup, and `root` is where the groups are mounted. */
lf_memory_group lf_memory_group_find(const char *membership, const char *root);

/* A `pid` of 0 is this process. In no group that counts kills, it gives those of the machine. */
lf_memory_group lf_memory_group_of(uint32_t pid);

typedef struct {
    char path[512]; /* of its cpu.stat */
} lf_cpu_group;

/* Likewise finds the nearest group that has a CPU quota. False if there is none. */
bool lf_cpu_group_find(lf_cpu_group *group, const char *membership, const char *root);

/* How long the kernel has held it back for being over the quota, since it was made; or -1. */
lf_time lf_cpu_group_throttled(const lf_cpu_group *group);

#endif
