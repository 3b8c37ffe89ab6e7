/* The names of the files in a record folder. They sort by time, and _terminal/folder.py reads them.
 * Any thread; it takes no lock.
 *
 *   liveflame-20261225T192100.123Z-4242-3f9a1c2e-7200s[-finding|-exit].json
 *             written, in UTC      pid  run      the run's age */
#ifndef LF_RECORDER_FILE_NAMES_H
#define LF_RECORDER_FILE_NAMES_H

#include "base/clock.h"

#include <stdbool.h>

/* Why a file was written. A run whose last one is not for its exit was killed, or still runs. */
typedef enum { LF_BY_CLOCK, LF_FOR_FINDING, LF_FOR_EXIT, LF_OCCASIONS } lf_occasion;

typedef struct {
    int64_t written; /* Unix milliseconds */
    uint32_t pid;
    uint32_t run;
    uint32_t age; /* seconds */
    lf_occasion occasion;
} lf_record_name;

typedef struct {
    char text[96];
} lf_name_text;

lf_name_text lf_name_spell(const lf_record_name *name);

/* False unless `lf_name_spell` could have made exactly this text. */
bool lf_name_read(const char *text, lf_record_name *name);

/* Of a file that is still being written, where the file system has no nameless ones. */
lf_name_text lf_name_of_draft(uint32_t run);
bool lf_name_is_draft(const char *text);

#endif
