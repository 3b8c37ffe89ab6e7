/* Where a frame's code comes from: its module, and whether it is the user's own. Both follow from
 * the name of its file alone, so nothing here touches the disk. Any thread. */
#ifndef LF_ANALYSIS_ORIGIN_H
#define LF_ANALYSIS_ORIGIN_H

#include "model/profile.h"
#include "model/server_status.h"

enum { LF_MAX_MODULE = 255 }; /* bytes */

typedef struct {
    char module[LF_MAX_MODULE + 1]; /* dotted, valid UTF-8; empty if the code is in none */
    bool own;
} lf_origin;

lf_origin lf_origin_of(const lf_origins *origins, const lf_frame *frame);

/* The top-level package, as a part of `origin`: "django". It may be empty. */
lf_bytes lf_package_of(const lf_origin *origin);

/* The end of `file` that the module's name covers: shop/cart.py. */
const char *lf_short_file(const char *file, const char *module);

#endif
