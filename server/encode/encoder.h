/* A profile as bytes, pulled a chunk at a time, so that a reply never sits whole in memory.
 * One thread at a time. It does not touch the store. */
#ifndef LF_ENCODE_ENCODER_H
#define LF_ENCODE_ENCODER_H

#include "encode/status.h"
#include "store/profile.h"

typedef enum {
    LF_FORMAT_JSON,
    LF_FORMAT_FOLDED,   /* not for LF_MODE_ALL */
    LF_FORMAT_THREADS,  /* for the answer of lf_store_threads */
    LF_FORMAT_TASKS,    /* of lf_store_ingest_listing */
    LF_FORMAT_FINDINGS, /* of lf_store_findings */
    LF_FORMAT_LANES,    /* of lf_store_lanes */
} lf_format;

typedef struct lf_encoder lf_encoder;

/* Takes over `profile`, and frees it even on failure. `status` is read here and now, and only for
 * LF_FORMAT_JSON. NULL without memory; it needs about 32 KiB. */
lf_encoder *lf_encoder_new(lf_budget *budget, lf_profile *profile, lf_format format,
                           const lf_server_status *status);

/* Writes the next bytes and returns their number, which is less than `capacity` only at the end.
 * It cannot fail. */
size_t lf_encoder_read(lf_encoder *encoder, char *out, size_t capacity);

/* Accepts NULL. */
void lf_encoder_free(lf_encoder *encoder);

#endif
