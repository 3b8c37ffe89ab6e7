/* A descriptor that knows whether it is still ours. A host may close every descriptor and reuse the
 * numbers, so a number alone proves nothing. Any thread, and a forked child. */
#ifndef LF_BASE_DESCRIPTOR_H
#define LF_BASE_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/types.h>

/* Starts zeroed, holding nothing. */
typedef struct {
    bool held;
    bool marked;
    int number;
    dev_t device;
    ino_t inode;
} lf_descriptor;

/* Remembers the file that `number` is now. False, with errno untouched, if `number` is negative. */
bool lf_descriptor_claim(lf_descriptor *descriptor, int number);

/* True if it was claimed, and its number has since been closed or become another file's. */
bool lf_descriptor_is_lost(const lf_descriptor *descriptor);

/* Writes all of it, unless it is lost first: a host that closes every descriptor must not find our
 * bytes in its next file. Returns 0 or an errno. */
int lf_descriptor_write(const lf_descriptor *descriptor, const char *data, size_t size);

/* Ends both directions of a socket, unless it is lost. Unlike a close, that also holds while a
 * forked child has a copy. */
void lf_descriptor_shut_down(const lf_descriptor *socket);

/* Closes it unless it is lost. Either way it then holds nothing. Keeps errno. */
void lf_descriptor_close(lf_descriptor *descriptor);

/* Whether descriptor 2 is still the process's stderr. That outlives an exec; a file that got the
 * number after a close does not. */
bool lf_has_stderr(void);

/* How many more descriptors the process could open, counted up to `enough`. It opens none. */
unsigned lf_descriptors_free(unsigned enough);

#endif
