/* The two answers that are series over time: the lanes of threads, and the timeline. Read-only
 * plain data; one thread at a time. A point in time is Unix microseconds. */
#ifndef LF_MODEL_CHARTS_H
#define LF_MODEL_CHARTS_H

#include "model/profile.h"

/* A lane has a series for each lf_state, and then one for holding the GIL. */
enum { LF_SERIES_GIL = LF_STATE_COUNT, LF_SERIES, LF_MAX_COLUMNS = 122 };

/* The series of a timeline. The first five are microseconds within a column, summed over the
 * processes; but those share a cgroup, so its throttling counts once. The last three are the
 * column's peak of the sum over the processes, or LF_UNMEASURED. */
typedef enum {
    LF_TRACK_CPU,
    LF_TRACK_THROTTLED,
    LF_TRACK_GIL_WAIT,
    LF_TRACK_GC,
    LF_TRACK_LOOP_BLOCKED,
    LF_TRACK_RSS, /* bytes */
    LF_TRACK_THREADS,
    LF_TRACK_TASKS,
    LF_TRACKS,
} lf_track;

enum { LF_FIRST_PEAK = LF_TRACK_RSS, LF_UNMEASURED = -1, LF_MAX_POINTS = 4000 };

typedef struct {
    lf_time from;
    lf_time to;
    const lf_time *edges; /* one more than columns */
    const lf_time *cells; /* see lf_lanes_series */
    uint32_t column_count;
    const lf_thread_row *threads; /* one for each lane */
    uint32_t thread_count;
    uint32_t lanes_omitted;
    lf_time lane_totals[LF_SERIES]; /* the omitted ones' included */
} lf_lanes;

typedef struct {
    lf_time from;
    lf_time to;
    lf_time resolution;   /* the widest column */
    const lf_time *edges; /* one more than columns */
    const int64_t *cells; /* see lf_chart_track */
    uint32_t column_count;
} lf_timeline_chart;

/* Microseconds, by column. */
static inline const lf_time *lf_lanes_series(const lf_lanes *lanes, uint32_t lane,
                                             uint32_t series) {
    return lanes->cells + ((size_t)lane * LF_SERIES + series) * lanes->column_count;
}

/* By column. */
static inline const int64_t *lf_chart_track(const lf_timeline_chart *timeline, lf_track track) {
    return timeline->cells + (size_t)track * timeline->column_count;
}

#endif
