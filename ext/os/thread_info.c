#include "os/thread_info.h"

#include "base/file.h"
#include "base/thread.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { KEPT_FILES = 16 };

static const char THREADS[] = "/proc/self/task";

/* The files that are read often. */
typedef enum { CALL, SCHEDULE, SCHEDULER, OFTEN_READ } often_read;

static struct {
    bool is_on;
    int folder; /* of the threads; or -1 */
    struct slot {
        int tid; /* 0 in a free slot */
        int file;
    } slots[OFTEN_READ][KEPT_FILES];
} kept;

typedef struct {
    char text[64];
} thread_path;

static thread_path path_of(int tid, const char *name) {
    thread_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%d/%s", THREADS, tid, name);
    return path;
}

static size_t read_file(int tid, const char *name, char *text, size_t capacity) {
    return lf_file_text_at(path_of(tid, name).text, text, capacity);
}

void lf_kernel_keep_thread_files(bool keep) {
    memset(&kept, 0, sizeof kept);
    kept.is_on = keep;
    kept.folder = keep ? lf_file_open(THREADS) : -1;
}

static size_t read_kept(int tid, often_read which, char *text, size_t capacity) {
    static const char *const names[OFTEN_READ] = {"syscall", "schedstat", "sched"};
    const char *name = names[which];
    if (!kept.is_on) {
        return read_file(tid, name, text, capacity);
    }
    struct slot *slot = &kept.slots[which][(unsigned)tid % KEPT_FILES];
    /* The file of a thread that has ended fails, even once another has its id. */
    size_t size = slot->tid == tid ? lf_file_read_text(slot->file, text, capacity) : 0;
    if (!size) {
        lf_file_close(slot->tid ? slot->file : -1);
        *slot = (struct slot){tid, lf_file_open(path_of(tid, name).text)};
        size = lf_file_read_text(slot->file, text, capacity);
    }
    return size;
}

static lf_state state_of_call(long number, const unsigned long *arguments) {
    switch (number) {
    case SYS_futex:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return LF_STATE_LOCK_WAIT;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
#ifdef SYS_pause
    case SYS_pause:
#endif
        return LF_STATE_SLEEPING;
    /* With no descriptors these are sleeps: time.sleep() is such a select before 3.11. */
    case SYS_pselect6:
#ifdef SYS_select
    case SYS_select:
#endif
        return arguments[0] ? LF_STATE_IO_WAIT : LF_STATE_SLEEPING;
    case SYS_ppoll:
#ifdef SYS_poll
    case SYS_poll:
#endif
        return arguments[1] ? LF_STATE_IO_WAIT : LF_STATE_SLEEPING;
    /* A timed wait that was stopped and continued: the kernel no longer says which. */
    case SYS_restart_syscall:
    /* Waits for other processes, or for the lock on our own address space. */
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
#ifdef SYS_clone3
    case SYS_clone3:
#endif
#ifdef SYS_vfork
    case SYS_vfork:
#endif
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
        return LF_STATE_WAITING;
    default:
        /* Every other call that blocks for long is on a file or a socket. -1 is a page fault. */
        return number < 0 ? LF_STATE_WAITING : LF_STATE_IO_WAIT;
    }
}

static bool is_epoll(long number) {
    switch (number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_epoll_pwait:
        return true;
    default:
        return false;
    }
}

lf_kernel_wait lf_kernel_parse_wait(const char *text) {
    if (!strncmp(text, "running", strlen("running"))) {
        return (lf_kernel_wait){.state = LF_STATE_RUNNING};
    }
    char *rest = NULL;
    long number = strtol(text, &rest, 10);
    if (rest == text) {
        return (lf_kernel_wait){.state = LF_STATE_WAITING};
    }
    /* Outside a system call there are no arguments, only the stack pointer and the pc. */
    unsigned long arguments[6] = {0};
    for (size_t i = 0; number >= 0 && i < sizeof arguments / sizeof *arguments; i++) {
        arguments[i] = strtoul(rest, &rest, 16);
    }
    bool is_futex = number == SYS_futex;
    lf_kernel_wait wait = {
        .state = state_of_call(number, arguments),
        .futex = is_futex ? arguments[0] : 0,
        .in_epoll = is_epoll(number),
        .is_endless = is_futex && !arguments[3],
    };
    wait.stack_pointer = strtoul(rest, &rest, 16);
    wait.instruction = strtoul(rest, &rest, 16);
    return wait;
}

