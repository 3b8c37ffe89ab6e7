/* What a profiled launcher passes on through an exec, so that the Python it becomes is profiled
 * too. Any program gets the variables that `run -- COMMAND` sets. Our own interpreter also gets the
 * history, and liveflame/_boot/preload.c, which starts the profiler whatever Python's flags and
 * environment are. Any thread; not the signal handler. */
#ifndef LF_EXEC_H
#define LF_EXEC_H

#include "base/buffer.h"
#include "base/clock.h"

/* `variables` is NAME=VALUE words with their terminators. Both are copied. Until this is called,
 * nothing is passed on. */
bool lf_exec_configure(lf_bytes variables, const char *preload);

typedef struct {
    char *const *environment; /* the caller's, until `lf_exec_prepare` has added to it */
    lf_buffer pointers;
    lf_buffer words;
    int history; /* a file in memory, or -1 */
} lf_exec;

/* Saves the profile by the deadline. `path` may be NULL. */
void lf_exec_prepare(lf_exec *exec, const char *path, char *const *arguments, lf_time deadline);

/* After an exec that has failed: profiling goes on. */
void lf_exec_cancel(lf_exec *exec);

/* Whether the launcher that became this program has passed its history on. */
bool lf_exec_has_carried_history(void);

/* The history from before the exec that started this program, if there is any. */
void lf_exec_take_history(void (*take)(lf_bytes history));

#endif
