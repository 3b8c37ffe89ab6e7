/* The section that divides resident memory. */
#include "base/sort.h"
#include "formats/text/sections.h"

#include <inttypes.h>

typedef struct {
    const char *title;
    uint64_t bytes;
} memory_part;

static int largest_first(const void *left, const void *right) {
    const memory_part *a = left;
    const memory_part *b = right;
    return a->bytes != b->bytes ? LF_COMPARE(b->bytes, a->bytes) : strcmp(a->title, b->title);
}

static lf_weight bounded(uint64_t bytes) {
    return bytes < (uint64_t)LF_FOREVER ? (lf_weight)bytes : LF_FOREVER;
}

/* Of one process, since a sum would count the pages that workers share many times. */
void lf_text_resident(lf_page_writer *page, const lf_whole_profile *saved) {
    const lf_process_row *largest = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < saved->process_count; i++) {
        const lf_process_row *each = &saved->processes[i];
        if (each->memory.resident && (each->alive || each->died || saved->process_count == 1)) {
            count++;
            largest = !largest || each->memory.resident > largest->memory.resident ? each : largest;
        }
    }
    if (!largest) {
        return;
    }
    const lf_record_memory *memory = &largest->memory;
    lf_phrase text = {""};
    if (saved->process_count > 1) {
        lf_phrase_add(&text, "Process %" PRIu32 "%s%s: ", largest->pid,
                      count > 1 ? ", the largest" : "", largest->died ? ", before it died" : "");
    }
    lf_phrase_add(&text, "%s, and at its peak %s.",
                  lf_figure_of_bytes(bounded(memory->resident)).text,
                  lf_figure_of_bytes(bounded(memory->peak)).text);
    if (memory->limit) {
        lf_phrase_add(&text, " Of the limit of %s, %s is in use.",
                      lf_figure_of_bytes(bounded(memory->limit)).text,
                      lf_figure_of_share(bounded(memory->limit_used), bounded(memory->limit)).text);
    }
    lf_page_heading(page, "Resident memory");
    lf_page_paragraph(page, 2, text.text);

#define PART(name, title) {title, memory->name},
    memory_part parts[] = {LF_MEMORY_KINDS(PART)};
#undef PART
    size_t kinds = sizeof parts / sizeof *parts;
    lf_sort(parts, kinds, sizeof *parts, largest_first);
    for (size_t i = 0; i < kinds && parts[i].bytes > memory->resident / 50; i++) {
        lf_weight bytes = bounded(parts[i].bytes);
        lf_text_row(page, lf_figure_of_bytes(bytes).text,
                    lf_figure_of_share(bytes, bounded(memory->resident)).text, parts[i].title, "");
    }
}
