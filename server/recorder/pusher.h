/* Sends each ten seconds of history to an OTLP receiver. A profile that cannot go yet waits in a
 * bounded queue, and is counted as lost if it never does. On the server thread, or while it is
 * paused; only in the process that has the store.
 *
 * Each request is an I/O job. Unlike others it calls libraries that take locks, so it has a fork
 * gate of its own. */
#ifndef LF_RECORDER_PUSHER_H
#define LF_RECORDER_PUSHER_H

#include "recorder/recorder.h"

typedef struct lf_pusher lf_pusher;

/* NULL without memory. Its lines go out through `recorder`, and its CPU time to `account`'s. */
lf_pusher *lf_pusher_new(lf_profiler *profiler, lf_recorder *recorder, lf_thread *account);

/* What a hung request still uses is leaked. Accepts NULL. */
void lf_pusher_free(lf_pusher *self);

/* A change first sends what is left to the old receiver. */
void lf_pusher_configure(lf_pusher *self, const lf_push_options *wanted);

void lf_pusher_watch(const lf_pusher *self, lf_poll_set *poll_set);
void lf_pusher_turn(lf_pusher *self);

/* At an exit, in two steps so that the family need not wait for the network: queues the history up
 * to now; and sends the queue, for a second at most. */
void lf_pusher_take_rest(lf_pusher *self);
void lf_pusher_flush(lf_pusher *self);

/* After those, if the process lives on after all. */
void lf_pusher_go_on(lf_pusher *self);

/* After the server's thread has been joined: lets a request end, or soon cancels it. */
void lf_pusher_pause(lf_pusher *self);

/* --- On the thread that forks, once the server's thread is held or joined --- */

void lf_pusher_prepare_fork(lf_pusher *self);

/* These two at any time. */
void lf_pusher_finish_fork(lf_pusher *self);
bool lf_pusher_is_sending(const lf_pusher *self);

#endif
