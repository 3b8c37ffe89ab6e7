#include "net/access.h"

#include "net/address.h"
#include "net/peer.h"

#include <strings.h>
#include <unistd.h>

#define BY_TUNNEL                                                                                  \
    "from another machine, use `ssh -L PORT:localhost:PORT HOST` as the service's user"

static bool is_forwarding(const char *header) {
    static const char *const prefixes[] = {
        "Forwarded",           "X-Forwarded",    "X-Original-Forwarded",
        "X-Real-IP",           "X-Client-IP",    "CF-Connecting-IP",
        "X-Cluster-Client-IP", "True-Client-IP", "X-Envoy-External-Address",
    };
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (!strncasecmp(header, prefixes[i], strlen(prefixes[i]))) {
            return true;
        }
    }
    return !strcasecmp(header, "Via");
}

void lf_claims_note(lf_claims *claims, const char *header, const char *value) {
    const char **single = NULL;
    if (!strcasecmp(header, "Host")) {
        single = &claims->host;
    } else if (!strcasecmp(header, "Origin")) {
        single = &claims->origin;
    } else if (is_forwarding(header)) {
        claims->forwarded_by = header;
    } else if (!strcasecmp(header, "Sec-Fetch-Site") && strcasecmp(value, "same-origin") != 0 &&
               strcasecmp(value, "none") != 0) {
        /* "same-site" too: that is any other port of localhost, which any user can serve. */
        claims->foreign_site = value;
    }
    if (single) {
        claims->repeated = *single ? header : claims->repeated;
        *single = value;
    }
}

static bool is_loopback_authority(const char *authority) {
    bool bracketed = authority[0] == '[';
    const char *start = authority + bracketed;
    size_t size = strcspn(start, bracketed ? "]" : ":");
    char host[INET6_ADDRSTRLEN];
    if (size >= sizeof host || (bracketed && !start[size])) {
        return false;
    }
    memcpy(host, start, size);
    host[size] = '\0';
    const char *rest = start + size + bracketed;
    if (*rest == ':') {
        rest += 1 + strspn(rest + 1, "0123456789");
    }
    lf_ip_address address;
    return !*rest && lf_address_parse_loopback(host, &address) &&
           bracketed == (address.any.sa_family == AF_INET6);
}

static bool is_same_origin(const char *origin, const char *host) {
    static const char scheme[] = "http://";
    return !strncasecmp(origin, scheme, strlen(scheme)) &&
           !strcasecmp(origin + strlen(scheme), host);
}

static bool check_claims(const lf_claims *claims, lf_problem *problem) {
    if (claims->repeated) {
        return lf_problem_set(problem, 403, "forbidden", "the %s header must be sent only once",
                              lf_quote(claims->repeated).text);
    }
    if (claims->forwarded_by) {
        return lf_problem_set(problem, 403, "forbidden",
                              "the %s header shows that a proxy relayed this request, and only "
                              "local callers are let in: connect directly or, " BY_TUNNEL,
                              lf_quote(claims->forwarded_by).text);
    }
    if (!claims->host || !is_loopback_authority(claims->host)) {
        return lf_problem_set(problem, 403, "forbidden",
                              "Host must be localhost or a loopback address, not %s: open "
                              "http://localhost:PORT/ or, " BY_TUNNEL,
                              lf_quote(claims->host ? claims->host : "").text);
    }
    if (claims->origin && !is_same_origin(claims->origin, claims->host)) {
        return lf_problem_set(problem, 403, "forbidden",
                              "Origin %s is another site, whose pages are not let in: open "
                              "http://%.64s/ itself",
                              lf_quote(claims->origin).text, claims->host);
    }
    if (claims->foreign_site) {
        return lf_problem_set(problem, 403, "forbidden",
                              "Sec-Fetch-Site is %s, and pages of other sites are not let in: "
                              "open http://%.64s/ itself",
                              lf_quote(claims->foreign_site).text, claims->host);
    }
    return true;
}

bool lf_access_check(int connection, lf_caller *caller, const lf_claims *claims,
                     lf_problem *problem) {
    if (!check_claims(claims, problem)) {
        return false;
    }
    if (!caller->known && lf_peer_user(connection, &caller->user)) {
        caller->known = true;
        caller->may_be_anyone = lf_peer_may_be_anyone(caller->user);
    }
    if (!caller->known) {
        return lf_problem_set(problem, 403, "forbidden",
                              "the kernel would not say which user is calling: connect from the "
                              "service's own machine or container, and check that the service has "
                              "a descriptor to spare and may use sock_diag or read /proc/net/tcp");
    }
    if (caller->may_be_anyone) {
        return lf_problem_set(problem, 403, "forbidden",
                              "user %u is not let in, since in the service's user namespace that "
                              "id stands for every user from outside: connect as the namespace's "
                              "root, or run the service under another id that is mapped there",
                              caller->user);
    }
    if (caller->user != 0 && caller->user != geteuid()) {
        return lf_problem_set(problem, 403, "forbidden",
                              "user %u is not let in: connect as the service's user (%u) or as "
                              "root; " BY_TUNNEL,
                              caller->user, geteuid());
    }
    return true;
}
