/* A whole profile, as a saved file holds it: plain data, gathered from the profiler (see
 * profiler/whole_profile.h) or loaded from a file. One thread at a time.
 *
 * A point in time is Unix microseconds, and a duration is microseconds.  */
#ifndef LF_MODEL_WHOLE_PROFILE_H
#define LF_MODEL_WHOLE_PROFILE_H

#include "model/charts.h"
#include "model/lists.h"
#include "model/process.h"
#include "model/server_status.h"

/* A file that frames name. */
typedef struct {
    const char *file;
    const char *note; /* why there is no text, or NULL */
    lf_bytes text;    /* meant to be UTF-8 */
    bool changed;     /* since the program started */
} lf_source;

/* Any part may be NULL, if the format has no use for it or the file lacked it. */
typedef struct lf_whole_profile {
    /* Of this, a file holds pid, python, command, hz, tick_hz, the capture and the losses. Its
     * `origins` serve the frames of every part. */
    lf_server_status status;

    const lf_profile *profile; /* unless of LF_MODE_ALL, JSON has nothing of what follows */
    const lf_finding_list *findings;
    const lf_thread_list *threads;
    const lf_task_list *tasks; /* a file has its totals and groups */
    const lf_timeline_chart *timeline;
    const lf_operation_table *operations;
    const lf_process_row *processes; /* here their times are Unix too */
    uint32_t process_count;

    /* Each is only for the reply of its own route; no file holds them. */
    const lf_source *source;
    const lf_lanes *lanes;

    /* Frees all that it points to; NULL if that is borrowed. */
    void (*release)(struct lf_whole_profile *saved);
    void *owner; /* for `release` */
} lf_whole_profile;

static inline void lf_whole_profile_release(lf_whole_profile *saved) {
    if (saved->release) {
        saved->release(saved);
    }
    *saved = (lf_whole_profile){0};
}

#endif
