#include "os/kernel.h"

#include <stdlib.h>
#include <sys/utsname.h>

bool lf_kernel_is_at_least(long major, long minor) {
    struct utsname names;
    if (uname(&names)) {
        return false;
    }
    char *rest = NULL;
    long our_major = strtol(names.release, &rest, 10);
    long our_minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return our_major > major || (our_major == major && our_minor >= minor);
}
