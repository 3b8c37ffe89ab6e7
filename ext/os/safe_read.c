#include "os/safe_read.h"

#include "base/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These are raw system calls: they are no cancellation points, and a sanitizer's wrappers would
 * report the dead memory that we read on purpose. */

static _Atomic lf_read_method in_use;

enum { FREQUENT_READERS = 8 };
static struct {
    _Atomic pthread_t thread;
    atomic_int tid;
} frequent[FREQUENT_READERS];

void lf_read_often(int tid) {
    pthread_t self = pthread_self();
    for (size_t i = 0; i < FREQUENT_READERS; i++) {
        pthread_t before = tid ? (pthread_t)0 : self;
        if (atomic_compare_exchange_strong(&frequent[i].thread, &before,
                                           tid ? self : (pthread_t)0)) {
            if (tid) {
                frequent[i].tid = tid;
            }
            return;
        }
    }
}

void lf_read_forget(void) {
    for (size_t i = 0; i < FREQUENT_READERS; i++) {
        frequent[i].thread = (pthread_t)0;
    }
}

/* Any other thread asks each time: a remembered id would be the parent's after a fork. */
static long own_tid(void) {
    pthread_t self = pthread_self();
    for (size_t i = 0; i < FREQUENT_READERS; i++) {
        if (pthread_equal(frequent[i].thread, self)) {
            return frequent[i].tid;
        }
    }
    return syscall(SYS_gettid);
}

/* Each piece on the remote side of process_vm_* pins a page, while the local side is a plain
 * checked copy. So the scattered pieces go on the local side, and are "written" to our buffer:
 * about 20 times faster for a hundred pieces. */
static long by_vm_write(struct iovec whole, const struct iovec *pieces, size_t count) {
    return syscall(SYS_process_vm_writev, own_tid(), pieces, count, &whole, 1UL, 0UL);
}

static long by_vm_read(struct iovec whole, const struct iovec *pieces, size_t count) {
    return syscall(SYS_process_vm_readv, own_tid(), &whole, 1UL, pieces, count, 0UL);
}

/* A new pipe each time: a kept one would need a lock, and the host could close it. */
static long by_pipe(struct iovec whole, const struct iovec *pieces, size_t count) {
    int ends[2];
    if (syscall(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK)) {
        return -1;
    }
    long copied = syscall(SYS_writev, ends[1], pieces, count);
    if (copied > 0) {
        copied = syscall(SYS_read, ends[0], whole.iov_base, whole.iov_len);
    }
    syscall(SYS_close, ends[0]);
    syscall(SYS_close, ends[1]);
    return copied;
}

static bool gather(void *into, const struct iovec *pieces, size_t count) {
    struct iovec whole = {into, 0};
    for (size_t i = 0; i < count; i++) {
        whole.iov_len += pieces[i].iov_len;
    }
    if (!whole.iov_len) {
        return true;
    }
    for (lf_read_method method = in_use; method != LF_READ_BY_PIPE; method = in_use) {
        long copied = method == LF_READ_BY_VM_WRITE ? by_vm_write(whole, pieces, count)
                                                    : by_vm_read(whole, pieces, count);
        if (copied >= 0 || errno == EFAULT || errno == EINVAL || errno == ENOMEM) {
            return copied == (long)whole.iov_len;
        }
        lf_read_fall_back(method + 1);
    }
    return by_pipe(whole, pieces, count) == (long)whole.iov_len;
}

bool lf_gather(void *into, const struct iovec *pieces, size_t count) {
    bool is_read = gather(into, pieces, count);
    /* Callers check afterwards that nothing has changed, and a system call orders no loads. */
    atomic_thread_fence(memory_order_acquire);
    return is_read;
}

void lf_read_prepare(void) {
    if (!lf_kernel_lets_us_try(SYS_process_vm_writev)) {
        bool may_read = lf_kernel_lets_us_try(SYS_process_vm_readv);
        lf_read_fall_back(may_read ? LF_READ_BY_VM_READ : LF_READ_BY_PIPE);
    }
}

lf_read_method lf_read_method_in_use(void) {
    return in_use;
}

void lf_read_fall_back(lf_read_method method) {
    lf_read_method current = in_use;
    while (current < method && !atomic_compare_exchange_weak(&in_use, &current, method)) {
    }
}
