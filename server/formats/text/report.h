/* A whole profile as a short report for a terminal: findings, the user's own lines, operations, the
 * heaviest functions and the losses. Any thread; it touches neither the store nor the locale. */
#ifndef LF_FORMATS_TEXT_REPORT_H
#define LF_FORMATS_TEXT_REPORT_H

#include "base/status.h"
#include "model/profile.h"

enum { LF_TEXT_MIN_WIDTH = 40, LF_TEXT_WIDTH = 100, LF_TEXT_MAX_WIDTH = 1000 };

struct lf_whole_profile;

/* Appends the report: UTF-8 with no control character but the line feed, in lines of at most
 * `width` columns. `mode` ranks the lines and functions. The waits and awaits come from the other
 * modes, so give it a profile of LF_MODE_ALL where there is one.
 *
 * Its working memory, about 50 bytes a stack and about 80 a frame, comes from `out->budget`.
 * LF_NO_MEMORY if that or `out` ran short. */
lf_status lf_text_report(const struct lf_whole_profile *saved, lf_mode mode, unsigned width,
                         lf_buffer *out);

#endif
