/* What the process that has the store leaves behind. Plain data; any thread. */
#ifndef LF_RECORDER_OPTIONS_H
#define LF_RECORDER_OPTIONS_H

#include "recorder/file_names.h"

#include <limits.h>

/* With room left for a name. */
enum { LF_FOLDER_PATH_SIZE = PATH_MAX - sizeof(lf_name_text) };

enum { LF_OUTPUTS_SIZE = 16 << 10 };

/* Zeroed, it is a line on stderr for each finding, and no more. */
typedef struct {
    char folder[LF_FOLDER_PATH_SIZE]; /* absolute, or empty; padded with zeros */
    uint64_t limit;                   /* of the folder, in bytes */
    bool is_quiet;                    /* about findings */
    char outputs[LF_OUTPUTS_SIZE];    /* a list as in output.h */
} lf_recorder_options;

#endif
