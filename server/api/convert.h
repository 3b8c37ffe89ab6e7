/* What /api/v1/profile would answer from a saved profile, and the comparison of two. For the
 * command line; any thread. */
#ifndef LF_API_CONVERT_H
#define LF_API_CONVERT_H

#include "base/call_queue.h"
#include "model/config.h"

enum {
    LF_CONVERTED = 200,
    LF_BAD_PARAMETER = 400,  /* `out` has a message */
    LF_BAD_FILE = 422,       /* likewise */
    LF_CANNOT_CONVERT = 503, /* for want of memory */
};

/* The parameters are that route's, but for the window and `operation_id`. */
typedef struct {
    const char *name; /* for messages */
    lf_bytes content; /* a zero byte follows it */
    const lf_parameter *parameters;
    size_t count;
} lf_saved_file;

/* Without `mode`, a format takes what the file has. Memory comes from `out->budget`. */
unsigned lf_saved_convert(const lf_saved_file *file, const lf_asset *assets, lf_buffer *out);

/* Several files as one; as text, after an account of how they differ. One that cannot be read is
 * left out, and gets a line in `left_out`, unless all are such. */
unsigned lf_saved_combine(const lf_saved_file *files, uint32_t count, const lf_asset *assets,
                          lf_buffer *out, lf_buffer *left_out);

/* Compares two runs as text, in the `mode` and with the filters and `width` of their parameters. */
unsigned lf_saved_diff(const lf_saved_file files[2], lf_buffer *out);

#endif
