/* Reads a pprof, with the checks that Parca and Pyroscope make. Whatever is wrong aborts, so the
 * fuzzer uses it too. It shares no code with the writer. */
#ifndef LF_TEST_PPROF_READER_H
#define LF_TEST_PPROF_READER_H

#include "base/buffer.h"

typedef struct {
    size_t size; /* once inflated */
    size_t samples;
    int64_t periods; /* the sums of the first two values */
    int64_t nanoseconds;
    int64_t time;
    int64_t duration;
    int64_t period;
    uint64_t addresses; /* the sum of the locations' */

    /* Until the next call. A line for each type, "cpu/nanoseconds", that of the period last; then
     * one for each sample, "main app.py:1:2;work app.py:10:11 2 20000000 thread=worker pid#7";
     * and one for each comment, after "# ". */
    const char *text;
} pprof_summary;

pprof_summary read_pprof(lf_bytes gzipped);

#endif
