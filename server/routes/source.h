/* Reads the source that a frame names. Server thread only.
 *
 * A code object may name any file, and a worker may have fewer rights than the process that reads
 * for it. So the name is not trusted: only what is Python source once its links are followed is
 * read, and never a device or a FIFO. */
#ifndef LF_ROUTES_SOURCE_H
#define LF_ROUTES_SOURCE_H

#include "base/buffer.h"
#include "base/clock.h"

enum { LF_MAX_SOURCE = 2 << 20 };

typedef struct {
    lf_buffer text;   /* the caller's to release; UTF-8, as far as the file is what it declares */
    char note[160];   /* why there is no text, as a sentence; or empty */
    lf_time modified; /* Unix microseconds */
} lf_source_file;

/* A relative name is looked for in the working directory, and then under `roots`, which may be
 * NULL. It takes at most a quarter of what is free in `budget`. */
void lf_source_read(lf_source_file *source, const char *name, const char *const *roots,
                    lf_budget *budget);

#endif
