#include "detach.h"

#include "endings.h"
#include "engine.h"
#include "python/gc_frame.h"

/* For the thread to get a GIL that the caller has let go. */
#define TIME_TO_FINISH (2 * LF_SECOND)

static struct {
    pthread_mutex_t lock; /* held while the engine stops; nobody waits for it with the GIL */
    atomic_bool is_asked;
    atomic_bool has_stopped; /* and Python has yet to hear of it */
    atomic_int threads;      /* that may want the GIL */
    atomic_bool is_exiting;
} detach = {.lock = PTHREAD_MUTEX_INITIALIZER};

static PyObject *forget_in_python;

static void stop_engine(void) {
    pthread_mutex_lock(&detach.lock);
    if (detach.is_asked) {
        lf_engine_detach();
        lf_endings_release_signals();
        detach.has_stopped = true;
        detach.is_asked = false;
    }
    pthread_mutex_unlock(&detach.lock);
}

bool lf_detach_finish(void) {
    if (detach.is_asked) {
        PyThreadState *state = PyEval_SaveThread();
        stop_engine();
        PyEval_RestoreThread(state);
    }
    bool is_news = atomic_exchange(&detach.has_stopped, false);
    if (is_news) {
        lf_py_unwatch_gc();
    }
    return is_news;
}

static void *run(void *unused) {
    pthread_setname_np(pthread_self(), "liveflame-leave");
    stop_engine();
    detach.threads++;
    if (!detach.is_exiting && forget_in_python && Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_XDECREF(PyObject_CallObject(forget_in_python, NULL));
        PyErr_Clear();
        PyGILState_Release(state);
    }
    detach.threads--;
    return unused;
}

/* The thread inherits the server thread's mask, which blocks every signal. */
static bool ask(void) {
    detach.is_asked = true;
    pthread_t thread;
    return !pthread_create(&thread, NULL, run, NULL) && !pthread_detach(thread);
}

void lf_detach_before_exit(void) {
    detach.is_exiting = true;
    for (lf_time give_up = lf_clock_now() + TIME_TO_FINISH;
         detach.threads && lf_clock_now() < give_up;) {
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    forget_in_python = detach.threads ? forget_in_python : NULL; /* it ends with the interpreter */
}

/* The child gets an engine of its own, and hears of a detach from the owner, as any worker. */
static void after_fork_in_child(void) {
    pthread_mutex_init(&detach.lock, NULL);
    detach.is_asked = false;
    detach.threads = 0;
}

void lf_detach_install(void) {
    static atomic_flag hooked = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&hooked)) {
        pthread_atfork(NULL, NULL, after_fork_in_child);
        lf_engine_on_detach(ask);
    }
    detach.is_exiting = false;
}

void lf_detach_set_callback(PyObject *forget) {
    Py_INCREF(forget); /* for good: the thread may be about to call the one before */
    forget_in_python = forget;
}
