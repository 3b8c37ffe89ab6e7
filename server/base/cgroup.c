#include "base/cgroup.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `list` is names between commas, up to a colon. */
static bool lists(const char *list, const char *name) {
    for (size_t size; *list != ':'; list += size + (list[size] == ',')) {
        size = strcspn(list, ",:");
        if (size == strlen(name) && !strncmp(list, name, size)) {
            return true;
        }
    }
    return false;
}

/* The process's group for a controller, and then its ancestors: a limit may be any of theirs. */
typedef struct {
    const char *root;
    const char *mount; /* the controller's in version 1; NULL in version 2 */
    const char *name;  /* of the process's group */
    int size;          /* of the part of `name` that is still to be climbed */
    char folder[1024];
} ancestry;

/* Each line is NUMBER:CONTROLLERS:NAME, and version 2 lists no controllers. */
static ancestry ancestry_of(const char *membership, const char *root, const char *controller) {
    ancestry groups = {.root = root, .size = -1};
    for (const char *line = membership, *end; !groups.mount && (end = strchr(line, '\n'));
         line = end + 1) {
        const char *first = memchr(line, ':', (size_t)(end - line));
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;
        if (second && (second == first + 1 || lists(first + 1, controller))) {
            groups.mount = second == first + 1 ? NULL : controller;
            groups.name = second + 1;
            groups.size = (int)(end - groups.name);
        }
    }
    return groups;
}

/* Sets `folder` to the next. It may not exist: a container may see its own group as the root. */
static bool climb(ancestry *groups) {
    while (groups->size >= 0) {
        int size = groups->size--;
        if ((groups->name[size] == '\n' || groups->name[size] == '/') &&
            snprintf(groups->folder, sizeof groups->folder, "%s/%s%.*s", groups->root,
                     groups->mount ? groups->mount : "", size,
                     groups->name) < (int)sizeof groups->folder) {
            return true;
        }
    }
    return false;
}

/* The number after `key`, on the first line that starts so; or -1. */
static int64_t number_after(const char *text, const char *key) {
    const char *value = lf_line_after(text, key);
    return value && *value >= '0' && *value <= '9' ? strtoll(value, NULL, 10) : -1;
}

/* --- Memory --- */

/* Version 1 writes "no limit" as a number near 2^63. */
#define NO_LIMIT ((int64_t)1 << 62)

typedef struct {
    const char *limit, *usage, *events, *active_cache, *inactive_cache;
} file_names;

static const file_names version_1 = {"memory.limit_in_bytes", "memory.usage_in_bytes",
                                     "memory.oom_control", "total_active_file ",
                                     "total_inactive_file "};
static const file_names version_2 = {"memory.max", "memory.current", "memory.events",
                                     "active_file ", "inactive_file "};

static int64_t read_number(const char *folder, const char *name, const char *key) {
    char text[8192];
    int size = snprintf(text, sizeof text, "%s/%s", folder, name);
    return size < (int)sizeof text && lf_file_text_at(text, text, sizeof text)
               ? number_after(text, key)
               : -1;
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
    for (ancestry groups = ancestry_of(membership, root, "memory"); climb(&groups);) {
        read_folder(&group, groups.folder, groups.mount ? &version_1 : &version_2);
    }
    return group;
}

lf_memory_group lf_memory_group_of(uint32_t pid) {
    char text[4096];
    (void)snprintf(text, sizeof text, pid ? "/proc/%u/cgroup" : "/proc/self/cgroup", pid);
    lf_file_text_at(text, text, sizeof text);
    lf_memory_group group = lf_memory_group_find(text, "/sys/fs/cgroup");
    if (group.oom_kills < 0) {
        group.oom_kills = read_number("/proc", "vmstat", "oom_kill ");
    }
    return group;
}

/* --- The CPU quota --- */

lf_time lf_cpu_group_throttled(const lf_cpu_group *group) {
    char text[1024] = "";
    lf_file_text_at(group->path, text, sizeof text);
    /* Periods are counted only under a quota. */
    if (number_after(text, "nr_periods ") <= 0) {
        return -1;
    }
    int64_t version_1_ns = number_after(text, "throttled_time ");
    return version_1_ns >= 0 ? version_1_ns / 1000 : number_after(text, "throttled_usec ");
}

bool lf_cpu_group_find(lf_cpu_group *group, const char *membership, const char *root) {
    for (ancestry groups = ancestry_of(membership, root, "cpu"); climb(&groups);) {
        int size = snprintf(group->path, sizeof group->path, "%s/cpu.stat", groups.folder);
        if (size < (int)sizeof group->path && lf_cpu_group_throttled(group) >= 0) {
            return true;
        }
    }
    return false;
}
