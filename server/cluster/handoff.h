/* How the history gets from an owner that exits to the next. On the server thread, or while it is
 * paused.
 *
 *     owner --> its spool, which its forks share -----------> the next owner, if that is one of
 * them
 *           \-> a spawned successor's socket --> its spool -/   or else, from one of them, by the
 * link
 */
#ifndef LF_CLUSTER_HANDOFF_H
#define LF_CLUSTER_HANDOFF_H

#include "cluster/hub.h"

/* Takes every worker's last batch, names the successor, and leaves the history. It takes a bounded
 * time, and the newest history goes first. */
void lf_handoff_give(lf_hub *hub);

/* In the owner: takes one message of a handoff. False if it is of another kind. */
bool lf_handoff_take(lf_membership *membership, lf_message_kind kind, lf_bytes content);

/* In the owner: takes all that waits in its spool. */
void lf_handoff_take_spooled(lf_membership *membership);

#endif
