/* One write to a record folder: the file appears whole or not at all, and older ones make room.
 * For an I/O job: it may block, takes no lock and allocates nothing. */
#ifndef LF_RECORDER_FOLDER_H
#define LF_RECORDER_FOLDER_H

#include "base/descriptor.h"
#include "recorder/options.h"

#include <stdatomic.h>

typedef struct {
    char path[LF_FOLDER_PATH_SIZE]; /* absolute; made if it is missing, but not its parents */
    uint64_t limit;                 /* bytes; one file may take half */
    lf_record_name name;
    lf_record_name replaces; /* is deleted once the new one is there; `written` is 0 for none */

    /* Gives the next bytes, and fewer than `capacity` only at the end. */
    size_t (*read)(void *source, char *out, size_t capacity);
    void *source;
    const atomic_bool *cancel; /* NULL, or a flag that ends the write with ECANCELED */

    uint64_t size;
    int error; /* the outcome: 0, an errno, or LF_OVER_LIMIT */

    /* Here, so that a forked child can close them where the job had no table of its own. */
    lf_descriptor file;
    lf_descriptor folder;
} lf_folder_write;

enum { LF_OVER_LIMIT = -1 };

void lf_folder_put(lf_folder_write *job);

/* --- For prune.c --- */

typedef struct {
    char text[PATH_MAX];
} lf_path;
lf_path lf_folder_path(const lf_folder_write *job, lf_name_text name);

/* Deletes files of ours until the new one fits. Returns 0 or an errno. */
int lf_folder_make_room(const lf_folder_write *job);

#endif
