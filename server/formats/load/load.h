/* A saved JSON profile, read back. For the command line, not for a host: it takes memory in
 * proportion to the file, of which cJSON's is under no budget. Any thread. */
#ifndef LF_FORMATS_LOAD_LOAD_H
#define LF_FORMATS_LOAD_LOAD_H

#include "model/whole_profile.h"
#include "store/query/query.h"

typedef struct {
    /* Of this, the window is ignored. For LF_MODE_ALL a file gives the modes that it has. */
    lf_query query;
    bool needs_mode;    /* a file that lacks `needed` is refused, and does not give another */
    lf_mode needed;     /* LF_MODE_ALL: it was saved with all the modes of its release */
    bool prefers_lines; /* by line if the file is, though the query does not insist */
} lf_load_request;

/* Goes on from the file's name: "is empty". */
typedef struct {
    char text[320];
} lf_load_error;

/* A zero byte follows `file`. LF_INVALID: see `error`. Unknown fields are passed over. */
lf_status lf_saved_load(lf_bytes file, const lf_load_request *request, lf_budget *budget,
                        lf_whole_profile *saved, lf_load_error *error);

#endif
