#include "formats/gzip.h"

#include <limits.h>
#include <zlib.h>

/* A quarter of zlib's usual memory, and its fastest level: the host pays for both. */
enum { WINDOW_BITS = 13, WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 6 };

struct lf_gzip {
    lf_budget *budget;
    lf_byte_reader *read;
    void *source;
    z_stream stream;
    bool is_drained;
    char input[4096];
};

static void *allocate(void *budget, unsigned count, unsigned size) {
    return lf_alloc(budget, (size_t)count * size);
}

static void release(void *budget, void *block) {
    lf_free(budget, block);
}

lf_gzip *lf_gzip_new(lf_budget *budget, lf_byte_reader *read, void *source) {
    lf_gzip *gzip = lf_alloc(budget, sizeof *gzip);
    if (!gzip) {
        return NULL;
    }
    gzip->budget = budget;
    gzip->read = read;
    gzip->source = source;
    gzip->stream = (z_stream){.zalloc = allocate, .zfree = release, .opaque = budget};
    if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS + WITH_GZIP_HEADER,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        lf_free(budget, gzip);
        return NULL;
    }
    return gzip;
}

size_t lf_gzip_read(lf_gzip *gzip, char *out, size_t capacity) {
    z_stream *stream = &gzip->stream;
    stream->next_out = (Bytef *)out;
    stream->avail_out = capacity < UINT_MAX ? (uInt)capacity : UINT_MAX;
    for (int outcome = Z_OK; stream->avail_out && outcome == Z_OK;) {
        if (!stream->avail_in && !gzip->is_drained) {
            stream->next_in = (Bytef *)gzip->input;
            stream->avail_in = (uInt)gzip->read(gzip->source, gzip->input, sizeof gzip->input);
            gzip->is_drained = stream->avail_in < sizeof gzip->input;
        }
        outcome = deflate(stream, gzip->is_drained ? Z_FINISH : Z_NO_FLUSH);
    }
    return (size_t)((char *)stream->next_out - out);
}

void lf_gzip_free(lf_gzip *gzip) {
    if (gzip) {
        deflateEnd(&gzip->stream);
        lf_free(gzip->budget, gzip);
    }
}
