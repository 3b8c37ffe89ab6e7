/* The offline page: the dashboard as one file, with the JSON profile in place of a marker. */
#include "formats/stages.h"

void lf_stages_for_html(lf_stages *stages) {
    static const char marker[] = "LIVEFLAME_PROFILE";
    lf_bytes page = stages->encoding.page;
    const char *found = page.size ? memmem(page.data, page.size, marker, strlen(marker)) : NULL;
    if (!found) {
        stages->failed = true;
        return;
    }
    const char *rest = found + strlen(marker);
    stages->is_in_script = true;
    lf_stages_add(stages, (lf_stage){.text = {page.data, (size_t)(found - page.data)}});
    lf_stages_for_json(stages);
    lf_stages_add(stages, (lf_stage){.text = {rest, (size_t)(page.data + page.size - rest)}});
}
