/* A profile rearranged into pprof's tables, before any byte is written. Inside formats; one thread
 * at a time. The id of a location or function is one more than its index. */
#ifndef LF_FORMATS_PPROF_H
#define LF_FORMATS_PPROF_H

#include "base/table.h"
#include "formats/sample_types.h"

/* What Pyroscope takes by default: its cap on a profile's samples, and, since that is below its cap
 * on a profile's size, the bytes that it lets in at once. */
enum { LF_SCRAPE_SAMPLES = 16000, LF_SCRAPE_BYTES = 2000000 };

/* The first strings, in this order. */
typedef enum {
    LF_WORD_EMPTY,
    LF_WORD_THREAD,
    LF_WORD_THREAD_ID,
    LF_WORD_PID,
    LF_WORD_STATE,
    LF_WORD_COMMAND,
    LF_WORDS,
} lf_pprof_word;

typedef struct {
    lf_row row;
    uint64_t hash; /* the key; the next free number if two texts share one */
    const char *text;
} lf_pprof_string;

typedef struct {
    uint32_t name; /* strings */
    uint32_t file;
    int32_t first_line;
} lf_pprof_function;

typedef struct {
    uint32_t function; /* an index */
    int32_t line;
    uint64_t address; /* 0, but in a profile of Go's */
} lf_pprof_location;

/* In each label, 0 is none. */
typedef struct {
    uint32_t stack;  /* LF_NONE for [overflow] */
    uint32_t thread; /* a string */
    uint32_t thread_id;
    uint32_t pid;    /* in a scrape, a string: Pyroscope drops the labels that are numbers */
    uint32_t state;  /* a string */
    uint32_t labels; /* one more than the index of a set */
} lf_pprof_key;

typedef struct {
    lf_row row;
    lf_pprof_key key;
    lf_weight rank;      /* its weight of the main type */
    lf_weight weights[]; /* of the tables' `modes` */
} lf_pprof_sample;

typedef struct {
    const lf_profile *profile;
    lf_table strings;       /* lf_pprof_string */
    lf_table functions;     /* lf_row, then lf_pprof_function */
    lf_array locations;     /* lf_pprof_location */
    lf_table samples;       /* lf_pprof_sample; the index is void once they are arranged */
    lf_array location_ids;  /* uint32_t by frame, and last that of [overflow]; 0 if unused */
    lf_array label_strings; /* uint32_t: a key and a value for each of the profile's labels */
    lf_array made_texts;    /* char: the comments, and what a scrape has for the profile's texts */
    lf_sample_types types;
    lf_modes modes;                               /* that the types are of */
    uint32_t type_names[LF_MAX_SAMPLE_TYPES + 1]; /* strings; that of the period is last */
    uint32_t type_units[LF_MAX_SAMPLE_TYPES + 1];
    uint32_t comments[LF_MAX_TAGS + 4]; /* strings: where it came from, and its filters */
    uint32_t comment_count;
    lf_go_profile go;
    bool is_scraped;
    char command[256];
    size_t size; /* a bound on the bytes of what has been kept */
    bool failed;
} lf_pprof;

/* `self` starts zeroed, and must then stay where it is. False without memory; release it either
 * way. A `scraped` profile has no label that is new for each thread, and none whose name Prometheus
 * would refuse. It keeps within the limits above: first by doing without the pid and thread, and
 * then by way of [overflow]. */
bool lf_pprof_arrange(lf_pprof *self, lf_budget *budget, const lf_whole_profile *saved,
                      const lf_encoding *encoding);

void lf_pprof_release(lf_pprof *self);

#endif
