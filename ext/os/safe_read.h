/* Reads of our own process's memory that fail, rather than crash, on a bad address.
 * Callable anywhere, the signal handler too. They may change errno. */
#ifndef LF_OS_SAFE_READ_H
#define LF_OS_SAFE_READ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

/* An address that is never dereferenced, only given to the functions here. */
typedef uintptr_t lf_address;

/* No machine's pages are smaller, so bytes within one of these are all mapped or all unmapped. */
enum { LF_PAGE = 4096 };

/* From fastest to slowest. When the kernel refuses one, the next takes over. */
typedef enum {
    LF_READ_BY_VM_WRITE,
    LF_READ_BY_VM_READ,
    LF_READ_BY_PIPE,
} lf_read_method;

static inline struct iovec lf_piece(lf_address address, size_t size) {
    return (struct iovec){(void *)address, size};
}

/* Copies the pieces, back to back, with one system call. False unless all of them were read.
 * At most 1,024 pieces and 64 KiB. */
bool lf_gather(void *into, const struct iovec *pieces, size_t count);

/* The same, but each piece as by `lf_read_padded`. */
void lf_gather_each(void *into, const struct iovec *pieces, size_t count);

static inline bool lf_read(void *into, lf_address address, size_t size) {
    struct iovec piece = lf_piece(address, size);
    return address && lf_gather(into, &piece, 1);
}

/* What cannot be read becomes zeros. A read that runs off the end of a mapping keeps its first
 * page, so more may be asked for than an object has. */
void lf_read_padded(void *into, lf_address address, size_t size);

/* A C string, cut to fit and terminated; empty if it cannot be read. */
static inline void lf_read_string(char *into, lf_address address, size_t capacity) {
    lf_read_padded(into, address, capacity - 1);
    into[capacity - 1] = '\0';
}

/* The pointer at `address`, or 0. */
static inline lf_address lf_read_pointer(lf_address address) {
    lf_address pointer = 0;
    return lf_read(&pointer, address, sizeof pointer) ? pointer : 0;
}

/* Remembers the calling thread's id, which saves a system call on each read. The thread must call
 * it again with 0 before it ends, or runs the host's code. Only with every signal blocked. */
void lf_read_often(int tid);

/* Forgets those ids. For a forked child, before it has a second thread. */
void lf_read_forget(void);

lf_read_method lf_read_method_in_use(void);

/* Before the first read, and not in the signal handler: rules out what seccomp would kill for. */
void lf_read_prepare(void);

/* Rules out the methods before `method`. */
void lf_read_fall_back(lf_read_method method);

#endif
