#include "os/cgroup.h"

#include "os/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* -1 if the text has no such line. */
static int64_t field(const char *text, const char *name) {
    size_t size = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at += size) {
        if ((at == text || at[-1] == '\n') && at[size] == ' ') {
            return strtoll(at + size, NULL, 10);
        }
    }
    return -1;
}

lf_time lf_cgroup_throttled(const lf_cgroup *group) {
    char text[1024];
    lf_file_text_at(group->path, text, sizeof text);
    /* Periods are counted only under a quota. */
    if (field(text, "nr_periods") <= 0) {
        return -1;
    }
    int64_t version_1_ns = field(text, "throttled_time");
    return version_1_ns >= 0 ? version_1_ns / 1000 : field(text, "throttled_usec");
}

/* The quota may be an ancestor's. A container may also see its own group mounted as the root. */
static bool climb(lf_cgroup *group, const char *root, const char *mount, const char *name) {
    for (int size = (int)strcspn(name, "\n"); size >= 0; size--) {
        if (name[size] && name[size] != '\n' && name[size] != '/') {
            continue;
        }
        int needed =
            snprintf(group->path, sizeof group->path, "%s%s%.*s/cpu.stat", root, mount, size, name);
        if (needed < (int)sizeof group->path && lf_cgroup_throttled(group) >= 0) {
            return true;
        }
    }
    return false;
}

/* `list` is names between commas, up to a colon. */
static bool lists_cpu(const char *list) {
    for (size_t size; *list != ':'; list += size + (list[size] == ',')) {
        size = strcspn(list, ",:");
        if (size == strlen("cpu") && !strncmp(list, "cpu", size)) {
            return true;
        }
    }
    return false;
}

bool lf_cgroup_find(lf_cgroup *group, const char *membership, const char *root) {
    const char *unified = NULL;
    /* Each line is NUMBER:CONTROLLERS:NAME, and version 2 lists no controllers. */
    for (const char *line = membership, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *first = memchr(line, ':', (size_t)(end - line));
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;
        if (second && lists_cpu(first + 1)) {
            return climb(group, root, "/cpu", second + 1);
        }
        unified = second && second == first + 1 ? second + 1 : unified;
    }
    return unified && climb(group, root, "", unified);
}
