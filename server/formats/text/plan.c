/* The text report, which is short enough to be made at once. */
#include "formats/plan.h"
#include "formats/text/report.h"

static void release_text(void *text) {
    lf_buffer_release(text);
}

void lf_plan_report(lf_plan *plan) {
    lf_buffer *text = lf_plan_work(plan, sizeof *text, release_text);
    if (text) {
        const lf_encoding *encoding = &plan->encoding;
        unsigned width = encoding->width ? encoding->width : LF_TEXT_WIDTH;
        text->budget = plan->budget;
        plan->failed = lf_text_report(plan->saved, encoding->mode, width, text) != LF_OK;
        lf_plan_bytes(plan, (lf_bytes){text->data ? text->data : "", text->size}, NULL);
    }
}
