#include "formats/plan.h"

lf_planner lf_plan_otlp, lf_plan_folded, lf_plan_pprof, lf_plan_speedscope, lf_plan_html,
    lf_plan_report;
lf_planner lf_plan_threads, lf_plan_tasks, lf_plan_findings, lf_plan_lanes, lf_plan_processes;
lf_planner lf_plan_operations, lf_plan_source, lf_plan_memory;

const lf_format_info lf_format_table[LF_FORMATS] = {
    [LF_FORMAT_JSON] = {lf_plan_json, "json", "JSON profile",
                        "Every mode, to open or compare later", ".json", LF_JSON_TYPE,
                        .modes = LF_TAKES_ANY_MODE},
    [LF_FORMAT_FOLDED] = {lf_plan_folded, "folded", "Folded stacks", "For other flame graph tools",
                          ".folded", .type = LF_TEXT_TYPE},
    [LF_FORMAT_PPROF] = {lf_plan_pprof, "pprof", "pprof", "For go tool pprof, Pyroscope and Parca",
                         ".pb.gz", "application/octet-stream", .is_attachment = true,
                         .is_binary = true, .is_detailed = true},
    [LF_FORMAT_SPEEDSCOPE] = {lf_plan_speedscope, "speedscope", "speedscope",
                              "One profile a thread", ".speedscope.json", LF_JSON_TYPE,
                              .is_attachment = true},
    /* It must be an attachment: under our Content-Security-Policy it would not run. */
    [LF_FORMAT_HTML] = {lf_plan_html, "html", "Offline page",
                        "This viewer in one file, with every mode", ".html",
                        "text/html; charset=utf-8", LF_TAKES_ALL_MODES, .is_attachment = true,
                        .needs_page = true},
    [LF_FORMAT_TEXT] = {lf_plan_report, "text", "Text report", "For a terminal or a chat", ".txt",
                        LF_TEXT_TYPE, LF_TAKES_ALL_RANKS_ONE, .has_width = true},
    [LF_FORMAT_OTLP] = {lf_plan_otlp, "otlp", "OTLP",
                        "OpenTelemetry's request, with links to spans", ".otlp",
                        "application/x-protobuf", LF_TAKES_ANY_MODE, .is_attachment = true,
                        .is_binary = true, .is_detailed = true, .has_links = true},
    [LF_FORMAT_THREADS] = {.plan = lf_plan_threads},
    [LF_FORMAT_TASKS] = {.plan = lf_plan_tasks},
    [LF_FORMAT_FINDINGS] = {.plan = lf_plan_findings},
    [LF_FORMAT_LANES] = {.plan = lf_plan_lanes},
    [LF_FORMAT_PROCESSES] = {.plan = lf_plan_processes},
    [LF_FORMAT_MEMORY] = {.plan = lf_plan_memory},
    [LF_FORMAT_OPERATIONS] = {.plan = lf_plan_operations},
    [LF_FORMAT_TIMELINE] = {.plan = lf_plan_timeline},
    [LF_FORMAT_SOURCE] = {.plan = lf_plan_source},
};
