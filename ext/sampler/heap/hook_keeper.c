#include "sampler/heap/hook_keeper.h"

#include "base/thread.h"
#include "os/loaded_libraries.h"
#include "sampler/heap/intake.h"
#include "sampler/heap/native_hooks.h"

#include <errno.h>
#include <string.h>

#define PATIENCE (200 * LF_MILLISECOND)

static const char NOTE_TAKEN[] =
    "Another tool, such as memray, has redirected malloc. Only Python's allocators are sampled "
    "until it stops.";
static const char NOTE_BUSY[] =
    "Libraries' allocations are not sampled yet: the dynamic loader is busy, or no thread could be "
    "started to wait for it.";

/* Held while the loader's or the interpreter's lock may be, which a forked child would inherit. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    lf_wrapping wrapping; /* under the lock */
    _Atomic lf_address witness;
    _Atomic lf_heap_hooks wanted;
    atomic_bool is_wrapped, must_repeat;
    _Atomic uint64_t version; /* of the libraries that have been done */
    lf_thread thread;
    _Atomic lf_heap_hooks of_python; /* as last set */
    bool is_taken;
} keeper;

static bool libraries_are_due(void) {
    bool is_wanted = keeper.wanted != LF_HOOKS_NONE;
    return is_wanted != keeper.is_wrapped ||
           (is_wanted && (keeper.must_repeat || keeper.version != lf_loaded_libraries_version()));
}

/* Under the lock. */
static void update_libraries(void) {
    uint64_t version = lf_loaded_libraries_version();
    if (atomic_exchange(&keeper.must_repeat, false)) {
        keeper.wrapping.objects_done = 0;
    }
    if (keeper.wanted == LF_HOOKS_NONE) {
        keeper.is_wrapped = keeper.is_wrapped && !lf_imports_unwrap(&keeper.wrapping);
    } else if (lf_imports_wrap(&keeper.wrapping)) {
        keeper.witness = keeper.wrapping.witness;
        keeper.version = version;
        keeper.is_wrapped = true;
    } else {
        keeper.version = 0;
    }
}

static void run(void *unused) {
    (void)unused;
    pthread_mutex_lock(&lock);
    update_libraries();
    pthread_mutex_unlock(&lock);
}

/* Our thread may be waiting for the very lock of the loader that the caller holds. */
static bool lock_soon(void) {
    lf_time give_up = lf_clock_now() + PATIENCE / 4;
    while (pthread_mutex_trylock(&lock)) {
        if (lf_clock_now() >= give_up) {
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return true;
}

/* On a thread of the program, which is about to take the loader's lock anyway. */
static void on_lookup(void) {
    int saved_errno = errno;
    if (keeper.wanted != LF_HOOKS_NONE && libraries_are_due() && lock_soon()) {
        update_libraries();
        pthread_mutex_unlock(&lock);
    }
    errno = saved_errno;
}

void lf_hook_keeper_prepare(const void *interpreter) {
    lf_loaded_libraries_prepare();
    lf_native_hooks_prepare(&keeper.wrapping, interpreter, on_lookup);
}

static bool is_thread_free(void) {
    return !keeper.thread.started || lf_thread_try_join(&keeper.thread);
}

static void begin_update(void) {
    if (is_thread_free() && libraries_are_due()) {
        lf_thread_start(&keeper.thread, "liveflame-heap", run, NULL);
    }
}

static void await_thread(lf_time give_up) {
    while (!is_thread_free() && lf_clock_now() < give_up) {
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
}

/* Under the lock. */
static void update_python(void) {
    keeper.of_python = keeper.wanted;
    lf_python_hooks_set(keeper.wanted);
}

void lf_hook_keeper_set(lf_heap_hooks wanted) {
    keeper.wanted = wanted;
    if (keeper.of_python != wanted && lock_soon()) {
        update_python();
        pthread_mutex_unlock(&lock);
    }
    /* An update that is under way may be for the previous setting. */
    lf_time give_up = lf_clock_now() + PATIENCE;
    await_thread(give_up);
    begin_update();
    await_thread(give_up);
}

/* memray puts its own function in every slot, and the original when it stops. */
static bool were_libraries_displaced(void) {
    const lf_import *import = keeper.wrapping.imports;
    const lf_original *original = keeper.wrapping.originals;
    lf_address found = keeper.is_wrapped ? lf_read_pointer(keeper.witness) : 0;
    bool is_displaced = found && found != (lf_address)import->target;
    bool is_original =
        found == (lf_address)original->function || found == (lf_address)original->address;
    keeper.is_taken = is_displaced && !is_original;
    keeper.must_repeat = keeper.must_repeat || (is_displaced && is_original);
    return is_displaced;
}

lf_missed_frees lf_hook_keeper_check(void) {
    lf_missed_frees missed = {0};
    if (!pthread_mutex_trylock(&lock)) {
        missed = (lf_missed_frees){lf_python_hooks_were_displaced(), were_libraries_displaced()};
        if (missed.of_python || keeper.of_python != keeper.wanted) {
            update_python();
        }
        pthread_mutex_unlock(&lock);
    }
    begin_update();
    return missed;
}

const char *lf_hook_keeper_note(void) {
    return !keeper.is_wrapped ? NOTE_BUSY : keeper.is_taken ? NOTE_TAKEN : NULL;
}

bool lf_hook_keeper_pause(void) {
    return lf_thread_join(&keeper.thread);
}

bool lf_hook_keeper_hold(void) {
    return lf_lock_within(&lock, 2);
}

void lf_hook_keeper_release(void) {
    pthread_mutex_unlock(&lock);
}

void lf_hook_keeper_forget(void) {
    pthread_mutex_init(&lock, NULL);
    memset(&keeper.thread, 0, sizeof keeper.thread);
}

void lf_hook_keeper_unhook_child(void) {
    if (!pthread_mutex_trylock(&lock)) {
        if (!lf_live) {
            keeper.of_python = LF_HOOKS_NONE;
            lf_python_hooks_set(LF_HOOKS_NONE);
        }
        pthread_mutex_unlock(&lock);
    }
}
