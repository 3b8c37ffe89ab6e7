#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only a socket has an inode of its own: all epoll and event descriptors share one. The others are
 * told apart by their I/O signal, which is kept per open file and means nothing without O_ASYNC. */
enum { MARK = 59 };

bool lf_descriptor_claim(lf_descriptor *descriptor, int number) {
    struct stat file;
    if (number < 0 || fstat(number, &file)) {
        return false;
    }
    *descriptor = (lf_descriptor){
        .held = true,
        .marked = !S_ISSOCK(file.st_mode) && fcntl(number, F_SETSIG, MARK) == 0,
        .number = number,
        .device = file.st_dev,
        .inode = file.st_ino,
    };
    return true;
}

bool lf_descriptor_is_lost(const lf_descriptor *descriptor) {
    struct stat file;
    return descriptor->held &&
           (fstat(descriptor->number, &file) || file.st_dev != descriptor->device ||
            file.st_ino != descriptor->inode ||
            (descriptor->marked && fcntl(descriptor->number, F_GETSIG) != MARK));
}

int lf_descriptor_write(const lf_descriptor *descriptor, const char *data, size_t size) {
    while (size) {
        if (lf_descriptor_is_lost(descriptor)) {
            return EBADF;
        }
        ssize_t written = write(descriptor->number, data, size);
        if (written <= 0) {
            return written ? errno : ENOSPC;
        }
        data += written;
        size -= (size_t)written;
    }
    return 0;
}

void lf_descriptor_shut_down(const lf_descriptor *socket) {
    if (socket->held && !lf_descriptor_is_lost(socket)) {
        shutdown(socket->number, SHUT_RDWR);
    }
}

void lf_descriptor_close(lf_descriptor *descriptor) {
    int error = errno;
    if (descriptor->held && !lf_descriptor_is_lost(descriptor)) {
        close(descriptor->number);
    }
    descriptor->held = false;
    errno = error;
}

bool lf_has_stderr(void) {
    return fcntl(STDERR_FILENO, F_GETFD) == 0;
}

/* The lowest numbers are taken first, so the count starts at the limit and seldom goes far. */
unsigned lf_descriptors_free(unsigned enough) {
    enum { AT_ONCE = 256 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur > INT_MAX) {
        return enough;
    }
    unsigned found = 0;
    for (int next = (int)limit.rlim_cur; next > 0 && found < enough;) {
        struct pollfd numbers[AT_ONCE];
        nfds_t count = 0;
        while (count < AT_ONCE && next > 0) {
            numbers[count++] = (struct pollfd){.fd = --next};
        }
        if (poll(numbers, count, 0) < 0) {
            return enough;
        }
        for (nfds_t i = 0; i < count; i++) {
            found += numbers[i].revents == POLLNVAL;
        }
    }
    return found < enough ? found : enough;
}
