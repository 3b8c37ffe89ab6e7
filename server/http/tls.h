/* The TLS of one connection: a pump between the client's socket and one end of a socket pair.
 * The libraries get the other end, so https and wss are to them what http and ws are, and each
 * listener can have a certificate of its own. On the server thread, or while it is paused.
 *
 *     client <-- TLS --> outer [pump] inner <-- socket pair --> plain, for the libraries
 */
#ifndef LF_HTTP_TLS_H
#define LF_HTTP_TLS_H

#include "base/descriptor.h"
#include "base/poll_set.h"
#include "http/credentials.h"

/* What it takes from the budget: the library's session, with a whole record each way. */
enum { LF_TLS_COST = 42 << 10 };

typedef struct lf_tls lf_tls;

/* Takes over `client` and gives the caller `plain`, unless it returns NULL. */
lf_tls *lf_tls_new(lf_budget *budget, lf_credentials *credentials, const lf_descriptor *client,
                   lf_descriptor *plain);

/* Closes the client's socket. Accepts NULL. */
void lf_tls_free(lf_tls *tls);

/* Closes its descriptors without calling the library or the allocator. */
void lf_tls_abandon(lf_tls *tls);

/* True if the host has closed one of its descriptors. It then does nothing. */
bool lf_tls_is_lost(const lf_tls *tls);

/* The client's socket. */
int lf_tls_client(const lf_tls *tls);

/* True once the client has said hello, and been answered. */
bool lf_tls_has_answered(const lf_tls *tls);

/* True while the libraries have written more than the client has taken. */
bool lf_tls_has_unsent(const lf_tls *tls);

/* True once the client has failed or gone, or the plain side has ended and all has been sent. */
bool lf_tls_is_over(const lf_tls *tls);

/* Moves a bounded amount each way, and never waits. True if the client took some of a reply. */
bool lf_tls_pump(lf_tls *tls);

void lf_tls_watch(const lf_tls *tls, lf_poll_set *poll_set);

/* Pumps if there is cause to. */
bool lf_tls_turn(lf_tls *tls, const lf_poll_set *poll_set);

#endif
