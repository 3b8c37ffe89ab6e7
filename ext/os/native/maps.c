#include "os/native/maps.h"

#include "os/native/disk_sections.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* start-end rwxp offset major:minor inode path. True at the first that ends above the address. */
static bool take_line(void *context, char *line) {
    search *s = context;
    lf_mapping *mapping = s->mapping;
    char *at = line;
    mapping->start = strtoull(at, &at, 16);
    mapping->end = *at == '-' ? strtoull(at + 1, &at, 16) : 0;
    if (strnlen(at, 6) < 6) {
        return false;
    }
    mapping->executable = at[3] == 'x';
    mapping->offset = strtoull(at + 5, &at, 16);
    at = *at ? strchr(at + 1, ' ') : NULL;
    if (!at) {
        return false;
    }
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    bool is_image = mapping->inode || !strcmp(at, "[vdso]");
    if (is_image && !mapping->offset) {
        s->header = mapping->start;
        s->header_inode = mapping->inode;
    }
    if (mapping->end <= s->address) {
        return false;
    }
    mapping->header = is_image && s->header_inode == mapping->inode ? s->header : 0;
    copy_path(mapping, at);
    return true;
}

bool lf_maps_find(lf_address address, lf_mapping *mapping) {
    /* Not /proc/self, which is empty once the main thread has ended. */
    search s = {.address = address, .mapping = mapping};
    return lf_file_visit_lines("/proc/thread-self/maps", take_line, &s) &&
           mapping->start <= address;
}
