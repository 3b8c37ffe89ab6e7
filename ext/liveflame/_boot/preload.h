/* How the history reaches the extension after an exec: see ext/exec.h. Plain data. */
#ifndef LF_BOOT_PRELOAD_H
#define LF_BOOT_PRELOAD_H

#include <sys/types.h>

/* The descriptor of the file that holds it. */
#define LF_HISTORY_VARIABLE "_LIVEFLAME_HISTORY"

/* The mapping of that file, as the preloaded library exports it. */
#define LF_HISTORY_SYMBOL "liveflame_preloaded_history"

typedef struct {
    void *data;
    size_t size;
    pid_t pid;
} lf_preloaded_history;

#endif
