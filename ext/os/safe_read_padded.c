#include "os/safe_read.h"

#include <string.h>

void lf_read_padded(void *into, lf_address address, size_t size) {
    if (!lf_read(into, address, size)) {
        size_t on_page = LF_PAGE - address % LF_PAGE;
        size_t kept = on_page < size && lf_read(into, address, on_page) ? on_page : 0;
        memset((char *)into + kept, 0, size - kept);
    }
}

void lf_gather_each(void *into, const struct iovec *pieces, size_t count) {
    if (count == 1) {
        lf_read_padded(into, (lf_address)pieces->iov_base, pieces->iov_len);
        return;
    }
    if (lf_gather(into, pieces, count)) {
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
