#include "net/address.h"

#include <arpa/inet.h>
#include <strings.h>

bool lf_address_parse_loopback(const char *host, lf_ip_address *address) {
    memset(address, 0, sizeof *address);
    if (!strcasecmp(host, "localhost")) {
        host = "127.0.0.1";
    }
    if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    address->v6.sin6_family = AF_INET6;
    return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

uint16_t lf_address_port(const lf_ip_address *address) {
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void lf_address_set_port(lf_ip_address *address, uint16_t port) {
    if (address->any.sa_family == AF_INET) {
        address->v4.sin_port = htons(port);
    } else {
        address->v6.sin6_port = htons(port);
    }
}

lf_bytes lf_address_host(const lf_ip_address *address) {
    if (address->any.sa_family == AF_INET) {
        return (lf_bytes){(const char *)&address->v4.sin_addr, sizeof address->v4.sin_addr};
    }
    return (lf_bytes){(const char *)&address->v6.sin6_addr, sizeof address->v6.sin6_addr};
}
