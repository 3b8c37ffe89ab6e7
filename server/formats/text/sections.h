/* The parts of the report. Inside text; any thread. */
#ifndef LF_FORMATS_TEXT_SECTIONS_H
#define LF_FORMATS_TEXT_SECTIONS_H

#include "formats/text/layout.h"
#include "formats/text/tally.h"

/* "CPU", "wall", and so on. */
const char *lf_text_mode_name(lf_mode mode);

/* These come of the samples. */
void lf_text_lines(lf_page_writer *page, lf_tally *tally, lf_mode mode);
void lf_text_waits(lf_page_writer *page, lf_tally *tally);
void lf_text_awaits(lf_page_writer *page, lf_tally *tally);
void lf_text_entries(lf_page_writer *page, lf_tally *tally);
void lf_text_functions(lf_page_writer *page, lf_tally *tally, lf_mode mode);

#endif
