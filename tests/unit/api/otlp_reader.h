/* Reads an OTLP profiles request. Whatever is wrong aborts. It shares no code with the writer. */
#ifndef LF_TEST_OTLP_READER_H
#define LF_TEST_OTLP_READER_H

#include "base/buffer.h"

/* Until the next call. A line of the resource's attributes; then for each profile a line such as
 * "cpu/nanoseconds every 10000000", and one for each sample: "main:2;work:11 20000000
 * thread.name=worker", and last " link=TRACE/SPAN" with the first byte of each id. */
const char *read_otlp(lf_bytes request);

#endif
