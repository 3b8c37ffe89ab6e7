#include "formats/prometheus.h"

#include "formats/json/writer.h"
#include "model/weights.h"

#include <stdio.h>

/* The metric whose samples are being written. */
typedef struct {
    lf_buffer *out;
    const char *name;
    const char *label; /* or NULL */
} metric;

static void put_words(lf_buffer *out, const char *const *words) {
    for (; *words; words++) {
        lf_buffer_text(out, *words);
    }
}

#define PUT(out, ...) put_words(out, (const char *const[]){__VA_ARGS__, NULL})

static metric declare(lf_buffer *out, const char *name, const char *label, const char *help) {
    const char *ending = strrchr(name, '_');
    bool is_counter = ending && !strcmp(ending, "_total");
    PUT(out, "# HELP liveflame_", name, " ", help, "\n# TYPE liveflame_", name,
        is_counter ? " counter\n" : " gauge\n");
    return (metric){out, name, label};
}

static void put_label(lf_buffer *out, const char *opening, const char *label, const char *value) {
    lf_clean_text space;
    PUT(out, opening, label, "=\"");
    for (const char *at = lf_json_clean(&space, value ? value : ""); *at; at++) {
        lf_buffer_text(out, *at == '\\' || *at == '"' || *at == '\n' ? "\\" : "");
        lf_buffer_append(out, *at == '\n' ? "n" : at, 1);
    }
    lf_buffer_text(out, "\"");
}

static void begin_sample(metric self, const char *value) {
    PUT(self.out, "liveflame_", self.name);
    if (self.label) {
        put_label(self.out, "{", self.label, value);
    }
    lf_buffer_text(self.out, self.label ? "} " : " ");
}

static void put_whole(metric self, const char *label_value, uint64_t number) {
    begin_sample(self, label_value);
    lf_buffer_integer(self.out, (int64_t)number);
    lf_buffer_text(self.out, "\n");
}

static void put_real(metric self, const char *label_value, double number) {
    begin_sample(self, label_value);
    lf_json_millionths(self.out, lf_millionths_of(number));
    lf_buffer_text(self.out, "\n");
}

static double seconds_of(lf_time duration) {
    return (double)duration / LF_SECOND;
}

/* A tag's key becomes a label's name, which has only letters, digits and underscores. */
typedef struct {
    char text[128];
} label_name;

static label_name name_of_tag(const char *key) {
    label_name name;
    (void)snprintf(name.text, sizeof name.text, "tag_%s", key);
    for (char *at = name.text; *at; at++) {
        bool is_letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (!is_letter && (*at < '0' || *at > '9')) {
            *at = '_';
        }
    }
    return name;
}

static void put_identity(lf_buffer *out, const lf_identity *identity) {
    put_label(out, ",", "service", identity->service);
    put_label(out, ",", "host", identity->host);
    put_label(out, ",", "version", identity->version);
    for (uint32_t i = 0; i < identity->tag_count; i++) {
        label_name name = name_of_tag(identity->tags[i].key);
        /* A name that comes twice would have the whole scrape refused. */
        uint32_t first = 0;
        while (strcmp(name_of_tag(identity->tags[first].key).text, name.text) != 0) {
            first++;
        }
        if (first == i) {
            put_label(out, ",", name.text, identity->tags[i].value);
        }
    }
}

