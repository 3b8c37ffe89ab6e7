/* The offline page: the dashboard as one file, with the JSON profile in place of a marker. */
#include "formats/plan.h"

void lf_plan_html(lf_plan *plan) {
    static const char marker[] = "LIVEFLAME_PROFILE";
    lf_bytes page = plan->encoding.page;
    const char *found = page.size ? memmem(page.data, page.size, marker, strlen(marker)) : NULL;
    if (!found) {
        plan->failed = true;
        return;
    }
    const char *rest = found + strlen(marker);
    plan->is_in_script = true;
    lf_plan_bytes(plan, (lf_bytes){page.data, (size_t)(found - page.data)}, NULL);
    lf_plan_json(plan);
    lf_plan_bytes(plan, (lf_bytes){rest, (size_t)(page.data + page.size - rest)}, NULL);
}
