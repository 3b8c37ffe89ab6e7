/* The process's one profiler, and the order of its start, stop, fork and exit. It is made on first
 * use, and its two threads exist only while there is something for them to do.
 * Any thread may call these. They do not need the GIL, and should not be given it. */
#ifndef LF_ENGINE_H
#define LF_ENGINE_H

#include "program_identity.h"
#include "sampler/sampler.h"
#include "server.h"

/* Call it before the rest. The description is copied. `interpreter` is any address in the object
 * that holds the interpreter. */
void lf_engine_introduce(const lf_program *program, const void *interpreter);

/* Those that a new profiler has. Call it before the rest. */
void lf_engine_set_defaults(lf_options defaults);

/* The current ones, or the defaults. */
lf_options lf_engine_settings(void);
lf_status lf_engine_configure(lf_options settings);

/* As in server.h. A handle from before a fork means nothing in the child. */
lf_status lf_engine_listen(const lf_endpoint *endpoint, lf_listening *listening);
void lf_engine_unlisten(uint64_t handle);

/* The family: see server.h. */
lf_status lf_engine_enter(const lf_ticket *ticket, bool may_own);
void lf_engine_set_failover(const lf_failover_settings *failover);
void lf_engine_leave(void);
lf_role lf_engine_role(void);

/* Copies them from the failover settings, and returns their size: 0 if there are none. */
size_t lf_engine_read_page_options(char page_options[LF_PAGE_OPTIONS_SIZE]);

/* In a forked child, joins the parent's family. False if there is none, or that is done. */
bool lf_engine_follow(void);

/* Whether a child that is forked now may have one to join. It takes no lock. */
bool lf_engine_has_family(void);

typedef struct {
    lf_call *call;
    uint64_t generation;
} lf_engine_call;

/* Makes a request. Wait for `call->call` as server.h says, then finish it. */
lf_status lf_engine_begin_call(const char *method, const char *path, const lf_parameter *parameters,
                               size_t count, lf_engine_call *call);
void lf_engine_finish_call(lf_engine_call call);

/* False in a child that was forked since the call began: no one will answer it there. */
bool lf_engine_is_current(lf_engine_call call);

/* The calling thread is about to fork, and will call `lf_engine_resume` afterwards. Around any
 * other fork the threads start again by themselves. */
void lf_engine_expect_fork(void);
bool lf_engine_expects_fork(void);
void lf_engine_resume(void);

/* Saves what is to be saved, closes every listener, stops sampling and joins the threads. The data
 * stays. */
void lf_engine_shut_down(void);

/* `ask` is the server's `detach` (model/config.h). Call it before the rest. */
void lf_engine_on_detach(bool (*ask)(void));

/* Shuts down, takes the hooks out, and drops the data and the options. */
void lf_engine_detach(void);

/* Whether an ending of this process would lose anything. These two are safe in a signal handler and
 * in a child of vfork. */
bool lf_engine_has_data(void);

/* As `lf_server_end`, but it waits. False if the deadline comes first. */
bool lf_engine_end(lf_exit_kind ending, int history, lf_time deadline);

/* As in server.h. */
void lf_engine_cancel_end(void);
void lf_engine_take_history(lf_bytes history);

#endif
