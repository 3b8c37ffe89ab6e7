/* What OTLP/HTTP asks of a client after each reply. Any thread. */
#ifndef LF_RECORDER_PUSH_RULES_H
#define LF_RECORDER_PUSH_RULES_H

#include "recorder/http_post.h"

typedef enum { LF_PUSH_ACCEPTED, LF_PUSH_RETRY, LF_PUSH_REFUSED } lf_push_verdict;

/* A reply that accepts only a part counts as a refusal, since it must not be sent again. */
lf_push_verdict lf_push_judge(const lf_http_post *post);

/* Before the next try, after so many failures in a row, from 1. `random` is any number. */
lf_time lf_push_backoff(unsigned failures, lf_time retry_after, uint64_t random);

#endif
