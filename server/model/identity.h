/* Where a profile came from. Plain data; any thread. */
#ifndef LF_MODEL_IDENTITY_H
#define LF_MODEL_IDENTITY_H

#include "model/profile.h"

enum { LF_SERVICE_SIZE = 256, LF_MAX_TAGS = 32, LF_TAGS_SIZE = 4096 };

/* As the user gave it. It has no pointers, so that it can go to the process that takes over. */
typedef struct {
    char service[LF_SERVICE_SIZE]; /* empty for the command */
    char tags[LF_TAGS_SIZE]; /* a key and a value for each, with terminators; then an empty word */
} lf_identity_options;

/* It borrows its texts, which are any bytes. They are NULL in a file that was saved without. */
typedef struct {
    const char *service;
    const char *host;
    const char *version;  /* liveflame's */
    const lf_label *tags; /* no two with one key */
    uint32_t tag_count;

    /* Unix microseconds, or 0: when the first process of the family was first profiled. A restart
     * changes it, and a takeover does not. */
    lf_time started;
} lf_identity;

#endif
