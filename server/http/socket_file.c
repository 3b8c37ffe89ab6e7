#include "http/socket_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { MODE = 0600, TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, LOCK_TRIES = 50 };

struct lf_socket_file {
    lf_budget *budget;
    struct sockaddr_un address;
    pid_t maker; /* 0 until the file is there. A raw fork tells a child nothing */
    dev_t device;
    ino_t inode;
};

/* Two processes that both found a socket stale would each replace it. Anyone can hold this lock,
 * so we do without it rather than wait for long. */
static lf_descriptor lock_folder_of(const char *path) {
    char name[sizeof(struct sockaddr_un)];
    const char *slash = strrchr(path, '/');
    snprintf(name, sizeof name, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    lf_descriptor folder = {0};
    lf_descriptor_claim(&folder, open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (int i = 0; folder.held && i < LOCK_TRIES && flock(folder.number, LOCK_EX | LOCK_NB) &&
                    errno == EWOULDBLOCK;
         i++) {
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    return folder;
}

static bool remove_if_stale(const struct sockaddr_un *address, bool is_inherited) {
    struct stat found;
    if (lstat(address->sun_path, &found)) {
        return errno == ENOENT;
    }
    if (!S_ISSOCK(found.st_mode)) {
        errno = ENOTSOCK;
        return false;
    }
    lf_descriptor probe;
    if (!lf_descriptor_claim(&probe, socket(AF_UNIX, TYPE, 0))) {
        return false;
    }
    int error =
        connect(probe.number, (const struct sockaddr *)address, sizeof *address) ? errno : 0;
    lf_descriptor_close(&probe);
    if (error == ECONNREFUSED || error == ENOENT || (error == EACCES && is_inherited)) {
        return !unlink(address->sun_path) || errno == ENOENT;
    }
    errno = error == EACCES ? EACCES : EADDRINUSE;
    return false;
}

static bool take_path(lf_socket_file *file, int socket, int backlog, bool is_inherited) {
    const char *path = file->address.sun_path;
    /* Linux gives the file the socket's own mode, less the umask. */
    fchmod(socket, MODE);
    struct stat made;
    if (!remove_if_stale(&file->address, is_inherited) ||
        bind(socket, (const struct sockaddr *)&file->address, sizeof file->address) ||
        lstat(path, &made)) {
        return false;
    }
    file->maker = getpid();
    file->device = made.st_dev;
    file->inode = made.st_ino;
    /* Nobody can connect yet. */
    return ((made.st_mode & 0777) == MODE ||
            !fchmodat(AT_FDCWD, path, MODE, AT_SYMLINK_NOFOLLOW)) &&
           !listen(socket, backlog);
}

lf_socket_file *lf_socket_file_new(lf_budget *budget, const lf_endpoint *endpoint, int backlog,
                                   lf_descriptor *listening) {
    lf_socket_file *file = lf_alloc(budget, sizeof *file);
    if (!file) {
        errno = ENOMEM;
        return NULL;
    }
    file->budget = budget;
    file->address.sun_family = AF_UNIX;
    snprintf(file->address.sun_path, sizeof file->address.sun_path, "%s", endpoint->path);
    lf_descriptor folder = lock_folder_of(endpoint->path);
    bool taken = lf_descriptor_claim(listening, socket(AF_UNIX, TYPE, 0)) &&
                 take_path(file, listening->number, backlog, endpoint->is_inherited);
    int error = errno;
    if (!taken) {
        lf_socket_file_free(file);
    }
    lf_descriptor_close(&folder);
    errno = error;
    return taken ? file : NULL;
}

void lf_socket_file_free(lf_socket_file *file) {
    if (!file) {
        return;
    }
    struct stat found;
    if (file->maker == getpid() && !lstat(file->address.sun_path, &found) &&
        S_ISSOCK(found.st_mode) && found.st_dev == file->device && found.st_ino == file->inode) {
        unlink(file->address.sun_path);
    }
    lf_free(file->budget, file);
}
