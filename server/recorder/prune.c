/* Which files of a record folder give way.
 *
 * A run's last file tells how it ended, so those have half of the folder to themselves. Among them
 * the one goes whose run was shortest for its age: a crash loop pushes out its own runs, and not
 * the long one that died first. Of the other files, the oldest goes. */
#include "recorder/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each write reads the size of every file. */
enum { MAX_FILES = 1000, STALE_DRAFT_SECONDS = 60 };

typedef struct {
    lf_record_name name;
    uint64_t size;
    bool is_last;
} entry;

typedef struct {
    const lf_folder_write *job;
    entry entries[MAX_FILES];
    size_t count;
    uint64_t replaced; /* the size of the file that goes once the new one is there */
} folder_listing;

static bool is_same_run(const lf_record_name *a, const lf_record_name *b) {
    return a->run == b->run && a->pid == b->pid;
}

/* By the run's own age first, since the date may have been set back. */
static bool is_later(const lf_record_name *a, const lf_record_name *b) {
    return a->age != b->age ? a->age > b->age : a->written > b->written;
}

static void add(folder_listing *list, const lf_record_name *name, uint64_t size) {
    entry added = {*name, size, !is_same_run(name, &list->job->name)};
    for (entry *other = list->entries; other < list->entries + list->count; other++) {
        if (is_same_run(name, &other->name)) {
            *(is_later(name, &other->name) ? &other->is_last : &added.is_last) = false;
        }
    }
    list->entries[list->count++] = added;
}

static double worth(const folder_listing *list, const entry *file) {
    double since = (double)lf_time_max(list->job->name.written - file->name.written, 0) + 1000;
    return (file->is_last ? file->name.age + 1.0 : 1.0) / since;
}

static void delete_one(folder_listing *list) {
    uint64_t last_size = 0;
    size_t last_count = 0;
    for (size_t i = 0; i < list->count; i++) {
        last_size += list->entries[i].is_last ? list->entries[i].size : 0;
        last_count += list->entries[i].is_last;
    }
    bool among_last =
        last_size > list->job->limit / 2 || last_count > MAX_FILES / 2 || last_count == list->count;
    entry *victim = NULL;
    for (entry *file = list->entries; file < list->entries + list->count; file++) {
        if (file->is_last == among_last && (!victim || worth(list, file) < worth(list, victim))) {
            victim = file;
        }
    }
    if (victim) {
        /* It may be gone: another service prunes the same folder. */
        unlink(lf_folder_path(list->job, lf_name_spell(&victim->name)).text);
        *victim = list->entries[--list->count];
    }
}

static void consider(folder_listing *list, const char *text) {
    const lf_folder_write *job = list->job;
    lf_record_name name;
    bool is_draft = lf_name_is_draft(text);
    struct stat file;
    if ((!is_draft && !lf_name_read(text, &name)) ||
        fstatat(job->folder.number, text, &file, AT_SYMLINK_NOFOLLOW) || !S_ISREG(file.st_mode) ||
        file.st_uid != geteuid()) {
        return;
    }
    if (is_draft) {
        /* Ours may look stale too, by the clock of a file server. */
        if (job->name.written / 1000 - file.st_mtime > STALE_DRAFT_SECONDS &&
            strcmp(text, lf_name_of_draft(job->name.run).text) != 0) {
            unlinkat(job->folder.number, text, 0);
        }
    } else if (is_same_run(&name, &job->replaces) && name.written == job->replaces.written) {
        list->replaced = (uint64_t)file.st_size;
    } else {
        add(list, &name, (uint64_t)file.st_size);
        if (list->count == MAX_FILES) {
            delete_one(list);
        }
    }
}

/* Not with `readdir`, which allocates. */
static int read_folder(folder_listing *list) {
    _Alignas(struct dirent) char block[8 << 10];
    for (;;) {
        if (lf_descriptor_is_lost(&list->job->folder)) {
            return EBADF;
        }
        memset(block, 0, sizeof block); /* for sanitizers, which do not see the call write */
        long size = syscall(SYS_getdents64, list->job->folder.number, block, sizeof block);
        if (size <= 0) {
            return size ? errno : 0;
        }
        for (long at = 0; at < size;) {
            unsigned short length;
            memcpy(&length, block + at + offsetof(struct dirent, d_reclen), sizeof length);
            consider(list, block + at + offsetof(struct dirent, d_name));
            at += length;
        }
    }
}

static uint64_t size_of(const folder_listing *list) {
    uint64_t size = list->replaced;
    for (size_t i = 0; i < list->count; i++) {
        size += list->entries[i].size;
    }
    return size;
}

int lf_folder_make_room(const lf_folder_write *job) {
    folder_listing list = {.job = job};
    int error = read_folder(&list);
    while (!error && list.count && size_of(&list) + job->size > job->limit) {
        delete_one(&list);
    }
    return error;
}