static void put_status(lf_buffer *out, const lf_server_status *status) {
    declare(out, "info", NULL, "What is being profiled, and how. Always 1.");
    put_label(out, "liveflame_info{", "python", status->python);
    put_label(out, ",", "command", status->command);
    put_label(out, ",", "capture", status->sampler.capture);
    put_identity(out, &status->identity);
    lf_buffer_text(out, "} 1\n");

    put_whole(declare(out, "sampling", NULL, "Whether samples are being taken."), NULL,
              status->sampling);
    put_whole(declare(out, "requested_hertz", NULL, "The rate that was asked for."), NULL,
              status->hz);
    put_real(declare(out, "achieved_hertz", NULL, "The rate reached in the last seconds."), NULL,
             status->sampler.achieved_hz);
    put_whole(declare(out, "samples_total", NULL, "Stacks taken."), NULL, status->counters.samples);
    metric lost = declare(out, "lost_total", "reason", "Losses of detail.");
    for (int i = 0; i < LF_LOSS_COUNT; i++) {
        put_whole(lost, lf_loss_names[i], status->counters.lost[i]);
    }
    put_whole(lost, LF_LABEL_LOSS_NAME, status->counters.labels_folded);
    if (status->counters.is_pushing) {
        put_whole(lost, LF_PUSH_LOSS_NAME, status->counters.pushes_lost);
        put_whole(declare(out, "pushes_total", NULL, "Requests that the OTLP receiver took."), NULL,
                  status->counters.pushes);
    }
    put_real(
        declare(out, "overhead_ratio", NULL, "The profiler's own CPU use, as a share of one core."),
        NULL, status->sampler.cpu_share);
    put_whole(declare(out, "memory_bytes", NULL, "What the profiler keeps."), NULL,
              status->memory_bytes);
    put_whole(declare(out, "memory_limit_bytes", NULL, "The cap on what the profiler keeps."), NULL,
              status->memory_limit_bytes);
}

static void put_processes(lf_buffer *out, const lf_whole_profile *recent) {
    uint64_t alive = 0;
    uint64_t silent = 0;
    for (uint32_t i = 0; i < recent->process_count; i++) {
        alive += recent->processes[i].alive;
        silent += recent->processes[i].alive && recent->processes[i].silent;
    }
    put_whole(declare(out, "processes", NULL, "Living processes."), NULL, alive);
    put_whole(declare(out, "silent_processes", NULL, "Living processes that send no samples."),
              NULL, silent);
}

static void put_memory(lf_buffer *out, const lf_whole_profile *recent) {
    lf_record_memory sum = {0};
    for (uint32_t i = 0; i < recent->process_count; i++) {
        const lf_record_memory *each = &recent->processes[i].memory;
        if (!recent->processes[i].alive) {
            continue;
        }
        sum.resident += each->resident;
        sum.allocated += each->allocated;
        if (each->limit && (!sum.limit || each->time > sum.time)) {
            sum.time = each->time;
            sum.limit = each->limit;
            sum.limit_used = each->limit_used;
        }
#define ADD_KIND(name, title) sum.name += each->name;
        LF_MEMORY_KINDS(ADD_KIND)
#undef ADD_KIND
    }
    if (sum.resident) {
        put_whole(declare(out, "heap_bytes", NULL, "Sampled memory that is still allocated."), NULL,
                  sum.allocated);
        metric kinds =
            declare(out, "resident_by_kind_bytes", "kind", "Resident memory, by what it holds.");
#define PUT_KIND(name, title) put_whole(kinds, #name, sum.name);
        LF_MEMORY_KINDS(PUT_KIND)
#undef PUT_KIND
    }
    if (sum.limit) {
        put_whole(
            declare(out, "container_limit_bytes", NULL, "The control group's limit on memory."),
            NULL, sum.limit);
        put_whole(declare(out, "container_used_bytes", NULL,
                          "What counts against that limit, without the page cache."),
                  NULL, sum.limit_used);
    }
}

static void put_findings(lf_buffer *out, const lf_finding_list *findings, const uint64_t *made) {
    metric all = declare(out, "findings_total", "kind", "Findings made.");
    for (lf_finding_kind kind = 0; kind < LF_FINDING_KINDS; kind++) {
        put_whole(all, lf_finding_kind_name(kind), made[kind]);
    }
    metric ongoing = declare(out, "ongoing_findings", "kind", "Findings that are not over.");
    for (lf_finding_kind kind = 0; kind < LF_FINDING_KINDS; kind++) {
        uint64_t count = 0;
        for (uint32_t i = 0; i < findings->finding_count; i++) {
            const lf_finding_row *row = &findings->findings[i];
            count += row->ongoing && !strcmp(row->kind, lf_finding_kind_name(kind));
        }
        put_whole(ongoing, lf_finding_kind_name(kind), count);
    }
}

