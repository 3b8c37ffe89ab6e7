#include "http/registry.h"

#include "base/buffer.h"
#include "profiler/process_stat.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* An entry is touched this often, so that nothing that clears old files takes it for one. */
#define PERIOD (60 * LF_SECOND)

/* Then its process has ended, even if it is in a namespace where we cannot see it. */
enum { ABANDONED_SECONDS = 24 * 3600 };

enum { NAMES_TO_SWEEP = 4096, LONGEST_COMMAND = 255 };

struct lf_registration {
    lf_buffer text;
    size_t token_at; /* the last field of the text */
    pid_t pid;       /* a raw fork tells a child nothing */
    uintmax_t namespace;
    lf_time due_at;
    uid_t user;                  /* as whom it was last written, or tried */
    lf_registry_listing listing; /* of the last entry that could be written */
    char folder[sizeof((lf_endpoint *)0)->registry];
    char path[sizeof((lf_endpoint *)0)->registry + 96]; /* of a file that `user` wrote, or empty */
};

static void add_field(lf_buffer *text, const char *name, const char *value, size_t longest) {
    lf_buffer_text(text, name);
    lf_buffer_append(text, value, strnlen(value, longest));
    lf_buffer_append(text, "", 1);
}

static void add_number(lf_buffer *text, const char *name, int64_t value) {
    lf_buffer_text(text, name);
    lf_buffer_integer(text, value);
    lf_buffer_append(text, "", 1);
}

static bool has_ended(const char *name, uintmax_t our_namespace) {
    char *rest;
    uintmax_t namespace = strtoumax(name + strlen(LF_REGISTRY_PREFIX), &rest, 10);
    long pid = *rest == '-' ? strtol(rest + 1, NULL, 10) : 0;
    return namespace == our_namespace && pid > 0 && pid <= INT32_MAX && kill((pid_t)pid, 0) &&
           errno == ESRCH;
}

/* A process that is killed, or leaves by `_exit`, cannot remove its own. */
static void sweep(const lf_registration *registration, const char *name) {
    DIR *folder = opendir(name);
    if (!folder) {
        return;
    }
    const struct dirent *each;
    for (int i = 0; i < NAMES_TO_SWEEP && (each = readdir(folder)); i++) {
        struct stat file;
        if (!strncmp(each->d_name, LF_REGISTRY_PREFIX, strlen(LF_REGISTRY_PREFIX)) &&
            !fstatat(dirfd(folder), each->d_name, &file, AT_SYMLINK_NOFOLLOW) &&
            file.st_uid == registration->user &&
            (has_ended(each->d_name, registration->namespace) ||
             file.st_mtime < time(NULL) - ABANDONED_SECONDS)) {
            unlinkat(dirfd(folder), each->d_name, 0);
        }
    }
    closedir(folder);
}

