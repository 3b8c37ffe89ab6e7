#include "memory.h"

#include "input.h"

enum { MAX_REGIONS = 16, MAX_PIECES = 1024, MAX_GATHER = 64 << 10 };

static struct {
    lf_address address;
    const char *content;
    size_t size;
} regions[MAX_REGIONS];
static size_t region_count;
static size_t reads;
static void (*hook)(size_t reads);

void memory_reset(void (*before_read)(size_t reads)) {
    region_count = reads = 0;
    hook = before_read;
}

void memory_map(lf_address address, const void *content, size_t size) {
    REQUIRE(region_count < MAX_REGIONS);
    regions[region_count].address = address;
    regions[region_count].content = content;
    regions[region_count++].size = size;
}

static bool copy(char *into, struct iovec piece) {
    for (size_t i = 0; i < region_count; i++) {
        size_t offset = (lf_address)piece.iov_base - regions[i].address;
        if (offset <= regions[i].size && piece.iov_len <= regions[i].size - offset) {
            memcpy(into, regions[i].content + offset, piece.iov_len);
            return true;
        }
    }
    /* The kernel may have written any part before it failed. */
    memset(into, 0xa5, piece.iov_len);
    return !piece.iov_len;
}

bool lf_gather(void *into, const struct iovec *pieces, size_t count) {
    if (hook) {
        hook(reads++);
    }
    REQUIRE(count <= MAX_PIECES);
    bool whole = true;
    for (size_t i = 0, size = 0; i < count; size += pieces[i++].iov_len) {
        REQUIRE(pieces[i].iov_len <= MAX_GATHER - size);
        whole = copy((char *)into + size, pieces[i]) && whole;
    }
    return whole;
}
