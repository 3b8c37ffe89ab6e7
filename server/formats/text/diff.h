/* A comparison of two runs as text for a terminal: `liveflame diff`. Any thread. */
#ifndef LF_FORMATS_TEXT_DIFF_H
#define LF_FORMATS_TEXT_DIFF_H

#include "analysis/comparison/comparison.h"
#include "formats/text/layout.h"

/* It reorders the comparison's changes. Without memory, the page's buffer has failed. */
void lf_text_diff(lf_page_writer page, lf_comparison *comparison);

#endif
