/* A profile as bytes, pulled a chunk at a time, so that a reply never sits whole in memory.
 * One thread at a time. It does not touch the store. */
#ifndef LF_FORMATS_ENCODER_H
#define LF_FORMATS_ENCODER_H

#include "formats/formats.h"
#include "model/whole_profile.h"

/* The profiles that Go serves with sample types of their own. */
typedef enum {
    LF_NOT_GO,
    LF_GO_HEAP,
    LF_GO_ALLOCS,
    LF_GO_MUTEX,
    LF_GO_BLOCK,
    LF_GO_GOROUTINE,
} lf_go_profile;

/* A format, and what it needs beside the profile. */
typedef struct {
    lf_format format;
    lf_mode mode;     /* text: the one that ranks the lines */
    unsigned width;   /* text: 0 for the default */
    lf_bytes page;    /* html: the asset offline.html, which must outlive the encoder */
    bool scraped;     /* pprof: for a continuous profiler, and so within its limits */
    lf_go_profile go; /* pprof: if it is one, it is of `mode`, scraped, and has no labels */
} lf_encoding;

/* The mode by which a text ranks that profile. */
static inline lf_mode lf_ranking_mode(const lf_profile *profile, const lf_encoding *encoding) {
    lf_mode mode = profile->mode == LF_MODE_ALL ? encoding->mode : profile->mode;
    return mode == LF_MODE_ALL ? LF_MODE_CPU : mode;
}

typedef struct lf_encoder lf_encoder;

/* Takes over `saved`, and releases it even on failure. NULL without memory: it needs about 32 KiB,
 * and for pprof, speedscope and text some tens of bytes for each frame and sample. */
lf_encoder *lf_encoder_of(lf_budget *budget, lf_whole_profile *saved, const lf_encoding *encoding);

/* Writes the next bytes and returns their number, which is less than `capacity` only at the end.
 * It cannot fail. */
size_t lf_encoder_read(lf_encoder *encoder, char *out, size_t capacity);

/* Accepts NULL. */
void lf_encoder_free(lf_encoder *encoder);

#endif
