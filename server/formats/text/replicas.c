#include "formats/text/replicas.h"

#include "analysis/comparison/replicas.h"
#include "model/weights.h"

#include <inttypes.h>
#include <math.h>

enum { OUTLIER_ROWS = 5, REPLICA_ROWS = 12 };

static void add_name(lf_phrase *text, const lf_whole_profile *replica, const char *name) {
    const char *host = replica->status.identity.host;
    lf_phrase_add(text, "%s (%s%spid %" PRIu32 ")", name, host ? host : "",
                  host && *host ? ", " : "", replica->status.pid);
}

static void write_outlier(lf_page_writer *page, const lf_whole_profile *replica, const char *name,
                          const lf_outlier *outlier) {
    const lf_mode_info *mode = &lf_mode_table[outlier->mode];
    lf_phrase text = {""};
    add_name(&text, replica, name);
    lf_page_paragraph(page, 2, text.text);
    text = (lf_phrase){""};
    lf_phrase_place(&text, &replica->status.origins, outlier->frame, false);
    lf_phrase_add(&text, " has %s of %s",
                  lf_figure_of_weight(outlier->mode, llrint(fmin(outlier->weight, 1e18))).text,
                  mode->noun);
    if (outlier->operation) {
        lf_phrase_add(&text, " in a call of %s", outlier->operation);
    } else if (mode->aggregation == LF_AGGREGATE_SUM) {
        lf_phrase_add(&text, " a second");
    }
    lf_phrase_add(&text, ", against %s in the others.",
                  outlier->usual > 0
                      ? lf_figure_of_weight(outlier->mode, llrint(fmin(outlier->usual, 1e18))).text
                      : "none");
    lf_page_paragraph(page, 4, text.text);
}

static uint32_t faults_of(const lf_whole_profile *replica) {
    uint32_t count = 0;
    for (uint32_t i = 0; replica->findings && i < replica->findings->finding_count; i++) {
        count += replica->findings->findings[i].ongoing;
    }
    return count;
}

static lf_table_line line_of(const lf_whole_profile *replica, const char *name) {
    const lf_profile *profile = replica->profile;
    lf_time cpu = 0;
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_add_saturating(&cpu, lf_profile_sample(profile, i).weights.of[LF_MODE_CPU]);
    }
    uint64_t calls = 0;
    lf_time p99 = 0;
    for (uint32_t i = 0; replica->operations && i < replica->operations->count; i++) {
        calls += replica->operations->rows[i].count;
        p99 = lf_time_max(p99, replica->operations->rows[i].p99);
    }
    uint64_t resident = 0;
    for (uint32_t i = 0; i < replica->process_count; i++) {
        resident += replica->processes[i].alive ? replica->processes[i].rss % LF_FOREVER : 0;
    }
    lf_figure none = {"-"};
    lf_table_line line = {
        .figures = {profile->sample_count ? lf_figure_of_share(cpu, profile->sampled) : none,
                    lf_figure_of_count(calls), calls ? lf_figure_of_time(p99) : none,
                    resident ? lf_figure_of_bytes((int64_t)(resident % LF_FOREVER)) : none,
                    lf_figure_of_count(faults_of(replica))}};
    add_name(&line.name, replica, name);
    lf_phrase_add(&line.name, "%s", profile->sample_count ? "" : ": no samples");
    return line;
}

static bool is_of_interest(const lf_whole_profile *replicas, uint32_t index,
                           const lf_array *outliers) {
    bool found = faults_of(&replicas[index]) || !replicas[index].profile->sample_count;
    for (uint32_t i = 0; i < outliers->count; i++) {
        found |= ((const lf_outlier *)lf_array_at(outliers, i))->replica == index;
    }
    return found;
}

static void write_table(lf_page_writer *page, const lf_whole_profile *replicas,
                        const char *const *names, uint32_t count, const lf_array *outliers) {
    lf_table_line lines[1 + REPLICA_ROWS] = {
        {{{"CPU"}, {"calls"}, {"worst p99"}, {"resident"}, {"findings"}}, {"replica"}}};
    uint32_t shown = 0;
    for (int wanted = 1; wanted >= 0; wanted--) {
        for (uint32_t i = 0; i < count && shown < REPLICA_ROWS; i++) {
            if (is_of_interest(replicas, i, outliers) == wanted) {
                lines[++shown] = line_of(&replicas[i], names[i]);
            }
        }
    }
    lf_page_heading(page, "Replicas");
    lf_page_table(page, lines, 1 + shown);
    lf_page_more(page, count - shown);
}

void lf_text_replicas(lf_page_writer *page, const lf_whole_profile *replicas,
                      const char *const *names, uint32_t count, lf_mode mode) {
    lf_array outliers = lf_array_of(page->out->budget, sizeof(lf_outlier));
    page->out->failed |= !lf_find_outliers(replicas, count, mode, &outliers);
    lf_phrase title = lf_phrase_of(outliers.count ? "What differs among %s replicas"
                                                  : "No function stands out in any of %s replicas",
                                   lf_figure_of_count(count).text);
    lf_page_paragraph(page, 0, title.text);
    for (uint32_t i = 0; i < outliers.count && i < OUTLIER_ROWS; i++) {
        const lf_outlier *outlier = lf_array_at(&outliers, i);
        write_outlier(page, &replicas[outlier->replica], names[outlier->replica], outlier);
    }
    lf_page_more(page, outliers.count > OUTLIER_ROWS ? outliers.count - OUTLIER_ROWS : 0);
    write_table(page, replicas, names, count, &outliers);
    lf_array_release(&outliers);
    lf_page_heading(page, "All of them together");
}
