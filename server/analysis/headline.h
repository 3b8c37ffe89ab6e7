/* Where a profile's weight goes, in the terms of the application: its operations, and in them the
 * user's lines, classes and templates, or else the libraries' packages. The page ranks what it
 * shows by itself, so tests/rule_vectors.json holds it to the same answers. Any thread. */
#ifndef LF_ANALYSIS_HEADLINE_H
#define LF_ANALYSIS_HEADLINE_H

#include "analysis/tally.h"
#include "base/table.h"

typedef enum {
    LF_HEADLINE_OPERATIONS, /* by operation */
    LF_HEADLINE_PARTS,      /* by operation, and in that by the user's frame or else the package */
    LF_HEADLINE_PACKAGES,   /* what the libraries have under `line`, by operation and package */
    LF_HEADLINE_IMPORTS,    /* imports outside operations, by the package that is imported */
} lf_headline_kind;

typedef struct {
    lf_headline_kind kind;
    lf_mode mode;
    uint32_t line; /* a frame of the user's, or LF_NONE for what is under none */
} lf_headline_query;

typedef struct {
    lf_row row;
    uint64_t hash;         /* the key */
    const char *operation; /* or NULL */
    uint32_t frame;        /* the user's, or one of the package; LF_NONE for a whole operation */
    bool is_package;
    lf_weight weight;
    lf_time cpu;
    lf_vote callee; /* of a package, by what does not run: the report lists the functions that do */
} lf_headline_row;

/* An array of lf_headline_row, heaviest first, for the caller to release. Wall time includes the
 * operations' awaits. Without memory it sets `*failed`. */
lf_array lf_headline(const lf_tally *tally, lf_headline_query query, bool *failed);

/* The name of the frame's package, such as "django"; or of the frame, if it is in none. */
lf_origin lf_package_name(const lf_origins *origins, const lf_frame *frame);

#endif
