/* The sections of the text report. Each writes nothing if it has nothing to say. Any thread. */
#ifndef LF_FORMATS_TEXT_SECTIONS_H
#define LF_FORMATS_TEXT_SECTIONS_H

#include "analysis/headline.h"
#include "formats/text/layout.h"

void lf_text_findings(lf_page_writer *page, const lf_whole_profile *saved);
void lf_text_headline(lf_page_writer *page, const lf_tally *tally, lf_mode mode);
void lf_text_lines(lf_page_writer *page, lf_tally *tally, lf_mode mode);
void lf_text_threads_and_tasks(lf_page_writer *page, lf_tally *tally); /* of LF_MODE_ALL */
void lf_text_operations(lf_page_writer *page, const lf_whole_profile *saved);
void lf_text_functions(lf_page_writer *page, lf_tally *tally, lf_mode mode);
void lf_text_heap(lf_page_writer *page, lf_tally *tally);
void lf_text_resident(lf_page_writer *page, const lf_whole_profile *saved);

/* Its shares are of the tally's latest count, which must be of that mode. */
void lf_text_imports(lf_page_writer *page, const lf_tally *tally, lf_mode mode);

/* --- For the sections --- */

/* A row with two figures, of which a narrow page has only the first. */
void lf_text_row(lf_page_writer *page, const char *first, const char *second, const char *name,
                 const char *detail);

/* Adds the name of the row's package, and of the function that most of it is in, if any. */
void lf_phrase_package(lf_phrase *phrase, const lf_tally *tally, const lf_headline_row *row);

/* The column at which such a row's name begins. */
unsigned lf_text_indent(const lf_page_writer *page);

/* "time" or "bytes". */
const char *lf_text_unit_title(lf_mode mode);

#endif