static bool write_into(lf_registration *registration, const char *folder) {
    sweep(registration, folder);
    uint64_t chance = (uint64_t)lf_clock_now();
    (void)!getrandom(&chance, sizeof chance, GRND_NONBLOCK);
    char *path = registration->path;
    snprintf(path, sizeof registration->path, "%s/" LF_REGISTRY_PREFIX "%ju-%d-%016" PRIx64, folder,
             registration->namespace, registration->pid, chance);
    lf_descriptor file;
    if (!lf_descriptor_claim(&file, open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) {
        return false;
    }
    const lf_buffer *text = &registration->text;
    fchmod(file.number, 0600); /* a umask may have taken the owner's own rights away */
    /* Some file systems keep no modes or owners. */
    struct stat made;
    bool written = !fstat(file.number, &made) && !(made.st_mode & 077) &&
                   made.st_uid == registration->user &&
                   write(file.number, text->data, text->size) == (ssize_t)text->size;
    lf_descriptor_close(&file);
    if (!written) {
        unlink(path);
    }
    return written;
}

/* Writing past it would raise SIGXFSZ. */
static bool fits_file_limit(size_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur >= size;
}

static void write_entry(lf_registration *registration) {
    registration->user = geteuid();
    const char *chosen = registration->folder;
    if (*chosen) {
        mkdir(chosen, 0700);
    }
    bool written = fits_file_limit(registration->text.size) &&
                   (*chosen ? write_into(registration, chosen)
                            : write_into(registration, LF_REGISTRY_FOLDER) ||
                                  write_into(registration, LF_REGISTRY_FALLBACK));
    if (written) {
        registration->listing = (lf_registry_listing){
            .exists = true, .is_elsewhere = *chosen != '\0', .reader = registration->user};
    } else {
        registration->path[0] = '\0';
    }
}

/* If it was removed, anyone may have put another file under its name. */
static bool is_in_place(const lf_registration *registration) {
    struct stat file;
    return !lstat(registration->path, &file) && S_ISREG(file.st_mode) &&
           file.st_uid == registration->user && file.st_size == (off_t)registration->text.size;
}

lf_registration *lf_registration_new(lf_budget *budget, const lf_endpoint *endpoint, uint16_t port,
                                     const lf_descriptor *socket, const char *command) {
    lf_registration *registration = lf_alloc(budget, sizeof *registration);
    if (!registration) {
        return NULL;
    }
    registration->pid = getpid();
    struct stat namespace;
    registration->namespace = stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino;
    memcpy(registration->folder, endpoint->registry, sizeof registration->folder - 1);
    lf_buffer *text = &registration->text;
    text->budget = budget;
    add_number(text, "pid=", registration->pid);
    lf_process_stat process = {0};
    lf_process_read_stat(0, &process);
    add_number(text, "started=", (int64_t)process.start_ticks);
    add_number(text, "descriptor=", socket->number);
    add_number(text, "inode=", (int64_t)socket->inode);
    add_field(text, "command=", command ? command : "", LONGEST_COMMAND);
    lf_url url = lf_url_of(endpoint->path, endpoint->certificate[0], endpoint->host, port);
    add_field(text, "url=", url.text, sizeof url.text);
    registration->token_at = text->size;
    add_field(text, "token=", endpoint->token, sizeof endpoint->token);
    if (text->failed) {
        lf_registration_free(registration);
        return NULL;
    }
    write_entry(registration);
    registration->due_at = lf_clock_now() + PERIOD;
    return registration;
}

void lf_registration_free(lf_registration *registration) {
    if (!registration) {
        return;
    }
    if (registration->pid == getpid() && is_in_place(registration)) {
        unlink(registration->path);
    }
    lf_budget *budget = registration->text.budget;
    lf_buffer_release(&registration->text);
    lf_free(budget, registration);
}

void lf_registration_set_token(lf_registration *registration, const char *token) {
    if (!registration) {
        return;
    }
    if (is_in_place(registration)) {
        unlink(registration->path);
    }
    lf_buffer_rewind(&registration->text, registration->token_at);
    add_field(&registration->text, "token=", token, LF_TOKEN_SIZE);
    if (geteuid() == registration->user) {
        write_entry(registration);
    }
}

lf_registry_listing lf_registration_listing(const lf_registration *registration) {
    return registration->listing;
}

lf_time lf_registration_refresh(lf_registration *registration, lf_time now) {
    uid_t user = geteuid();
    if (user != registration->user) {
        /* A service that only acts for a user for a moment must not hand that user the token.
         * After a real change, the old entry is not ours to remove, and still serves root. */
        if (user == getuid()) {
            write_entry(registration);
        }
    } else if (now >= registration->due_at) {
        if (is_in_place(registration)) {
            utimensat(AT_FDCWD, registration->path, NULL, AT_SYMLINK_NOFOLLOW);
        } else {
            write_entry(registration);
        }
    }
    if (now >= registration->due_at) {
        registration->due_at = now + PERIOD;
    }
    return registration->due_at;
}
