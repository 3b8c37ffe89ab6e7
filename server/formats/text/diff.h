/* A comparison of two runs as text for a terminal: `liveflame diff`. Any thread. */
#ifndef LF_FORMATS_TEXT_DIFF_H
#define LF_FORMATS_TEXT_DIFF_H

#include "analysis/comparison/comparison.h"

/* Appends it, as `lf_text_report` does. It reorders the comparison's changes and operations. */
void lf_text_diff(lf_comparison *comparison, unsigned width, lf_buffer *out);

#endif
