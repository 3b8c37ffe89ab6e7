#include "os/resident_memory.h"

#include "base/file.h"
#include "base/kernel.h"
#include "os/maps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PART_PAGES = 4096, MAX_PARTS = 256 };

static bool is_mincore_denied;

void lf_resident_prepare(void) {
    is_mincore_denied = !lf_kernel_lets_us_try(SYS_mincore);
}

/* If the line is `name` and a number of KiB, adds that to `bytes`. */
static bool read_size(const char *line, const char *name, uint64_t *bytes) {
    bool is_named = !strncmp(line, name, strlen(name));
    *bytes += is_named ? strtoull(line + strlen(name), NULL, 10) * 1024 : 0;
    return is_named;
}

static bool take_count(void *context, char *line) {
    lf_resident_counts *counts = context;
    read_size(line, "VmHWM:", &counts->peak);
    /* Where the kernel does not divide it, as under gVisor, it is all taken for anonymous. */
    read_size(line, "VmRSS:", &counts->anonymous);
    read_size(line, "RssFile:", &counts->files);
    return read_size(line, "RssShmem:", &counts->shared);
}

lf_resident_counts lf_resident_totals(void) {
    lf_resident_counts counts = {0};
    lf_file_visit_lines("/proc/thread-self/status", take_count, &counts);
    uint64_t others = counts.files + counts.shared;
    counts.anonymous -= others < counts.anonymous ? others : counts.anonymous;
    return counts;
}

uint64_t lf_resident_bytes(lf_address start, uint64_t size) {
    uint64_t page = (uint64_t)getpagesize();
    uint64_t pages = (size + page - 1) / page;
    uint64_t step = 1 + pages / PART_PAGES / MAX_PARTS;
    uint64_t resident = 0;
    for (uint64_t first = 0; first < pages; first += step * PART_PAGES) {
        unsigned char states[PART_PAGES];
        uint64_t count = pages - first < PART_PAGES ? pages - first : PART_PAGES;
        bool is_mapped =
            !is_mincore_denied && !syscall(SYS_mincore, start + first * page, count * page, states);
        if (!is_mapped && (is_mincore_denied || errno == EPERM || errno == ENOSYS)) {
            return pages * page;
        }
        for (uint64_t i = 0; is_mapped && i < count; i++) {
            resident += (states[i] & 1) * step;
        }
    }
    return (resident < pages ? resident : pages) * page;
}

typedef struct {
    void (*visit)(void *context, const lf_memory_region *region);
    void *context;
    lf_memory_region region;
} region_reader;

/* A region begins as in `maps`. The lines of its counts follow, and begin with a capital. */
static bool take_region_line(void *context, char *line) {
    region_reader *reader = context;
    lf_memory_region *region = &reader->region;
    lf_maps_line first;
    if ((*line >= 'A' && *line <= 'Z') || !lf_maps_parse(line, &first)) {
        read_size(line, "Rss:", &region->resident);
        read_size(line, "Shared_Clean:", &region->shared);
        read_size(line, "Shared_Dirty:", &region->shared);
        return false;
    }
    if (region->end) {
        reader->visit(reader->context, region);
    }
    *region = (lf_memory_region){
        first.start,
        first.end,
        .is_accessible = strncmp(first.permissions, "---", 3) != 0,
        .is_private_anonymous = !strncmp(first.permissions, "rw-p", 4) && !first.inode,
        .is_main_stack = !strcmp(first.name, "[stack]"),
    };
    return false;
}

void lf_resident_visit(void (*visit)(void *context, const lf_memory_region *region),
                       void *context) {
    region_reader reader = {visit, .context = context};
    lf_file_visit_lines("/proc/thread-self/smaps", take_region_line, &reader);
    if (reader.region.end) {
        visit(context, &reader.region);
    }
}
