#include "engine.h"

#include "base/budget.h"
#include "sampler/calls/calls.h"
#include "sampler/capture/capture.h"
#include "sampler/heap/heap.h"
#include "thread_retry.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern const lf_asset lf_web_assets[];

enum { LOCK_SECONDS = 5 };

/* A normal exit waits only for work that moves, so this is for a thread that is stuck. */
#define TIME_TO_SHUT_DOWN (20 * LF_SECOND)

#define RETRY_THREADS_EVERY (10 * LF_MILLISECOND)

/* No one waits for the GIL while holding this, so a thread that has the GIL may wait for it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    lf_sampler *sampler;
    lf_server *server;
    lf_options defaults;
    pid_t pid; /* as of the last fork that we have seen */

    /* In a forked child until it follows: the abandoned server, if that had a family. */
    const lf_server *parent;
    atomic_bool has_family;
    atomic_bool has_work;
    _Atomic lf_time retry_threads_at; /* 0 unless one could not be started */
    const void *interpreter;
    bool (*ask_to_detach)(void);

    _Atomic uint64_t generation; /* grows in each forked child */
    lf_program program;
    const char *roots[LF_MAX_ROOTS + 1];
} engine;

/* How the calling thread's fork is going. */
static _Thread_local struct {
    bool expected;
    bool locked;
    bool paused;
    bool has_sampler_running;
} forking;

/* Handles carry the generation above the server's own ids. */
enum { GENERATION_SHIFT = 48 };

static void configure_sampler(const lf_options *settings) {
    lf_sampler_set_memory_limit(engine.sampler, settings->sampler_memory);
    lf_sampler_set_capture(engine.sampler, (lf_capture)settings->capture);
    lf_calls_set_slow_after(settings->slow_after);
}

static bool pause_threads(void) {
    bool server_paused = lf_server_pause(engine.server);
    return lf_sampler_pause(engine.sampler) && server_paused;
}

static void retry_threads(bool has_reaped);

/* The server thread starts first: if there is room for only one, it can retry the sampler's. */
static lf_status start_threads(void) {
    lf_status status = lf_server_resume(engine.server);
    status = status ? status : lf_sampler_resume(engine.sampler);
    engine.retry_threads_at = status ? lf_clock_now() + RETRY_THREADS_EVERY : 0;
    if (status) {
        int error = errno;
        lf_thread_retry_install(engine.interpreter, retry_threads);
        errno = error;
    }
    return status;
}

/* On any thread, in the middle of anything: so it waits for nothing. */
static void retry_threads(bool has_reaped) {
    lf_time due = engine.retry_threads_at;
    if (due && (has_reaped || lf_clock_now() >= due) && !forking.expected &&
        engine.pid == getpid() && !pthread_mutex_trylock(&lock)) {
        if (engine.retry_threads_at) {
            start_threads();
        }
        pthread_mutex_unlock(&lock);
    }
}

static lf_bytes retry_threads_and_collect(void *sampler, lf_wanted wanted) {
    retry_threads(false);
    return lf_sampler_operations(sampler).collect(sampler, wanted);
}

/* Runs the threads if, and only if, they have work. */
static lf_status settle(void) {
    if (!engine.server) {
        return LF_OK;
    }
    engine.has_family = lf_server_role(engine.server) != LF_ALONE;
    engine.has_work = !lf_server_is_idle(engine.server);
    if (engine.has_work) {
        return start_threads();
    }
    engine.retry_threads_at = 0;
    pause_threads();
    return LF_OK;
}

bool lf_engine_has_data(void) {
    return engine.has_work && engine.pid == getpid();
}

