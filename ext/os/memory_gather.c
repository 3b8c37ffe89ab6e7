#include "os/memory.h"

#include <string.h>

enum { PAGE = 4096 };

void lf_gather_each(void *into, const struct iovec *pieces, size_t count) {
    if (lf_gather(into, pieces, count)) {
        return;
    }
    if (count == 1) {
        lf_address address = (lf_address)pieces->iov_base;
        size_t on_page = PAGE - address % PAGE;
        size_t kept = on_page < pieces->iov_len && lf_read(into, address, on_page) ? on_page : 0;
        memset((char *)into + kept, 0, pieces->iov_len - kept);
        return;
    }
    size_t half = count / 2;
    size_t half_size = 0;
    for (size_t i = 0; i < half; i++) {
        half_size += pieces[i].iov_len;
    }
    lf_gather_each(into, pieces, half);
    lf_gather_each((char *)into + half_size, pieces + half, count - half);
}
