#include "recorder/output.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_SIZE = 64 << 10 };

bool lf_output_next(lf_bytes *list, lf_output *output) {
    const char **words[] = {&output->format, &output->mode,     &output->width,
                            &output->path,   &output->encoding, &output->failure};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        size_t size = strnlen(list->data, list->size) + 1;
        if (size > list->size) {
            return false;
        }
        *words[i] = list->data;
        *list = (lf_bytes){list->data + size, list->size - size};
    }
    return *output->format;
}

static int fill(const lf_descriptor *file, lf_bytes content, _Atomic lf_time *progress_at) {
    int error = 0;
    for (size_t at = 0; at < content.size && !error; at += PIECE_SIZE) {
        size_t left = content.size - at;
        error = lf_descriptor_write(file, content.data + at, left < PIECE_SIZE ? left : PIECE_SIZE);
        *progress_at = lf_clock_now();
    }
    return error;
}

static int replace_file(const char *path, lf_bytes content, _Atomic lf_time *progress_at) {
    char draft[PATH_MAX];
    const char *name = strrchr(path, '/');
    if (!name || snprintf(draft, sizeof draft, "%.*s/.liveflame-XXXXXX", (int)(name - path),
                          path) >= PATH_MAX) {
        return ENAMETOOLONG;
    }
    lf_descriptor file;
    if (!lf_descriptor_claim(&file, mkostemp(draft, O_CLOEXEC))) {
        return errno;
    }
    struct stat old;
    if (!stat(path, &old)) {
        fchmod(file.number, old.st_mode & 0777);
    }
    int error = fill(&file, content, progress_at);
    /* A network file system tells of a full disk only here. */
    if (!lf_descriptor_is_lost(&file) && close(file.number) && !error) {
        error = errno;
    }
    if (!error && rename(draft, path)) {
        error = errno;
    }
    if (error) {
        unlink(draft);
    }
    return error;
}

/* A stderr that is closed or broken is no failure: there is nowhere to tell of it. */
static void print(lf_bytes text, bool as_ascii, _Atomic lf_time *progress_at) {
    if (!lf_has_stderr()) {
        return;
    }
    char piece[PIPE_BUF] = "\n";
    size_t size = 1;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (!as_ascii || (byte & 0xc0) != 0x80) {
            piece[size++] = (char)(as_ascii && byte >= 0x80 ? '?' : byte);
        }
        if (size == sizeof piece || i + 1 == text.size) {
            lf_descriptor_write(&(lf_descriptor){.number = STDERR_FILENO}, piece, size);
            *progress_at = lf_clock_now();
            size = 0;
        }
    }
}

int lf_output_write(const lf_output *output, lf_bytes content, _Atomic lf_time *progress_at) {
    if (*output->path) {
        return replace_file(output->path, content, progress_at);
    }
    print(content, !strcmp(output->encoding, "ascii"), progress_at);
    return 0;
}
