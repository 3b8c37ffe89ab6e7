/* The two small replies: the status and an error. Any thread.
 * Text may be any bytes: it is cleaned to UTF-8, and cut to 1,024 bytes. */
#ifndef LF_FORMATS_JSON_STATUS_H
#define LF_FORMATS_JSON_STATUS_H

#include "model/server_status.h"

/* Each appends one JSON object, or sets `out->failed`. */
void lf_encode_status(lf_buffer *out, const lf_server_status *status);
void lf_encode_error(lf_buffer *out, const char *code, const char *message);

#endif
