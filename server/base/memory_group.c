#include "base/memory_group.h"

#include "base/descriptor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Version 1 writes "no limit" as a number near 2^63. */
#define NO_LIMIT ((int64_t)1 << 62)

typedef struct {
    const char *mount, *limit, *usage, *events, *active_cache, *inactive_cache;
} file_names;

static const file_names version_1 = {"/memory",
                                     "memory.limit_in_bytes",
                                     "memory.usage_in_bytes",
                                     "memory.oom_control",
                                     "total_active_file ",
                                     "total_inactive_file "};
static const file_names version_2 = {
    "", "memory.max", "memory.current", "memory.events", "active_file ", "inactive_file "};

/* The number after `key`, on the first line of the file that starts so; or -1. */
static int64_t read_number(const char *folder, const char *name, const char *key) {
    char text[8192];
    int size = snprintf(text, sizeof text, "%s/%s", folder, name);
    const char *value = size < (int)sizeof text && lf_read_small_file(text, text, sizeof text)
                            ? lf_line_after(text, key)
                            : NULL;
    return value && *value >= '0' && *value <= '9' ? strtoll(value, NULL, 10) : -1;
}

static void read_folder(lf_memory_group *group, const char *folder, const file_names *names) {
    if (group->oom_kills < 0) {
        group->oom_kills = read_number(folder, names->events, "oom_kill ");
    }
    int64_t limit = read_number(folder, names->limit, "");
    if (limit > 0 && limit < NO_LIMIT && (!group->limit || (uint64_t)limit < group->limit)) {
        int64_t active = read_number(folder, "memory.stat", names->active_cache);
        int64_t inactive = read_number(folder, "memory.stat", names->inactive_cache);
        int64_t cache = active >= 0 && inactive >= 0 ? active + inactive : 0;
        int64_t usage = read_number(folder, names->usage, "");
        group->limit = (uint64_t)limit;
        group->used = usage > cache ? (uint64_t)(usage - cache) : 0;
    }
}

lf_memory_group lf_memory_group_find(const char *membership, const char *root) {
    lf_memory_group group = {.oom_kills = -1};
    const char *separate = strstr(membership, ":memory:");
    const file_names *names = separate ? &version_1 : &version_2;
    const char *name = separate ? separate + strlen(":memory:") : lf_line_after(membership, "0::");
    /* A container may see its own group mounted as the root, so the climb goes past what is not
     * there. */
    for (int size = name ? (int)strcspn(name, "\n") : -1; size >= 0; size--) {
        char folder[1024];
        if ((!name[size] || name[size] == '\n' || name[size] == '/') &&
            snprintf(folder, sizeof folder, "%s%s%.*s", root, names->mount, size, name) <
                (int)sizeof folder) {
            read_folder(&group, folder, names);
        }
    }
    return group;
}

lf_memory_group lf_memory_group_of(uint32_t pid) {
    char text[4096];
    (void)snprintf(text, sizeof text, pid ? "/proc/%u/cgroup" : "/proc/self/cgroup", pid);
    lf_memory_group group = lf_memory_group_find(
        lf_read_small_file(text, text, sizeof text) ? text : "", "/sys/fs/cgroup");
    if (group.oom_kills < 0) {
        group.oom_kills = read_number("/proc", "vmstat", "oom_kill ");
    }
    return group;
}
