/* The table of formats. The parameters, the replies' headers, the command line and the page all
 * learn them from here. Any thread. */
#ifndef LF_FORMATS_FORMATS_H
#define LF_FORMATS_FORMATS_H

#include <stdbool.h>

#define LF_JSON_TYPE "application/json"
#define LF_TEXT_TYPE "text/plain; charset=utf-8"

typedef enum {
    /* The exports: what the parameter `format` can name. */
    LF_FORMAT_JSON,
    LF_FORMAT_FOLDED,
    LF_FORMAT_PPROF,
    LF_FORMAT_SPEEDSCOPE,
    LF_FORMAT_HTML,
    LF_FORMAT_TEXT,
    LF_FORMAT_OTLP,
    LF_EXPORTS,

    /* The replies that have one part of an lf_whole_profile. */
    LF_FORMAT_THREADS = LF_EXPORTS,
    LF_FORMAT_TASKS,
    LF_FORMAT_FINDINGS,
    LF_FORMAT_LANES,
    LF_FORMAT_PROCESSES,
    LF_FORMAT_MEMORY, /* of the processes */
    LF_FORMAT_OPERATIONS,
    LF_FORMAT_TIMELINE,
    LF_FORMAT_SOURCE, /* also needs `profile`, by line */
    LF_FORMATS,
} lf_format;

typedef enum {
    LF_TAKES_ONE_MODE,
    LF_TAKES_ANY_MODE,      /* one, or all */
    LF_TAKES_ALL_MODES,     /* all, whichever was asked for */
    LF_TAKES_ALL_RANKS_ONE, /* all, with the requested one first */
} lf_format_modes;

struct lf_stages;

/* Of a reply that is no export, only `add_stages` is set. */
typedef struct {
    void (*add_stages)(struct lf_stages *stages); /* see stages.h */
    const char *name;
    const char *title;
    const char *description;
    const char *extension;
    const char *type;
    lf_format_modes modes;
    bool is_attachment;
    bool is_binary;
    bool has_width;
    bool is_detailed; /* by state and labels, and by line unless `lines` says otherwise */
    bool needs_page;
    bool has_lists; /* of processes, findings and the like, if it is of LF_MODE_ALL */
    bool has_links; /* to the spans of traces */
} lf_format_info;

extern const lf_format_info lf_format_table[LF_FORMATS];

/* Whether a file of it is best saved with every mode. */
static inline bool lf_format_holds_all_modes(const lf_format_info *format) {
    return format->modes == LF_TAKES_ANY_MODE || format->modes == LF_TAKES_ALL_MODES;
}

#endif