static void put_timeline(lf_buffer *out, const lf_timeline_chart *timeline) {
    static const char *const metrics[LF_TRACKS][2] = {
        [LF_TRACK_CPU] = {"cpu_ratio", "Seconds of CPU a second, in the last minute."},
        [LF_TRACK_THROTTLED] =
            {"throttled_ratio",
             "Seconds held back by the container's quota a second, in the last minute."},
        [LF_TRACK_GIL_WAIT] = {"gil_wait_ratio",
                               "Seconds of waiting for the GIL a second, in the last minute."},
        [LF_TRACK_GC] = {"gc_ratio",
                         "Seconds in the garbage collector a second, in the last minute."},
        [LF_TRACK_LOOP_BLOCKED] =
            {"loop_blocked_ratio",
             "Seconds with an event loop blocked a second, in the last minute."},
        [LF_TRACK_RSS] = {"resident_bytes", "The peak of resident memory in the last minute."},
        [LF_TRACK_THREADS] = {"threads", "The peak of threads in the last minute."},
        [LF_TRACK_TASKS] = {"tasks", "The peak of tasks and greenlets in the last minute."},
    };
    lf_time span = timeline->to - timeline->from;
    for (int track = 0; track < LF_TRACKS && timeline->column_count && span > 0; track++) {
        lf_time sum = 0;
        int64_t peak = LF_UNMEASURED;
        for (uint32_t i = 0; i < timeline->column_count; i++) {
            int64_t value = lf_chart_track(timeline, track)[i];
            lf_add_saturating(&sum, lf_time_max(value, 0));
            peak = value > peak ? value : peak;
        }
        metric self = declare(out, metrics[track][0], NULL, metrics[track][1]);
        if (track < LF_FIRST_PEAK) {
            put_real(self, NULL, (double)sum / (double)span);
        } else if (peak != LF_UNMEASURED) {
            put_whole(self, NULL, (uint64_t)peak);
        }
    }
}

static void put_operations(lf_buffer *out, const lf_operation_table *table) {
    enum { RATE, CPU, P50, P99, FIGURES };
    static const char *const metrics[FIGURES][2] = {
        {"operation_rate_hertz", "Calls that ended a second, in the last minute."},
        {"operation_cpu_ratio", "Seconds of CPU a second, in the last minute."},
        {"operation_p50_seconds", "The median latency in the last minute."},
        {"operation_p99_seconds", "The 99th percentile of latency in the last minute."},
    };
    double span = seconds_of(table->to - table->from);
    for (int figure = 0; figure < FIGURES && table->count && span > 0; figure++) {
        metric self = declare(out, metrics[figure][0], "operation", metrics[figure][1]);
        for (uint32_t i = 0; i < table->count && i < LF_METRICS_OPERATIONS; i++) {
            const lf_operation_row *row = &table->rows[i];
            const double figures[FIGURES] = {(double)row->count / span, seconds_of(row->cpu) / span,
                                             seconds_of(row->p50), seconds_of(row->p99)};
            if (row->count || figure < P50) {
                put_real(self, row->name, figures[figure]);
            }
        }
    }
}

void lf_encode_metrics(lf_buffer *out, const lf_whole_profile *recent,
                       const uint64_t made[LF_FINDING_KINDS]) {
    put_status(out, &recent->status);
    put_processes(out, recent);
    put_memory(out, recent);
    put_findings(out, recent->findings, made);
    put_timeline(out, recent->timeline);
    put_operations(out, recent->operations);
}
