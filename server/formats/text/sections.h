/* The parts of the report. Inside text; any thread. */
#ifndef LF_FORMATS_TEXT_SECTIONS_H
#define LF_FORMATS_TEXT_SECTIONS_H

#include "analysis/tally.h"
#include "formats/text/layout.h"

/* These come of the samples. */
void lf_text_lines(lf_page_writer *page, lf_tally *tally, lf_mode mode);
void lf_text_waits(lf_page_writer *page, lf_tally *tally);
void lf_text_awaits(lf_page_writer *page, lf_tally *tally);
void lf_text_entries(lf_page_writer *page, lf_tally *tally);
void lf_text_functions(lf_page_writer *page, lf_tally *tally, lf_mode mode);

#endif
