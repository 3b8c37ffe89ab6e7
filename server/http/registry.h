/* A listener's entry for `liveflame ps`, which ext/liveflame/_registry.py reads.
 * On the server thread, or while it is paused.
 *
 * An entry is a file of mode 0600, `liveflame-dashboard-NAMESPACE-PID-RANDOM`, that holds fields
 * `name=value`, each ended by a NUL: pid, started (in ticks since boot), descriptor and inode (of
 * the socket), command, url and token. Another release may read it: only ever add fields.
 *
 * It lies directly in /dev/shm, or else in /tmp. Those depend on no variable of a login session;
 * /dev/shm is shared under systemd's PrivateTmp, and writable in a read-only container; and a
 * random name leaves another user no folder or link to put there first. */
#ifndef LF_HTTP_REGISTRY_H
#define LF_HTTP_REGISTRY_H

#include "base/budget.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "model/endpoint.h"

#define LF_REGISTRY_PREFIX "liveflame-dashboard-"
#define LF_REGISTRY_FOLDER "/dev/shm"
#define LF_REGISTRY_FALLBACK "/tmp"

typedef struct lf_registration lf_registration;

/* Who can find a listener with `liveflame ps`, and how. Zeroed, nobody can. */
typedef struct {
    bool exists;
    bool is_elsewhere; /* in the folder that LIVEFLAME_RUNTIME_DIR names */
    uid_t reader;      /* besides root */
} lf_registry_listing;

/* Writes the entry if any folder will take it, and removes this user's entries of processes that
 * have ended. NULL only without memory. */
lf_registration *lf_registration_new(lf_budget *budget, const lf_endpoint *endpoint, uint16_t port,
                                     const lf_descriptor *socket, const char *command);

/* Removes the entry. Accepts NULL. */
void lf_registration_free(lf_registration *registration);

/* Accepts NULL. */
void lf_registration_set_token(lf_registration *registration, const char *token);

lf_registry_listing lf_registration_listing(const lf_registration *registration);

/* Writes it again as soon as the process has become another user, and within a minute of its being
 * removed. Returns when to call it next, at the latest. */
lf_time lf_registration_refresh(lf_registration *registration, lf_time now);

#endif
