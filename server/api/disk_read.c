#include "api/disk_read.h"

#include "base/descriptor.h"
#include "base/io_job.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_TIMEOUT (2 * LF_SECOND)

/* Static, since a read that hangs may outlast the profiler. */
static struct {
    pid_t process;
    lf_io_job io_job;
    char name[PATH_MAX];
    size_t room;

    int outcome;
    char *text; /* mapped, since an I/O job may not allocate */
    size_t mapped;
    size_t size;
    lf_time modified;
} job;

static bool has_source_name(const char *path) {
    static const char *const endings[] = {".py",  ".pyw",    ".pyx",   ".pxi",    ".wsgi", ".html",
                                          ".htm", ".djhtml", ".jinja", ".jinja2", ".j2"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < sizeof endings / sizeof *endings; i++) {
        if (!strcmp(ending, endings[i])) {
            return true;
        }
    }
    /* Templates of mail and of feeds have endings that any file may have. */
    return ending && strstr(path, "/templates/") &&
           (!strcmp(ending, ".txt") || !strcmp(ending, ".xml"));
}

static bool is_python_script(int descriptor) {
    char line[256] = "";
    if (pread(descriptor, line, sizeof line - 1, 0) < 0) {
        return false;
    }
    line[strcspn(line, "\r\n")] = '\0';
    return !strncmp(line, "#!", 2) && (strstr(line, "python") || strstr(line, "uv run"));
}

static int read_open(int descriptor, const char *path) {
    struct stat facts;
    if (fstat(descriptor, &facts)) {
        return errno;
    }
    /* The kernel's own files pass for regular ones of size 0, and reading some consumes them. */
    if (!S_ISREG(facts.st_mode) ||
        !(has_source_name(path) || (facts.st_size && is_python_script(descriptor)))) {
        return LF_DISK_NOT_SOURCE;
    }
    if (facts.st_size > LF_MAX_SOURCE) {
        return LF_DISK_TOO_LARGE;
    }
    job.modified = facts.st_mtim.tv_sec < INT32_MAX * 64LL && facts.st_mtim.tv_sec > 0
                       ? facts.st_mtim.tv_sec * LF_SECOND + facts.st_mtim.tv_nsec / 1000
                       : 0;
    size_t size = (size_t)facts.st_size;
    if (!size || size > job.room) {
        return size ? LF_DISK_NO_ROOM : 0;
    }
    job.text = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (job.text == MAP_FAILED) {
        return errno;
    }
    job.mapped = size;
    for (ssize_t got = 1; job.size < size && got; job.size += (size_t)got) {
        if ((got = read(descriptor, job.text + job.size, size - job.size)) < 0) {
            return errno;
        }
    }
    return 0;
}

static int read_named(void) {
    char path[PATH_MAX];
    struct stat facts;
    if (!realpath(job.name, path) || stat(path, &facts)) {
        return errno;
    }
    /* Merely opening a device or a FIFO can disturb whoever uses it. */
    if (!S_ISREG(facts.st_mode)) {
        return LF_DISK_NOT_REGULAR;
    }
    int number = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    lf_descriptor file = {0};
    if (!lf_descriptor_claim(&file, number)) {
        int error = errno;
        if (number >= 0 && error != EBADF) {
            close(number);
        }
        return error;
    }
    int outcome = read_open(number, path);
    lf_descriptor_close(&file);
    return outcome;
}

static void work(void *unused) {
    (void)unused;
    job.outcome = read_named();
}

static void drop_text(void) {
    if (job.mapped) {
        munmap(job.text, job.mapped);
    }
    job.mapped = job.size = 0;
}

int lf_disk_read(const char *name, size_t room, lf_buffer *text, lf_time *modified) {
    if (job.process != getpid()) {
        /* A forked child does not have the thread. */
        memset(&job.io_job, 0, sizeof job.io_job);
        job.process = getpid();
    }
    if (!lf_io_job_is_over(&job.io_job)) {
        return LF_DISK_HANGS;
    }
    drop_text();
    if (strlen(name) >= sizeof job.name) {
        return ENAMETOOLONG;
    }
    memcpy(job.name, name, strlen(name) + 1);
    job.room = room;
    if (!lf_io_job_start_unshared(&job.io_job, "liveflame-read", work, NULL)) {
        return errno;
    }
    if (!lf_io_job_wait(&job.io_job, READ_TIMEOUT)) {
        return LF_DISK_HANGS;
    }
    if (!job.outcome && job.size) {
        lf_buffer_append(text, job.text, job.size);
    }
    drop_text();
    *modified = job.modified;
    return text->failed ? LF_DISK_NO_ROOM : job.outcome;
}
