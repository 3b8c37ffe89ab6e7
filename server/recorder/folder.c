#include "recorder/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_SIZE = 64 << 10 };

lf_path lf_folder_path(const lf_folder_write *job, lf_name_text name) {
    lf_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", job->path, name.text);
    return path;
}

static bool open_as(lf_descriptor *descriptor, const char *path, int flags) {
    int number = open(path, flags | O_CLOEXEC, 0600);
    if (number >= 0 && !lf_descriptor_claim(descriptor, number)) {
        int error = errno;
        close(number);
        errno = error;
    }
    return descriptor->held;
}

/* A file with no name leaves nothing behind when the process is killed. It is linked through /proc.
 * `draft` becomes the path by which it is reached. */
static bool open_nameless(lf_folder_write *job, lf_path *draft) {
    struct stat file;
    if (open_as(&job->file, job->path, O_WRONLY | O_TMPFILE)) {
        snprintf(draft->text, sizeof draft->text, "/proc/thread-self/fd/%d", job->file.number);
        if (stat(draft->text, &file)) {
            lf_descriptor_close(&job->file);
        }
    }
    return job->file.held;
}

static bool open_named(lf_folder_write *job, lf_path *draft) {
    *draft = lf_folder_path(job, lf_name_of_draft(job->name.run));
    unlink(draft->text);
    return open_as(&job->file, draft->text, O_WRONLY | O_CREAT | O_EXCL);
}

static int fill(lf_folder_write *job) {
    char chunk[CHUNK_SIZE];
    for (size_t size = sizeof chunk; size == sizeof chunk;) {
        size = job->read(job->source, chunk, sizeof chunk);
        job->size += size;
        int error = job->size > job->limit / 2 ? LF_OVER_LIMIT
                                               : lf_descriptor_write(&job->file, chunk, size);
        if (error || (job->cancel && *job->cancel)) {
            return error ? error : ECANCELED;
        }
    }
    /* Else a crash of the machine could leave the name without the bytes. */
    return fdatasync(job->file.number) && errno != EINVAL ? errno : 0;
}

static int publish(lf_folder_write *job, const lf_path *draft, bool is_nameless) {
    lf_path path = lf_folder_path(job, lf_name_spell(&job->name));
    if (lf_descriptor_is_lost(&job->file)) {
        return EBADF;
    }
    if (is_nameless ? linkat(AT_FDCWD, draft->text, AT_FDCWD, path.text, AT_SYMLINK_FOLLOW)
                    : rename(draft->text, path.text)) {
        return errno;
    }
    if (job->replaces.written) {
        unlink(lf_folder_path(job, lf_name_spell(&job->replaces)).text);
    }
    return 0;
}

static int put(lf_folder_write *job) {
    int flags = O_RDONLY | O_DIRECTORY;
    if (!open_as(&job->folder, job->path, flags) &&
        (errno != ENOENT || (mkdir(job->path, 0700) && errno != EEXIST) ||
         !open_as(&job->folder, job->path, flags))) {
        return errno;
    }
    lf_path draft;
    bool is_nameless = open_nameless(job, &draft);
    if (!is_nameless && !open_named(job, &draft)) {
        return errno;
    }
    job->size = 0;
    int error = fill(job);
    error = error ? error : lf_folder_make_room(job);
    error = error ? error : publish(job, &draft, is_nameless);
    if (error && !is_nameless) {
        unlink(draft.text);
    }
    return error;
}

void lf_folder_put(lf_folder_write *job) {
    job->error = put(job);
    lf_descriptor_close(&job->file);
    lf_descriptor_close(&job->folder);
}
