/* One POST, by libcurl, which is loaded on first use. For an I/O job that has entered a fork gate:
 * it allows forks only while it waits for the network, when it holds no library's lock. */
#ifndef LF_RECORDER_HTTP_POST_H
#define LF_RECORDER_HTTP_POST_H

#include "base/buffer.h"
#include "base/clock.h"
#include "recorder/options.h"

#include <stdatomic.h>

typedef struct {
    lf_push_options to;
    lf_bytes body;
    lf_time timeout;
    atomic_bool cancel; /* any thread may set this */

    /* The outcome. */
    long status;         /* 0 if no whole reply came, and then: */
    bool is_lasting;     /* another try would end the same way */
    char error[256];     /* why */
    lf_time retry_after; /* by that header, or 0 */
    size_t reply_size;
    char reply[256]; /* its start */
} lf_http_post;

void lf_http_post_send(lf_http_post *post);

#endif
