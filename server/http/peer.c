#include "http/peer.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/socket_peer.h"
#include "http/address.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

typedef struct {
    lf_ip_address peer;
    lf_ip_address ours;
} endpoints;

static bool get_endpoints(int connection, endpoints *ends) {
    memset(ends, 0, sizeof *ends);
    socklen_t peer_size = sizeof ends->peer;
    socklen_t our_size = sizeof ends->ours;
    return !getpeername(connection, &ends->peer.any, &peer_size) &&
           !getsockname(connection, &ends->ours.any, &our_size);
}

/* A client may have shut down its sending side, but only a socket that some process still holds
 * has an inode. A lookup that finds no connection can return a listener in its place. */
static bool has_owner(unsigned long state, unsigned long inode) {
    return inode && (state == TCP_ESTABLISHED || state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2);
}

bool lf_peer_user_by_netlink(int connection, uid_t *user) {
    endpoints ends;
    lf_descriptor link;
    if (!get_endpoints(connection, &ends) ||
        !lf_descriptor_claim(&link,
                             socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG))) {
        return false;
    }
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        .header = {.nlmsg_len = sizeof question,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = (uint8_t)ends.peer.any.sa_family,
                 .sdiag_protocol = IPPROTO_TCP,
                 .idiag_states = ~0U,
                 .id = {.idiag_sport = htons(lf_address_port(&ends.peer)),
                        .idiag_dport = htons(lf_address_port(&ends.ours)),
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    lf_bytes source = lf_address_host(&ends.peer);
    lf_bytes destination = lf_address_host(&ends.ours);
    memcpy(question.body.id.idiag_src, source.data, source.size);
    memcpy(question.body.id.idiag_dst, destination.data, destination.size);

    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    struct sockaddr_nl sender = {0};
    socklen_t sender_size = sizeof sender;
    /* The kernel, whose port is 0, has answered by the time that `send` returns. */
    bool found = send(link.number, &question, sizeof question, MSG_NOSIGNAL) == sizeof question &&
                 recvfrom(link.number, &answer, sizeof answer, MSG_DONTWAIT,
                          (struct sockaddr *)&sender, &sender_size) == sizeof answer &&
                 sender.nl_pid == 0 && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                 has_owner(answer.body.idiag_state, answer.body.idiag_inode);
    lf_descriptor_close(&link);
    if (found) {
        *user = answer.body.idiag_uid;
    }
    return found;
}

typedef struct {
    char text[48];
} proc_address;

/* As the tables print it: the host in 32-bit words of this machine's byte order, then the port. */
static proc_address format_address(const lf_ip_address *address, bool as_v6) {
    lf_bytes host = lf_address_host(address);
    uint32_t words[4] = {0, 0, htonl(0xffff), 0};
    memcpy((char *)words + sizeof words - host.size, host.data, host.size);
    proc_address formatted;
    size_t size = 0;
    for (size_t i = as_v6 ? 0 : 3; i < 4; i++) {
        size += (size_t)snprintf(formatted.text + size, 9, "%08X", words[i]);
    }
    snprintf(formatted.text + size, 6, ":%04X", lf_address_port(address));
    return formatted;
}

static bool search_table(const endpoints *ends, bool v6, uid_t *user) {
    enum { LOCAL = 1, REMOTE, STATE, USER = 7, INODE = 9, COLUMNS };
    FILE *table = fopen(v6 ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
    if (!table) {
        return false;
    }
    proc_address local = format_address(&ends->peer, v6);
    proc_address remote = format_address(&ends->ours, v6);
    bool found = false;
    char line[512];
    while (!found && fgets(line, sizeof line, table)) {
        const char *columns[COLUMNS];
        size_t count = 0;
        char *rest = NULL;
        while (count < COLUMNS && (columns[count] = strtok_r(count ? NULL : line, " ", &rest))) {
            count++;
        }
        found = count == COLUMNS && !strcmp(columns[LOCAL], local.text) &&
                !strcmp(columns[REMOTE], remote.text) &&
                has_owner(strtoul(columns[STATE], NULL, 16), strtoul(columns[INODE], NULL, 10));
        if (found) {
            *user = (uid_t)strtoul(columns[USER], NULL, 10);
        }
    }
    fclose(table);
    return found;
}

bool lf_peer_user_by_proc(int connection, uid_t *user) {
    endpoints ends;
    /* An IPv6 socket reaches an IPv4 listener through a mapped address, in the second table. */
    return get_endpoints(connection, &ends) &&
           ((ends.peer.any.sa_family == AF_INET && search_table(&ends, false, user)) ||
            search_table(&ends, true, user));
}

static bool is_unix(int connection) {
    int family = 0;
    return !getsockopt(connection, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family}) &&
           family == AF_UNIX;
}

static bool unix_peer_user(int connection, uid_t *user) {
    struct ucred peer;
    if (lf_socket_peer(connection, &peer)) {
        *user = peer.uid;
        return true;
    }
    /* While the socket's file keeps its mode, only its owner and root can have connected. */
    struct sockaddr_un ours = {0};
    struct stat file;
    if (getsockname(connection, (struct sockaddr *)&ours, &(socklen_t){sizeof ours - 1}) ||
        lstat(ours.sun_path, &file) || !S_ISSOCK(file.st_mode) || file.st_mode & 077) {
        return false;
    }
    *user = file.st_uid;
    return true;
}

bool lf_peer_user(int connection, uid_t *user) {
    if (is_unix(connection)) {
        return unix_peer_user(connection, user);
    }
    endpoints ends;
    /* After a reset, another user's socket may have taken the peer's port. Ours is then no longer
     * connected, which is why that is checked last. */
    return (lf_peer_user_by_netlink(connection, user) || lf_peer_user_by_proc(connection, user)) &&
           get_endpoints(connection, &ends);
}

static uid_t overflow_user(void) {
    char text[16];
    return lf_file_text_at("/proc/sys/kernel/overflowuid", text, sizeof text)
               ? (uid_t)strtoul(text, NULL, 10)
               : 65534;
}

/* Each line of the map is a range: its first id inside, its first outside, and its length. */
static bool maps_every_user(void) {
    FILE *map = fopen("/proc/self/uid_map", "re");
    if (!map) {
        return errno == ENOENT && !access("/proc/self", F_OK); /* a kernel without namespaces */
    }
    uint64_t mapped = 0;
    char line[64];
    while (fgets(line, sizeof line, map)) {
        const char *length = strrchr(line, ' ');
        mapped += length ? strtoull(length, NULL, 10) : 0;
    }
    fclose(map);
    return mapped == UINT32_MAX;
}

bool lf_peer_may_be_anyone(uid_t user) {
    return user == overflow_user() && !maps_every_user();
}
