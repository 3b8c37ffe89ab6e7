/* Files, read with raw system calls: some of our threads have descriptor tables of their own, and a
 * library that wraps the usual calls would take their numbers for the host's.
 * Any thread; not the signal handler. */
#ifndef LF_BASE_FILE_H
#define LF_BASE_FILE_H

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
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

/* Likewise. `text` may be where `path` is. */
static inline size_t lf_file_text_at(const char *path, char *text, size_t capacity) {
    int file = lf_file_open(path);
    size_t size = lf_file_read_text(file, text, capacity);
    lf_file_close(file);
    return size;
}

/* What follows `key` on the first line of a text that starts with it; or NULL. */
static inline const char *lf_line_after(const char *text, const char *key) {
    size_t size = strlen(key);
    while (text && strncmp(text, key, size) != 0) {
        text = strchr(text, '\n');
        text = text ? text + 1 : NULL;
    }
    return text ? text + size : NULL;
}

/* Gives each line to `take`, without its end, until that returns true; and is then true. A line
 * that is longer than two paths loses its start. */
static inline bool lf_file_visit_lines(const char *path, bool (*take)(void *context, char *line),
                                       void *context) {
    int file = lf_file_open(path);
    char text[2 * PATH_MAX];
    size_t held = 0;
    bool is_done = false;
    for (long got; !is_done && file >= 0 &&
                   (got = syscall(SYS_read, file, text + held, sizeof text - held)) > 0;) {
        char *line = text;
        char *end = text + held + got;
        for (char *stop; !is_done && (stop = memchr(line, '\n', (size_t)(end - line)));
             line = stop + 1) {
            *stop = '\0';
            is_done = take(context, line);
        }
        held = (size_t)(end - line) % sizeof text;
        memmove(text, line, held);
    }
    lf_file_close(file);
    return is_done;
}

typedef struct {
    const char *key;
    char value[64]; /* empty if no line has the key */
} lf_file_field;

static inline bool lf_file_take_field(void *context, char *line) {
    lf_file_field *field = context;
    const char *value = lf_line_after(line, field->key);
    return value && snprintf(field->value, sizeof field->value, "%s", value) >= 0;
}

/* As `lf_line_after`, in a file of any size. A status file of /proc lists all of the user's groups
 * before most of its fields, so no buffer is sure to reach those. */
static inline lf_file_field lf_file_find_field(const char *path, const char *key) {
    lf_file_field field = {.key = key};
    lf_file_visit_lines(path, lf_file_take_field, &field);
    return field;
}

#endif
