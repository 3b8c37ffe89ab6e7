/* What outlives the process: a line on stderr for each new finding, and with a folder,
 * recent history as saved profiles. On the server thread, or while it is paused.
 *
 * Whatever may block is done on threads that last as long as one write. Nothing here waits for
 * them but `pause` and `finish`, and those for a bounded time. */
#ifndef LF_RECORDER_RECORDER_H
#define LF_RECORDER_RECORDER_H

#include "base/thread.h"
#include "profiler/profiler.h"
#include "recorder/options.h"

#include <locale.h>

typedef struct lf_recorder lf_recorder;

/* Charged to the profiler's client budget. NULL without memory. The CPU time of the writes is
 * added to `account`'s, and `locale` is the one that they print numbers in. */
lf_recorder *lf_recorder_new(lf_profiler *profiler, lf_thread *account, locale_t locale);

/* Before the profiler is destroyed. What a hung write still uses is leaked. Accepts NULL. */
void lf_recorder_free(lf_recorder *self);

/* A change of folder finishes the old one, and begins a new run. */
void lf_recorder_configure(lf_recorder *self, const lf_recorder_options *wanted);

/* The list of output.h. */
lf_bytes lf_recorder_outputs(const lf_recorder *self);

/* Only in the process that has the store. A turn comes after the profiler's and the calls'. */
void lf_recorder_watch(const lf_recorder *self, lf_poll_set *poll_set);
void lf_recorder_turn(lf_recorder *self);

/* One line on stderr at the end of the next turn, even if findings are kept off it. Any bytes. */
void lf_recorder_warn(lf_recorder *self, const char *text);

/* Before an exit stops the sampling: writes the last file and lines, and pauses. */
void lf_recorder_finish(lf_recorder *self);

/* The part of that which writes the lines. */
void lf_recorder_flush_lines(lf_recorder *self);

/* At any time: whether a thread of its own is at work. */
bool lf_recorder_is_writing(const lf_recorder *self);

/* After the server's thread has been joined: joins those here. One that hangs is waited for once,
 * and then left: it holds no lock, so a fork is safe all the same. The next turn resumes. */
void lf_recorder_pause(lf_recorder *self);

/* For a forked child, after a pause: closes what a hung write has open. */
void lf_recorder_abandon(lf_recorder *self);

#endif
