#include "http/access.h"

#include "http/address.h"
#include "http/peer.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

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

void lf_claims_add(lf_claims *claims, const char *header, const char *value) {
    const char **single = NULL;
    if (!strcasecmp(header, "Host")) {
        single = &claims->host;
    } else if (!strcasecmp(header, "Origin")) {
        single = &claims->origin;
    } else if (!strcasecmp(header, "Authorization")) {
        single = &claims->authorization;
    } else if (!strcasecmp(header, "Upgrade")) {
        claims->is_upgrade = true;
    } else if (!strcasecmp(header, "Sec-WebSocket-Protocol") && !claims->subprotocol) {
        claims->subprotocol = lf_token_find_subprotocol(value);
    } else if (is_forwarding(header)) {
        claims->forwarded_by = header;
        if (!strcasecmp(header, "X-Forwarded-Host")) {
            claims->forwarded_host = value;
        }
    } else if (!strcasecmp(header, "Sec-Fetch-Site")) {
        if (!strcasecmp(value, "same-origin")) {
            claims->is_same_origin = true;
        } else if (strcasecmp(value, "none") != 0) {
            /* "same-site" too: that is any other port of localhost, which any user can serve. */
            claims->foreign_site = value;
        }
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

static bool is_origin_of(const char *origin, const char *scheme, const char *host) {
    return host && !strncasecmp(origin, scheme, strlen(scheme)) &&
           !strcasecmp(origin + strlen(scheme), host);
}

static const char *scheme_of(const lf_access_policy *policy) {
    return policy->is_secure ? "https://" : "http://";
}

/* A proxy may have ended the TLS, and may have moved the name that the browser used. */
static bool is_from_our_page(const lf_claims *claims) {
    const char *origin = claims->origin;
    return !origin || claims->is_same_origin || is_origin_of(origin, "http://", claims->host) ||
           is_origin_of(origin, "https://", claims->host) ||
           is_origin_of(origin, "http://", claims->forwarded_host) ||
           is_origin_of(origin, "https://", claims->forwarded_host);
}

static void say_where_the_token_is(const lf_access_policy *policy, char *out, size_t capacity) {
    if (!policy->listing.exists) {
        snprintf(out, capacity,
                 policy->token_is_given
                     ? "It is the one that the service was started with."
                     : "The service found no folder to save it in for `liveflame ps`: start it "
                       "with LIVEFLAME_TOKEN, or with a writable folder in LIVEFLAME_RUNTIME_DIR.");
        return;
    }
    char user[24] = "USER"; /* the whole network need not know which */
    if (policy->is_private && !policy->token_is_given) {
        snprintf(user, sizeof user, "'#%u'", policy->listing.reader);
    }
    snprintf(out, capacity,
             "%sOn the service's machine, or in its container, `sudo -u %s %sliveflame ps` prints "
             "the link with the token%s.",
             policy->token_is_given ? "It is the one that the service was started with. " : "",
             user, policy->listing.is_elsewhere ? "env LIVEFLAME_RUNTIME_DIR=FOLDER " : "",
             policy->listing.is_elsewhere ? ", given the service's own FOLDER" : "");
}

static bool ask_for_token(const lf_access_policy *policy, const lf_claims *claims, const char *why,
                          lf_problem *problem) {
    char where[288];
    say_where_the_token_is(policy, where, sizeof where);
    bool has_tried = claims->authorization || claims->subprotocol;
    return lf_problem_set(problem, 401, "unauthorized",
                          "%s%s. Send it as `Authorization: Bearer TOKEN`, or add #token=TOKEN to "
                          "the page's address. %s",
                          why, has_tried ? "the token is wrong" : "the token is needed", where);
}

/* A service that acts for a user for a moment, by `seteuid`, has not become that user. */
static uid_t service_user(const lf_access_policy *policy) {
    uid_t effective = geteuid();
    return effective == policy->opener ? effective : getuid();
}

/* `why` gets the first clause of a refusal. */
static bool is_local_user(const lf_access_policy *policy, int connection, lf_caller *caller,
                          char *why, size_t capacity) {
    if (!caller->known && lf_peer_user(connection, &caller->user)) {
        caller->known = true;
        caller->may_be_anyone = lf_peer_may_be_anyone(caller->user);
    }
    if (!caller->known) {
        snprintf(why, capacity,
                 "the kernel would not say which user is calling (that takes a spare descriptor, "
                 "and sock_diag or /proc/net/tcp), and ");
    } else if (caller->may_be_anyone) {
        snprintf(
            why, capacity,
            "in the service's user namespace, user %u stands for every user from outside, and ",
            caller->user);
    } else if (caller->user != 0 && caller->user != service_user(policy)) {
        snprintf(why, capacity, "user %u is neither the service's user (%u) nor root, and ",
                 caller->user, service_user(policy));
    } else {
        return true;
    }
    return false;
}

static bool check_local(const lf_access_policy *policy, int connection, lf_caller *caller,
                        const lf_claims *claims, lf_problem *problem) {
    char why[192];
    if (claims->forwarded_by) {
        snprintf(why, sizeof why, "the %s header shows that a proxy relayed this request, and ",
                 lf_quote(claims->forwarded_by).text);
    } else if (!claims->host || !is_loopback_authority(claims->host)) {
        snprintf(why, sizeof why, "Host is %s, not localhost or a loopback address, and ",
                 lf_quote(claims->host ? claims->host : "").text);
    } else if (claims->origin && !is_origin_of(claims->origin, scheme_of(policy), claims->host)) {
        return lf_problem_set(problem, 403, "forbidden",
                              "Origin %s is another site, whose pages are not let in: open "
                              "%s%.64s/ itself or, through a proxy, use the token",
                              lf_quote(claims->origin).text, scheme_of(policy), claims->host);
    } else if (is_local_user(policy, connection, caller, why, sizeof why)) {
        return true;
    }
    return ask_for_token(policy, claims, why, problem);
}

bool lf_access_check(const lf_access_policy *policy, int connection, lf_caller *caller,
                     const lf_claims *claims, lf_problem *problem) {
    if (claims->repeated) {
        return lf_problem_set(problem, 403, "forbidden", "the %s header must be sent only once",
                              lf_quote(claims->repeated).text);
    }
    if (claims->foreign_site) {
        return lf_problem_set(problem, 403, "forbidden",
                              "Sec-Fetch-Site is %s, and pages of other sites are not let in: "
                              "open the dashboard itself, or paste this address into the browser",
                              lf_quote(claims->foreign_site).text);
    }
    const char *authorization = claims->authorization ? claims->authorization : "";
    bool is_bearer = lf_token_is_bearer(&policy->token, authorization);
    /* A page can send these only if it knows the token. */
    if ((is_bearer && !claims->is_upgrade) ||
        (claims->subprotocol && lf_token_is_subprotocol(&policy->token, claims->subprotocol))) {
        return true;
    }
    /* A browser or a proxy adds these to any page's requests, and a browser marks neither a
     * WebSocket nor plain http with Sec-Fetch-Site. */
    if (is_bearer || lf_token_is_password(&policy->token, authorization)) {
        return is_from_our_page(claims) ||
               lf_problem_set(problem, 403, "forbidden",
                              "Origin %s is another site, whose pages are not let in: open the "
                              "dashboard itself, and have a proxy pass on Host or X-Forwarded-Host",
                              lf_quote(claims->origin).text);
    }
    if (policy->token_is_given || !policy->is_private) {
        return ask_for_token(policy, claims, "", problem);
    }
    return check_local(policy, connection, caller, claims, problem);
}
