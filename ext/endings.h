/* Saves the profile when the process ends in a way that skips the exit hooks: `os._exit`, an exec,
 * or a signal that asks it to stop and has no handler. The interpreter's calls of the C library are
 * redirected for that, so no Python object changes. A crash is left alone. Any thread. */
#ifndef LF_ENDINGS_H
#define LF_ENDINGS_H

/* Once. `interpreter` is any address in the object that holds the interpreter. */
void lf_endings_install(const void *interpreter);

/* Catches those of the signals that have no handler. For a process that has something to save. */
void lf_endings_catch_signals(void);

/* Gives those signals their default action back. */
void lf_endings_release_signals(void);

#endif
