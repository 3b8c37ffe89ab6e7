/* The server: one thread that owns the store, drives the sampler and answers requests, over
 * sockets and from inside the process. All of its state outlives that thread, which is joined
 * whenever there is nothing to do, and around some forks.
 *
 * A new server is paused. The caller serialises every function here but those marked for any time.
 */
#ifndef LF_SERVER_H
#define LF_SERVER_H

#include "base/call_queue.h"
#include "base/status.h"
#include "base/thread.h"
#include "cluster/failover.h"
#include "model/config.h"

typedef struct lf_server lf_server;

lf_status lf_server_new(const lf_server_config *config, lf_server **server);

/* Starts the thread, or joins it. Each does nothing if that is so already. A pause takes at most
 * one slice of work, and drops no connection and no call. False if the thread would not end. */
lf_status lf_server_resume(lf_server *server);
bool lf_server_pause(lf_server *server);

/* Makes it safe to fork, until the next resume or pause. The thread is joined only if Python
 * `counts_threads` at this fork and has no other to warn of; see base/fork_gate.h. */
bool lf_server_prepare_fork(lf_server *server, bool counts_threads);

/* True if it is alone, and neither listens, samples nor has a call to answer. At any time; once a
 * call has been answered, this reflects it. */
bool lf_server_is_idle(const lf_server *server);

/* At any time. A worker's calls are answered by the owner. */
lf_role lf_server_role(const lf_server *server);

typedef enum {
    LF_ENDS_NORMALLY = 1, /* by its exit hooks, which may still make calls */
    LF_ENDS_AT_ONCE,
    LF_ENDS_BY_EXEC, /* which may fail, so the listeners stay */
} lf_exit_kind;

/* The process is about to end. The thread writes the outputs and the record folder, and the family
 * goes on without it. With `history` at 0 or more, the history is written to that descriptor for
 * `lf_server_take_history`, and does not go to a worker. The first caller's ending holds.
 * True once all that is done. Call it until then, at any time, in a signal handler too. */
bool lf_server_end(lf_server *server, lf_exit_kind ending, int history);

/* For the account of our own CPU time. */
const lf_thread *lf_server_thread(const lf_server *server);

/* --- Only while paused --- */

/* Stops the sampler too. Every call must have been freed. */
void lf_server_free(lf_server *server);

/* For a forked child, in place of `lf_server_free`: closes every descriptor with plain `close`,
 * and touches neither library, no lock and no allocator. */
void lf_server_abandon(lf_server *server);

lf_options lf_server_get_settings(const lf_server *server);

/* A new lf_sampling applies at once if it is sampling. */
void lf_server_set_settings(lf_server *server, lf_options settings);

/* There may be several listeners. LF_INVALID: the host is no address. LF_SYSTEM: see errno. */
lf_status lf_server_listen(lf_server *server, const lf_endpoint *endpoint, lf_listening *listening);

/* Closes a listener and the connections that came through it; an unknown id does nothing. */
void lf_server_unlisten(lf_server *server, uint64_t id);

/* After LF_ENDS_NORMALLY: stops sampling. The data stays, and calls are still answered. */
void lf_server_shut_down(lf_server *server);

/* After that, for a detach: drops the data and the identity, so that a later start is a new run. */
void lf_server_forget(lf_server *server);

/* After LF_ENDS_BY_EXEC, if the exec has failed: takes its place in the family again. */
void lf_server_cancel_end(lf_server *server);

void lf_server_take_history(lf_server *server, lf_bytes history);

/* The last thing in a process: a worker tells the owner what its exit has cost. */
void lf_server_say_bye(lf_server *server);

/* Leaves any family, and joins the ticket's: as its owner if it has none and `may_own`, else as a
 * worker. A worker does not listen, and must not be sampling. LF_SYSTEM: see errno. */
lf_status lf_server_enter(lf_server *server, const lf_ticket *ticket, bool may_own);

/* Joins the family of the abandoned server that a forked child has inherited, which is not alone,
 * and samples at once if that did. */
lf_status lf_server_follow(lf_server *server, const lf_server *parent);

/* Copies it, if this is the owner. Without one, nobody can take the page over.
 * Its `identity` and `recorder` apply in any but a worker, until the next failover settings or
 * `lf_server_leave`. */
void lf_server_set_failover(lf_server *server, const lf_failover_settings *failover);
const lf_failover_settings *lf_server_failover(const lf_server *server); /* or NULL */

/* Leaves the family. If this is the owner, that ends it: the workers stop, and none takes over. */
void lf_server_leave(lf_server *server);

/* --- Any thread, at any time --- */

/* A request from inside the process: the same routes, checks and errors as over HTTP. A paused
 * server answers once it is resumed. See base/call_queue.h. */
lf_call *lf_call_new(lf_server *server, const char *method, const char *path,
                     const lf_parameter *parameters, size_t count);

#endif
