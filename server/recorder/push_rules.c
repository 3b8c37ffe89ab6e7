#include "recorder/push_rules.h"

#define LONGEST_BACKOFF (16 * LF_SECOND)

/* The reply's field 1 is `partial_success`, whose own field 1 counts what was rejected. */
static bool rejects_some(const lf_http_post *post) {
    enum { MESSAGE_1 = 0x0a, NUMBER_1 = 0x08, CONTINUES = 0x80 };
    const unsigned char *reply = (const unsigned char *)post->reply;
    size_t at = 1;
    while (at < post->reply_size && (reply[at] & CONTINUES)) {
        at++;
    }
    return at + 2 < post->reply_size && reply[0] == MESSAGE_1 && reply[at] &&
           reply[at + 1] == NUMBER_1 && reply[at + 2];
}

lf_push_verdict lf_push_judge(const lf_http_post *post) {
    switch (post->status) {
    case 0:
        return post->is_lasting ? LF_PUSH_REFUSED : LF_PUSH_RETRY;
    case 429:
    case 502:
    case 503:
    case 504:
        return LF_PUSH_RETRY;
    default:
        return post->status / 100 == 2 && !rejects_some(post) ? LF_PUSH_ACCEPTED : LF_PUSH_REFUSED;
    }
}

lf_time lf_push_backoff(unsigned failures, lf_time retry_after, uint64_t random) {
    lf_time longest = lf_time_min(LF_SECOND << (failures < 8 ? failures - 1 : 7), LONGEST_BACKOFF);
    /* So that replicas which failed together do not come back together. */
    return lf_time_max(longest / 2 + (lf_time)(random % (uint64_t)(longest / 2)), retry_after);
}
