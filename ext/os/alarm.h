/* A sleep whose end other threads can move, later as well as earlier, without waking the sleeper.
 * It is a timer that signals one of our own threads, which blocks that signal and waits for it. */
#ifndef LF_OS_ALARM_H
#define LF_OS_ALARM_H

#include "os/timer.h"

/* For the calling thread; or LF_NO_TIMER. Free it with `lf_timer_free`. */
lf_timer lf_alarm_new(void);

/* Anywhere, the signal handler too. */
void lf_alarm_set(lf_timer alarm, lf_time time);

/* Ends that thread's sleep, or its next. */
void lf_alarm_ring(int tid);

/* For at most `longest`; it may also end for no reason. False if it took a signal that was meant
 * for the host, and has sent that again. */
bool lf_alarm_sleep(lf_time longest);

#endif
