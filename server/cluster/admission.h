/* Who may join a family, and with what rights. On the server thread, or while it is paused.
 *
 * The ticket is in the environment of every descendant, where any process of the same user can read
 * it. So it only picks the family. Rights come from the peer's credentials, or from a key that is
 * kept in memory alone: the owner gives one to each worker, and a forked child inherits it. */
#ifndef LF_CLUSTER_ADMISSION_H
#define LF_CLUSTER_ADMISSION_H

#include "cluster/message.h"

#include <sys/socket.h>

typedef enum {
    LF_RIGHTS_NONE,

    /* A descendant that was started as another user. Any process of that user may be able to take
     * control of it, so it sends its samples, and can read only those and the status. */
    LF_RIGHTS_LIMITED,

    LF_RIGHTS_FULL,
} lf_rights;

/* Root, our own user or the founder: one who could read all of this from our memory anyway. */
bool lf_is_trusted_user(uid_t user, const lf_ticket *ticket);

/* `key` is the family's, which gives full rights. */
lf_rights lf_rights_of(const lf_hello *hello, struct ucred peer, const lf_ticket *ticket,
                       const lf_family_key *key);

/* What a worker with those rights is given. The family's key cannot be found from a limited one. */
lf_family_key lf_key_for(lf_rights rights, const lf_family_key *key);

/* Draws a key, unless it is one already. False: see errno. */
bool lf_key_ensure(lf_family_key *key);

#endif