lf_kernel_wait lf_kernel_read_wait(int tid) {
    char text[256];
    if (read_kept(tid, CALL, text, sizeof text)) {
        return lf_kernel_parse_wait(text);
    }
    /* After setuid that file is closed to us, but `stat` still tells a runnable thread. */
    read_file(tid, "stat", text, sizeof text);
    const char *name_end = strrchr(text, ')');
    bool runnable = name_end && !strncmp(name_end, ") R", strlen(") R"));
    return (lf_kernel_wait){.state = runnable ? LF_STATE_RUNNING : LF_STATE_WAITING};
}

static lf_kernel_schedule parse_schedule(const char *text) {
    lf_kernel_schedule schedule = {0};
    char *rest = strchr(text, ' ');
    if (rest) {
        schedule.queued = strtoll(rest, &rest, 10) / 1000;
        schedule.turns = strtoll(rest, NULL, 10);
    }
    return schedule;
}

/* When the scheduler last charged the thread for running, on a clock of its own; or 0. */
static lf_time last_charged(int tid) {
    char text[256];
    read_kept(tid, SCHEDULER, text, sizeof text);
    const char *line = lf_line_after(text, "se.exec_start");
    const char *colon = line ? strchr(line, ':') : NULL;
    char *point = NULL;
    lf_time milliseconds = colon ? strtoll(colon + 1, &point, 10) : 0;
    return milliseconds && *point == '.'
               ? milliseconds * LF_MILLISECOND + strtoll(point + 1, NULL, 10) / 1000
               : 0;
}

lf_time lf_kernel_time_off_cpu(int tid, int own_tid) {
    lf_time stopped = last_charged(tid);
    lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID); /* which charges the caller now */
    lf_time now = stopped ? last_charged(own_tid) : 0;
    return now ? llabs(now - stopped) : -1;
}

lf_kernel_schedule lf_kernel_read_schedule(int tid) {
    char text[96];
    read_kept(tid, SCHEDULE, text, sizeof text);
    return parse_schedule(text);
}

lf_time lf_kernel_own_time_queued(int tid) {
    char text[96] = "";
    struct rusage usage;
    if (!getrusage(RUSAGE_THREAD, &usage) && usage.ru_nivcsw) {
        read_file(tid, "schedstat", text, sizeof text);
    }
    return parse_schedule(text).queued;
}

bool lf_kernel_thread_blocks_signal(int tid, int signal) {
    lf_file_field blocked = lf_file_find_field(path_of(tid, "status").text, "SigBlk:");
    return strtoull(blocked.value, NULL, 16) >> (signal - 1) & 1;
}

size_t lf_kernel_thread_name(int tid, char *name, size_t capacity) {
    size_t size = read_file(tid, "comm", name, capacity);
    return size && name[size - 1] == '\n' ? size - 1 : size;
}

size_t lf_kernel_count_threads(void) {
    struct stat folder;
    bool is_kept = kept.is_on && kept.folder >= 0;
    int error = is_kept ? fstat(kept.folder, &folder) : stat(THREADS, &folder);
    return error || folder.st_nlink < 2 ? 0 : folder.st_nlink - 2;
}

void lf_kernel_list_threads(void (*visit)(void *context, int tid), void *context) {
    int folder = lf_file_open(THREADS);
    if (folder < 0) {
        return;
    }
    _Alignas(struct dirent) char entries[8192];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent *entry = (const struct dirent *)(entries + at);
            int tid = (int)strtol(entry->d_name, NULL, 10);
            if (tid > 0) {
                visit(context, tid);
            }
            at += entry->d_reclen;
        }
    }
    lf_file_close(folder);
}

int lf_kernel_tid_of_pthread(lf_address pthread) {
    /* The C library finds the id in the thread's descriptor, which may be unmapped at any moment.
     * So it is asked about a copy. The id lies well within these sizes. */
#ifdef __GLIBC__
    _Alignas(64) char copy[1024];
#else
    _Alignas(64) char copy[128];
#endif
    clockid_t clock = 0;
    if (!lf_read(copy, pthread, sizeof copy) || pthread_getcpuclockid((pthread_t)copy, &clock)) {
        return 0;
    }
    return (int)(~(unsigned)clock >> 3);
}
