/* The new owner's side of a handoff (handoff.h). On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_TAKEOVER_H
#define LF_CLUSTER_TAKEOVER_H

#include "cluster/membership.h"

/* Takes one message of the history. False if it is of another kind. */
bool lf_takeover_ingest(lf_membership *membership, lf_message_kind kind, lf_bytes content);

/* Takes all that waits in the spool. */
void lf_takeover_drain_spool(lf_membership *membership);

#endif
