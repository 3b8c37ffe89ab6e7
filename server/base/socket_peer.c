#include "base/socket_peer.h"

#include <unistd.h>

static bool ask(int connection, struct ucred *peer) {
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer}) &&
           peer->uid != (uid_t)-1;
}

/* A kernel that names us as the peer of an unconnected socket does so for every socket. */
static bool is_truthful(void) {
    int unconnected = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (unconnected < 0) {
        return false;
    }
    struct ucred peer;
    bool names_us = ask(unconnected, &peer) && peer.pid == getpid();
    close(unconnected);
    return !names_us;
}

bool lf_socket_peer(int connection, struct ucred *peer) {
    return ask(connection, peer) && (peer->pid != getpid() || is_truthful());
}
