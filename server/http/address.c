#include "http/address.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static uint32_t interface_of(const char *zone) {
    size_t digits = strspn(zone, "0123456789");
    return digits < 10 && !zone[digits] ? (uint32_t)strtoul(zone, NULL, 10) : if_nametoindex(zone);
}

bool lf_address_parse(const char *host, lf_ip_address *address) {
    memset(address, 0, sizeof *address);
    if (!strcasecmp(host, "localhost")) {
        host = "127.0.0.1";
    }
    if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        return true;
    }
    address->v6.sin6_family = AF_INET6;
    char bare[INET6_ADDRSTRLEN];
    size_t size = strcspn(host, "%");
    snprintf(bare, sizeof bare, "%.*s", (int)size, host);
    return size < sizeof bare && inet_pton(AF_INET6, bare, &address->v6.sin6_addr) == 1 &&
           (!host[size] || (address->v6.sin6_scope_id = interface_of(host + size + 1)));
}

bool lf_address_is_loopback(const lf_ip_address *address) {
    if (address->any.sa_family == AF_INET) {
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool lf_address_parse_loopback(const char *host, lf_ip_address *address) {
    return !strchr(host, '%') && lf_address_parse(host, address) && lf_address_is_loopback(address);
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

uint64_t lf_address_source(const lf_ip_address *address) {
    uint64_t source = 0;
    if (address->any.sa_family == AF_INET) {
        source = address->v4.sin_addr.s_addr;
    } else if (address->any.sa_family == AF_INET6) {
        const struct in6_addr *host = &address->v6.sin6_addr;
        memcpy(&source, host->s6_addr + (IN6_IS_ADDR_V4MAPPED(host) ? 8 : 0), sizeof source);
    }
    return source;
}