bool lf_engine_end(lf_exit_kind ending, int history, lf_time deadline) {
    while (lf_engine_has_data() && !lf_server_end(engine.server, ending, history)) {
        if (lf_clock_now() >= deadline) {
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    return true;
}

/* Under the lock. */
static void shut_down(void) {
    if (!engine.server) {
        return;
    }
    settle();
    if (lf_server_thread(engine.server)->started) {
        lf_engine_end(LF_ENDS_NORMALLY, -1, lf_clock_now() + TIME_TO_SHUT_DOWN);
    }
    if (lf_server_pause(engine.server)) {
        lf_server_shut_down(engine.server);
    }
    settle();
}

/* For a fork or an exit, which a signal handler may begin on the thread that holds the lock. */
static bool lock_or_give_up(void) {
    return lf_lock_within(&lock, LOCK_SECONDS);
}

/* A child inherits every lock that another thread held, the allocator's too. So our threads are
 * joined before a fork, or kept from taking any. */
static void before_fork(void) {
    forking.locked = lock_or_give_up();
    forking.paused = forking.has_sampler_running = false;
    if (forking.locked && engine.server) {
        /* From 3.12, os.fork() warns if the process has other threads. */
        bool counts_threads = forking.expected && strverscmp(engine.program.python, "3.12") >= 0;
        bool is_ready = lf_server_prepare_fork(engine.server, counts_threads);
        bool threads_stay = lf_server_thread(engine.server)->started;
        forking.has_sampler_running = threads_stay && lf_sampler_prepare_fork();
        forking.paused =
            (threads_stay ? forking.has_sampler_running : lf_sampler_pause(engine.sampler)) &&
            is_ready;
    }
}

static void after_fork_in_parent(void) {
    if (forking.locked) {
        int saved_errno = errno;
        if (forking.has_sampler_running) {
            lf_sampler_finish_fork();
        }
        if (!forking.expected) {
            settle();
        }
        pthread_mutex_unlock(&lock);
        errno = saved_errno;
    }
    forking.expected = false;
}

/* The child keeps none of the parent's descriptors, and leaves its memory untouched and shared. */
static void after_fork_in_child(void) {
    if (forking.has_sampler_running) {
        lf_sampler_finish_fork();
    }
    if (forking.paused) {
        lf_server_abandon(engine.server);
    }
    if (engine.server) {
        bool has_family = forking.paused && lf_server_role(engine.server) != LF_ALONE;
        engine.parent = has_family ? engine.server : NULL;
    }
    engine.has_work = false;
    engine.retry_threads_at = 0;
    engine.pid = getpid();
    lf_thread_forget_all();
    lf_capture_forget();
    lf_heap_forget();
    lf_budget_forget_total();
    engine.server = NULL;
    engine.sampler = NULL;
    engine.generation++;
    forking.expected = false;
    pthread_mutex_init(&lock, NULL);
}

/* The destructors of the libraries run next, so our threads must have left those. */
static void at_exit(void) {
    if (lock_or_give_up()) {
        shut_down();
        if (engine.server && pause_threads()) {
            lf_server_say_bye(engine.server);
        }
        pthread_mutex_unlock(&lock);
    }
}

static lf_status create(void) {
    if (engine.server) {
        return LF_OK;
    }
    lf_options settings = engine.parent ? lf_server_get_settings(engine.parent) : engine.defaults;
    if (!engine.sampler) {
        engine.sampler = lf_sampler_new(settings.sampler_memory);
    }
    if (!engine.sampler) {
        return LF_NO_MEMORY;
    }
    lf_server_config config = {
        .sampler = lf_sampler_operations(engine.sampler),
        .settings = settings,
        .python = engine.program.python,
        .command = engine.program.command,
        .roots = engine.roots,
        .assets = lf_web_assets,
        .detach = engine.ask_to_detach,
    };
    config.sampler.collect = retry_threads_and_collect;
    lf_server *server = NULL;
    lf_status status = lf_server_new(&config, &server);
    if (!status) {
        lf_sampler_set_server_thread(engine.sampler, lf_server_thread(server));
        configure_sampler(&settings);
        engine.server = server;
        engine.parent = NULL;
    }
    return status;
}

/* Takes the lock, and leaves the server ready to be changed. Follow it with `leave`. */
static lf_status enter_paused(void) {
    pthread_mutex_lock(&lock);
    lf_status status = create();
    if (!status && !lf_server_pause(engine.server)) {
        errno = ETIMEDOUT;
        return LF_SYSTEM;
    }
    return status;
}

static lf_status leave(lf_status status) {
    int error = errno;
    lf_status settled = settle();
    error = status ? error : errno;
    pthread_mutex_unlock(&lock);
    errno = error;
    return status ? status : settled;
}

void lf_engine_introduce(const lf_program *program, const void *interpreter) {
    /* Outside the lock: registering waits for a fork in progress, whose handler may want it. */
    static atomic_flag hooked = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&hooked)) {
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        engine.pid = getpid();
        (void)atexit(at_exit);
    }
    pthread_mutex_lock(&lock);
    if (!engine.server) {
        engine.interpreter = interpreter;
        engine.program = *program;
        size_t count = 0;
        for (const char *root = engine.program.roots; *root && count < LF_MAX_ROOTS;
             root = lf_word_after(root)) {
            engine.roots[count++] = root;
        }
        engine.roots[count] = NULL;
    }
    pthread_mutex_unlock(&lock);
}

void lf_engine_set_defaults(lf_options defaults) {
    engine.defaults = lf_options_divide_memory(defaults);
}

lf_options lf_engine_settings(void) {
    lf_status status = enter_paused();
    lf_options settings = status ? engine.defaults : lf_server_get_settings(engine.server);
    leave(status);
    return settings;
}

lf_status lf_engine_configure(lf_options settings) {
    settings = lf_options_divide_memory(settings);
    lf_status status = enter_paused();
    if (!status) {
        configure_sampler(&settings);
        lf_server_set_settings(engine.server, settings);
    }
    return leave(status);
}

lf_status lf_engine_listen(const lf_endpoint *endpoint, lf_listening *listening) {
    lf_status status = enter_paused();
    if (!status) {
        status = lf_server_listen(engine.server, endpoint, listening);
    }
    if (!status) {
        status = settle();
        int error = errno;
        if (status && lf_server_pause(engine.server)) {
            lf_server_unlisten(engine.server, listening->id);
        }
        errno = error;
        listening->id |= engine.generation << GENERATION_SHIFT;
    }
    return leave(status);
}

