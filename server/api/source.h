/* Finds and decodes the source that a frame names. Server thread only. */
#ifndef LF_API_SOURCE_H
#define LF_API_SOURCE_H

#include "api/disk_read.h"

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
