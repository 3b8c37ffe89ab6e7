/* Where a frame's code comes from: its module, and whether it is the user's own. Both follow from
 * the name of its file alone, so nothing here touches the disk. Any thread. */
#ifndef LF_ANALYSIS_ORIGIN_H
#define LF_ANALYSIS_ORIGIN_H

#include "model/profile.h"

enum { LF_MAX_MODULE = 255 }; /* bytes */

typedef struct {
    char module[LF_MAX_MODULE + 1]; /* dotted, valid UTF-8; empty if the code is in none */
    bool own;
} lf_origin;

/* What a saved profile says of a file: it is read where the roots are others. */
typedef struct {
    const char *file;
    const char *module; /* valid UTF-8 */
    bool own;
} lf_known_file;

/* All zeros will do. It borrows what it points to. */
typedef struct {
    const char *const *roots;   /* the folders that modules are imported from; ends with NULL */
    const lf_known_file *known; /* in the order of strcmp on `file`; these beat the roots */
    size_t known_count;
} lf_origins;

lf_origin lf_origin_of(const lf_origins *origins, const lf_frame *frame);

#endif
