/* The outcome of anything that can fail. */
#ifndef LF_BASE_STATUS_H
#define LF_BASE_STATUS_H

typedef enum {
    LF_OK = 0,
    LF_NO_MEMORY, /* the budget or the allocator refused */
    LF_INVALID,   /* the input is malformed */
    LF_SYSTEM,    /* a system call failed; errno says why */
    LF_CANCELLED, /* the caller asked for that meanwhile */
} lf_status;

#endif
