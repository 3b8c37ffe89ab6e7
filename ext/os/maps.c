#include "os/maps.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* start-end rwxp offset major:minor inode name */
bool lf_maps_parse(const char *text, lf_maps_line *line) {
    char *at = NULL;
    line->start = strtoull(text, &at, 16);
    if (*at != '-') {
        return false;
    }
    line->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6) {
        return false;
    }
    line->permissions = at + 1;
    line->offset = strtoull(at + 5, &at, 16);
    at = *at ? strchr(at + 1, ' ') : NULL;
    if (!at) {
        return false;
    }
    line->inode = strtoull(at, &at, 10);
    line->name = at + strspn(at, " ");
    return true;
}

typedef struct {
    lf_address address;
    lf_mapping *mapping;
    lf_address header; /* of the last file that was mapped from its start */
    uint64_t header_inode;
} search;

static void copy_path(lf_mapping *mapping, const char *path) {
    static const char deleted[] = " (deleted)";
    size_t size = strlen(path);
    if (size >= sizeof deleted && !strcmp(path + size - strlen(deleted), deleted)) {
        size -= strlen(deleted);
    }
    (void)snprintf(mapping->path, sizeof mapping->path, "%.*s", (int)size, path);
}

/* True at the first mapping that ends above the address. */
static bool take_line(void *context, char *text) {
    search *s = context;
    lf_maps_line line;
    if (!lf_maps_parse(text, &line)) {
        return false;
    }
    bool is_image = line.inode || !strcmp(line.name, "[vdso]");
    if (is_image && !line.offset) {
        s->header = line.start;
        s->header_inode = line.inode;
    }
    if (line.end <= s->address) {
        return false;
    }
    *s->mapping = (lf_mapping){line.start,
                               line.end,
                               line.offset,
                               line.inode,
                               .executable = line.permissions[2] == 'x',
                               .header = is_image && s->header_inode == line.inode ? s->header : 0};
    copy_path(s->mapping, line.name);
    return true;
}

bool lf_maps_find(lf_address address, lf_mapping *mapping) {
    /* Not /proc/self, which is empty once the main thread has ended. */
    search s = {.address = address, .mapping = mapping};
    return lf_file_visit_lines("/proc/thread-self/maps", take_line, &s) &&
           mapping->start <= address;
}
