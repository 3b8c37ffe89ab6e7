/* IPv4 and IPv6 socket addresses as one type. Any thread. */
#ifndef LF_HTTP_ADDRESS_H
#define LF_HTTP_ADDRESS_H

#include "base/buffer.h"

#include <netinet/in.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} lf_ip_address;

/* False unless `host` is "localhost" or a numeric address; in IPv6, that may end in `%interface`.
 * It asks no resolver. */
bool lf_address_parse(const char *host, lf_ip_address *address);

bool lf_address_is_loopback(const lf_ip_address *address);

/* Both of those. */
bool lf_address_parse_loopback(const char *host, lf_ip_address *address);

uint16_t lf_address_port(const lf_ip_address *address);
void lf_address_set_port(lf_ip_address *address, uint16_t port);

/* The 4 or 16 bytes of the host, in network order. */
lf_bytes lf_address_host(const lf_ip_address *address);

/* The same for the addresses that one client may have: an IPv4 address, or an IPv6 /64. */
uint64_t lf_address_source(const lf_ip_address *address);

#endif