void lf_engine_unlisten(uint64_t handle) {
    uint64_t id = handle ^ engine.generation << GENERATION_SHIFT;
    if (id >> GENERATION_SHIFT) {
        return;
    }
    lf_status status = enter_paused();
    if (!status) {
        lf_server_unlisten(engine.server, id);
    }
    leave(status);
}

lf_status lf_engine_enter(const lf_ticket *ticket, bool may_own) {
    lf_status status = enter_paused();
    if (!status) {
        status = lf_server_enter(engine.server, ticket, may_own);
    }
    return leave(status);
}

bool lf_engine_has_family(void) {
    return engine.has_family;
}

static void at_thread_exit(void *unused) {
    (void)unused;
    lf_engine_shut_down();
}

/* The child of a fork on another thread than the main one ends when its last thread does, with no
 * exit hook. Our threads must not keep it alive. */
static bool end_with_this_thread(void) {
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || !pthread_key_create(&key, at_thread_exit);
    return has_key && !pthread_setspecific(key, &key);
}

bool lf_engine_follow(void) {
    /* uvloop runs Python's hooks from an atfork handler, which may come before ours. */
    if (engine.pid != getpid()) {
        return false;
    }
    pthread_mutex_lock(&lock);
    const lf_server *parent = engine.parent;
    bool follows =
        parent && end_with_this_thread() && !create() && !lf_server_follow(engine.server, parent);
    return !leave(LF_OK) && follows;
}

void lf_engine_set_failover(const lf_failover_settings *failover) {
    lf_status status = enter_paused();
    if (!status) {
        lf_server_set_failover(engine.server, failover);
    }
    leave(status);
}

size_t lf_engine_read_page_options(char page_options[LF_PAGE_OPTIONS_SIZE]) {
    size_t size = 0;
    pthread_mutex_lock(&lock);
    const lf_failover_settings *failover =
        engine.server && lf_server_pause(engine.server) ? lf_server_failover(engine.server) : NULL;
    if (failover && failover->page_options_size <= LF_PAGE_OPTIONS_SIZE) {
        size = failover->page_options_size;
        memcpy(page_options, failover->page_options, size);
    }
    leave(LF_OK);
    return size;
}

lf_role lf_engine_role(void) {
    pthread_mutex_lock(&lock);
    lf_role role = engine.server ? lf_server_role(engine.server) : LF_ALONE;
    pthread_mutex_unlock(&lock);
    return role;
}

void lf_engine_leave(void) {
    pthread_mutex_lock(&lock);
    if (engine.server && lf_server_pause(engine.server)) {
        lf_server_leave(engine.server);
    }
    leave(LF_OK);
}

lf_status lf_engine_begin_call(const char *method, const char *path, const lf_parameter *parameters,
                               size_t count, lf_engine_call *call) {
    *call = (lf_engine_call){.generation = engine.generation};
    pthread_mutex_lock(&lock);
    lf_status status = create();
    if (!status) {
        call->call = lf_call_new(engine.server, method, path, parameters, count);
        status = call->call ? settle() : LF_NO_MEMORY;
    }
    if (status && call->call) {
        int error = errno;
        lf_call_free(call->call);
        errno = error;
    }
    leave(status);
    return status;
}

bool lf_engine_is_current(lf_engine_call call) {
    return call.generation == engine.generation;
}

void lf_engine_finish_call(lf_engine_call call) {
    if (lf_engine_is_current(call)) {
        pthread_mutex_lock(&lock);
        lf_call_free(call.call);
        leave(LF_OK);
    }
}

void lf_engine_expect_fork(void) {
    forking.expected = true;
}

bool lf_engine_expects_fork(void) {
    return forking.expected;
}

void lf_engine_resume(void) {
    forking.expected = false;
    pthread_mutex_lock(&lock);
    leave(LF_OK);
}

void lf_engine_shut_down(void) {
    pthread_mutex_lock(&lock);
    shut_down();
    pthread_mutex_unlock(&lock);
}

void lf_engine_on_detach(bool (*ask)(void)) {
    engine.ask_to_detach = ask;
}

void lf_engine_detach(void) {
    pthread_mutex_lock(&lock);
    shut_down();
    if (engine.server && lf_server_pause(engine.server)) {
        lf_server_forget(engine.server);
        lf_sampler_release(engine.sampler);
        configure_sampler(&engine.defaults);
        lf_server_set_settings(engine.server, engine.defaults);
    }
    leave(LF_OK);
}

void lf_engine_cancel_end(void) {
    lf_engine_end(LF_ENDS_BY_EXEC, -1, lf_clock_now() + TIME_TO_SHUT_DOWN); /* if it was late */
    lf_status status = enter_paused();
    if (!status) {
        lf_server_cancel_end(engine.server);
    }
    leave(status);
}

void lf_engine_take_history(lf_bytes history) {
    lf_status status = enter_paused();
    if (!status) {
        lf_server_take_history(engine.server, history);
    }
    leave(status);
}
