/* Numbers as people read them, in ASCII and whatever the locale. Any thread. */
#ifndef LF_ANALYSIS_FIGURE_TEXT_H
#define LF_ANALYSIS_FIGURE_TEXT_H

#include "base/clock.h"
#include "model/modes.h"

typedef struct {
    char text[32];
} lf_figure;

/* Three digits and a unit. */
lf_figure lf_figure_of_time(lf_time duration);
lf_figure lf_figure_of_bytes(int64_t amount);
lf_figure lf_figure_of_weight(lf_mode mode, lf_weight weight);
lf_figure lf_figure_of_share(lf_weight part, lf_weight whole);
lf_figure lf_figure_of_count(uint64_t count);
lf_figure lf_figure_of_date(lf_time unix_time);

/* "2.5", "3" or "120", of a number that is not negative. */
lf_figure lf_figure_of_tenths(double number);

#endif
