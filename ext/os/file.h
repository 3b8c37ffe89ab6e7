/* Files, read with raw system calls: a library that wraps the usual ones would take our numbers for
 * the host's. Any thread; not the signal handler. */
#ifndef LF_OS_FILE_H
#define LF_OS_FILE_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* -1, with errno, on failure. The other functions accept that. */
static inline int lf_file_open(const char *path) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static inline void lf_file_close(int file) {
    if (file >= 0) {
        syscall(SYS_close, file);
    }
}

/* False unless all of it was read. */
static inline bool lf_file_read(int file, void *into, uint64_t offset, size_t size) {
    return syscall(SYS_pread64, file, into, size, offset) == (long)size;
}

/* The start of the file. Terminates the text, and returns its size, or 0. */
static inline size_t lf_file_read_text(int file, char *text, size_t capacity) {
    long size = file < 0 ? 0 : syscall(SYS_pread64, file, text, capacity - 1, 0L);
    size = size < 0 ? 0 : size;
    text[size] = '\0';
    return (size_t)size;
}

static inline size_t lf_file_text_at(const char *path, char *text, size_t capacity) {
    int file = lf_file_open(path);
    size_t size = lf_file_read_text(file, text, capacity);
    lf_file_close(file);
    return size;
}

#endif
