/* What the process that has the store leaves behind. Plain data; any thread. */
#ifndef LF_RECORDER_OPTIONS_H
#define LF_RECORDER_OPTIONS_H

#include "recorder/file_names.h"

#include <limits.h>

/* With room left for a name. */
enum { LF_FOLDER_PATH_SIZE = PATH_MAX - sizeof(lf_name_text) };

enum { LF_OUTPUTS_SIZE = 16 << 10 };

/* Where to push profiles. Each text is padded with zeros, and an empty one is not set. */
typedef struct {
    char url[2048];
    char shown_url[256]; /* without what may be secret */
    char headers[8192];  /* "Name: value" with a terminator for each, and then an empty word */
    char proxy[1024];
    char no_proxy[2048];
    char trusted_file[PATH_MAX]; /* of certificates, in place of the system's */
} lf_push_options;

/* Zeroed, it is a line on stderr for each finding, and no more. */
typedef struct {
    char folder[LF_FOLDER_PATH_SIZE]; /* absolute, or empty; padded with zeros */
    uint64_t limit;                   /* of the folder, in bytes */
    bool is_quiet;                    /* about findings */
    char outputs[LF_OUTPUTS_SIZE];    /* a list as in output.h */
    lf_push_options push;
} lf_recorder_options;

#endif
