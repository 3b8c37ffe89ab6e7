/* When none of our threads can be started, as at the limit on processes, only the program's threads
 * can try again. They do so where the interpreter reaps a child, reads a clock or hands over the
 * GIL, which even a mostly idle service does. Any thread; not the signal handler. */
#ifndef LF_THREAD_RETRY_H
#define LF_THREAD_RETRY_H

#include <stdbool.h>

/* From now on `retry` is called there, and must return at once if it has nothing to do.
 * `interpreter` is any address in the object that holds the interpreter. */
void lf_thread_retry_install(const void *interpreter, void (*retry)(bool has_reaped));

/* One such try, if it is installed. Keeps errno. */
void lf_thread_retry(bool has_reaped);

#endif
