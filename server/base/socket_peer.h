/* Who is at the other end of a Unix socket. Any thread. */
#ifndef LF_BASE_SOCKET_PEER_H
#define LF_BASE_SOCKET_PEER_H

#include <stdbool.h>
#include <sys/socket.h>

/* As it was when it connected or began to listen. False if the kernel cannot say, or does not tell
 * the truth: until late 2025, gVisor answered with the credentials of whoever asked. */
bool lf_socket_peer(int connection, struct ucred *peer);

#endif
