/* Asks the kernel whose socket is at the other end of a Unix or loopback TCP connection.
 * Any thread.
 *
 * Each is false if it cannot tell. That includes a socket that its process has closed: the kernel
 * keeps it for a while with no owner, and reports it as root's. */
#ifndef LF_HTTP_PEER_H
#define LF_HTTP_PEER_H

#include <stdbool.h>
#include <sys/types.h>

/* For TCP, by the first of the two ways below that works. */
bool lf_peer_user(int connection, uid_t *user);

bool lf_peer_user_by_netlink(int connection, uid_t *user);

/* For kernels and sandboxes without sock_diag. It reads the table of all connections. */
bool lf_peer_user_by_proc(int connection, uid_t *user);

/* In a user namespace, the kernel gives one id, usually 65534, for all users that have none there.
 * True if `user` is that id, or if that cannot be ruled out. */
bool lf_peer_may_be_anyone(uid_t user);

#endif
