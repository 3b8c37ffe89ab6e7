/* How the history gets from an owner that exits to the next. On the server thread, or while it is
 * paused.
 *
 * The owner writes it to its spool, which its forks share; or, if the successor was spawned, to
 * that one's socket, from where it goes to that one's spool. A process that becomes the owner
 * empties its spool into its store, and one that links to a new owner sends it on. */
#ifndef LF_CLUSTER_HANDOFF_H
#define LF_CLUSTER_HANDOFF_H

#include "cluster/hub.h"

/* Takes every worker's last batch, names the successor, and leaves the history. It takes a bounded
 * time, and the newest history goes first. */
void lf_handoff_give(lf_hub *hub);

#endif
