/* What /api/v1/profile would answer, from a saved profile. For the command line; any thread. */
#ifndef LF_API_CONVERT_H
#define LF_API_CONVERT_H

#include "base/buffer.h"
#include "server.h"

enum {
    LF_CONVERTED = 200,
    LF_BAD_PARAMETER = 400,  /* `out` has a message */
    LF_BAD_FILE = 422,       /* `out` has one that goes on from the file's name */
    LF_CANNOT_CONVERT = 503, /* for want of memory */
};

/* Takes that route's parameters but for the window and `operation_id`. Without `mode`, a format
 * takes what the file has. A zero byte follows `file`. Memory comes from `out->budget`. */
unsigned lf_saved_convert(lf_bytes file, const lf_parameter *parameters, size_t count,
                          const lf_asset *assets, lf_buffer *out);

#endif
