/* One thing to write at the exit: an `--output` file or the `--summary`. Any thread. */
#ifndef LF_RECORDER_OUTPUT_H
#define LF_RECORDER_OUTPUT_H

#include "base/buffer.h"
#include "base/clock.h"

#include <stdatomic.h>

/* A list of outputs is these words of each in turn, with their terminators, and then an empty word.
 * ext/liveflame/_output.py writes it. */
typedef struct {
    const char *format, *mode; /* the parameters of /api/v1/profile */
    const char *width;         /* likewise, or empty */
    const char *path;          /* absolute; or empty for stderr */
    const char *encoding;      /* "ascii" for a stderr that cannot show UTF-8 */
    const char *failure;       /* begins the line that tells of one */
} lf_output;

/* Takes the first output off the list. False at its end. */
bool lf_output_next(lf_bytes *list, lf_output *output);

/* A file is replaced whole or not at all. It keeps its permissions, and a new one has mode 0600.
 * Returns 0 or an errno. It may block, but takes no lock and allocates nothing; and it sets
 * `progress_at` whenever the disk has taken something. */
int lf_output_write(const lf_output *output, lf_bytes content, _Atomic lf_time *progress_at);

#endif
