/* Reads one file of Python source, or a template, from a disk that may hang, as a lost network
 * mount does. Server thread only.
 *
 * A code object may name any file, and a worker may have fewer rights than the process that reads
 * for it. So the name is not trusted: only what is source once its links are followed is
 * read, and never a device or a FIFO. */
#ifndef LF_API_DISK_READ_H
#define LF_API_DISK_READ_H

#include "base/buffer.h"
#include "base/clock.h"

enum { LF_MAX_SOURCE = 2 << 20 };

/* Beside an errno. */
enum {
    LF_DISK_NOT_REGULAR = -1,
    LF_DISK_NOT_SOURCE = -2,
    LF_DISK_TOO_LARGE = -3, /* over LF_MAX_SOURCE */
    LF_DISK_NO_ROOM = -4,
    LF_DISK_HANGS = -5, /* this read, or an earlier one that is still under way */
};

/* Appends at most `room` bytes to `text`, and returns 0; or else the reason. `modified` is in Unix
 * microseconds. A disk that hangs is waited for once, for two seconds. */
int lf_disk_read(const char *name, size_t room, lf_buffer *text, lf_time *modified);

#endif
