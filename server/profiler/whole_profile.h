/* Copies a profile, and what goes with it, out of the profiler. Server thread only.
 * All is charged to the profiler's budget for answers, and then no longer depends on the store. */
#ifndef LF_PROFILER_WHOLE_PROFILE_H
#define LF_PROFILER_WHOLE_PROFILE_H

#include "formats/encoder.h"
#include "profiler/collection.h"

/* Where the samples come from. */
typedef struct {
    lf_query query;
    uint64_t operation_id;   /* if not 0: that call, and the query's window is ignored */
    lf_recording *recording; /* if not NULL: that, and of the query only `mode` and `pid` count */
} lf_query_scope;

/* The parts of an lf_whole_profile, beside its status. */
enum {
    LF_PART_PROFILE = 1 << 0,
    LF_PART_CURRENT = 1 << 1, /* the threads and the groups of tasks */
    LF_PART_FINDINGS = 1 << 2,
    LF_PART_TIMELINE = 1 << 3, /* these two: of the profile's window, or else of the query's */
    LF_PART_OPERATIONS = 1 << 4,
    LF_PART_PROCESSES = 1 << 5,
    LF_PARTS_ALL = (1 << 6) - 1,
};

enum { LF_DEFAULT_POINTS = 300 };

/* Keeps the next answer small: takes all but `left` bytes of what is free, and returns what to give
 * back afterwards. */
size_t lf_hold_back(lf_budget *budget, size_t left);

/* Fills `saved`, which is then the caller's to release. LF_PART_CURRENT comes without the tasks.
 * LF_INVALID: no call with that `operation_id` is kept. */
lf_status lf_copy_parts(lf_profiler *profiler, const lf_query_scope *scope, unsigned parts,
                        lf_whole_profile *saved);

/* As `lf_collect`, of all that an encoder of that query needs. */
bool lf_collect_for(lf_collection *collection, const lf_query *query);

/* After that: gathers all the parts for LF_MODE_ALL, and else the profile alone, and makes their
 * encoder. It gives up the lightest stacks if that is what it takes. `source` may be NULL. */
lf_status lf_make_encoder(lf_collection *collection, const lf_query_scope *scope,
                          const lf_encoding *encoding, const lf_source *source,
                          lf_encoder **encoder);

#endif
