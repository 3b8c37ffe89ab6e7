/* The texts behind the status's lf_identity. On the server thread, or while it is paused. */
#ifndef LF_PROFILER_IDENTITY_H
#define LF_PROFILER_IDENTITY_H

#include "model/identity.h"

#include <sys/utsname.h>

/* It points into itself, so it must not move. */
typedef struct {
    lf_identity identity;
    lf_identity_options options;
    lf_label tags[LF_MAX_TAGS];
    struct utsname machine;
} lf_own_identity;

/* `command` must outlive it. `started` is as in lf_identity. It trusts nothing in `options`. */
void lf_own_identity_set(lf_own_identity *self, const lf_identity_options *options,
                         const char *command, lf_time started);

#endif
