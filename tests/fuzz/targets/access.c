/* The access rule's headers, against the rule as a pattern. Input: lines of `Name:value`. */
#include "http/access.h"
#include "http/address.h"
#include "replies.h"

#include <regex.h>
#include <strings.h>
#include <unistd.h>

static bool is_local(const char *host) {
    static regex_t pattern;
    static bool compiled;
    /* Any spelling of ::1 has only zeros before its 1. */
    compiled = compiled ||
               !regcomp(&pattern, "^(localhost|127(\\.[0-9]{1,3}){3}|\\[[0:.]*:[0.]*1])(:[0-9]*)?$",
                        REG_EXTENDED | REG_ICASE | REG_NOSUB);
    REQUIRE(compiled);
    return !regexec(&pattern, host, 0, NULL, 0);
}

/* The token is "sesame": as it is, after a user name of any length, and as a subprotocol. */
static bool may_spell_token(const char *name, const char *value) {
    if (!strcasecmp(name, "authorization")) {
        return strstr(value, "sesame") || strstr(value, "c2VzYW1l") || strstr(value, "Nlc2FtZ") ||
               strstr(value, "ZXNhbW");
    }
    return !strcasecmp(name, "sec-websocket-protocol") && strstr(value, "token.c2VzYW1l");
}

static void check_without_locals(lf_access_policy gate, const lf_claims *claims, bool may_enter) {
    REQUIRE(lf_token_init(&gate.token, "sesame"));
    lf_problem problem = {0};
    if (lf_access_check(&gate, -1, &(lf_caller){.known = true}, claims, &problem)) {
        REQUIRE(may_enter && !problem.status);
    } else {
        REQUIRE((problem.status == 401 || problem.status == 403) &&
                is_clean_text(lf_bytes_of(problem.message)));
    }
}

void fuzz(lf_bytes input) {
    lf_claims claims = {0};
    const char *host = "";
    const char *origin = NULL;
    int hosts = 0;
    int origins = 0;
    bool foreign = false;
    bool cross_site = false;
    bool has_token = false;
    while (input.size) {
        lf_bytes line = take_until(&input, '\n');
        const char *name = text_of(take_until(&line, ':'));
        const char *value = text_of(line);
        lf_claims_add(&claims, name, value);
        if (!strcasecmp(name, "host")) {
            host = value;
            hosts++;
        } else if (!strcasecmp(name, "origin")) {
            origin = value;
            origins++;
        }
        foreign = foreign || !strcasecmp(name, "forwarded") || !strcasecmp(name, "via") ||
                  !strcasecmp(name, "x-forwarded-for");
        cross_site |= !strcasecmp(name, "sec-fetch-site") && strcasestr(value, "-site");
        has_token |= may_spell_token(name, value);

        /* As the value of --host. */
        lf_ip_address address;
        if (lf_address_parse(value, &address)) {
            REQUIRE(strchr(value, ':') ? address.any.sa_family == AF_INET6
                                       : address.any.sa_family == AF_INET);
        }
        if (lf_address_parse_loopback(value, &address)) {
            lf_bytes bytes = lf_address_host(&address);
            REQUIRE(bytes.size == 4 ? bytes.data[0] == 127
                                    : !memcmp(bytes.data, &in6addr_loopback, bytes.size));
        }
    }

    check_without_locals((lf_access_policy){.listing.exists = true}, &claims,
                         has_token && !cross_site);
    check_without_locals((lf_access_policy){.is_private = true, .token_is_given = true}, &claims,
                         has_token && !cross_site);

    lf_problem problem = {0};
    if (lf_access_check(&(lf_access_policy){.is_private = true}, -1,
                        &(lf_caller){.known = true, .user = geteuid()}, &claims, &problem)) {
        REQUIRE(hosts == 1 && origins <= 1 && !foreign && !cross_site && is_local(host));
        REQUIRE(!origin || (!strncasecmp(origin, "http://", 7) && !strcasecmp(origin + 7, host)));
    } else {
        REQUIRE((problem.status == 401 || problem.status == 403) &&
                is_clean_text(lf_bytes_of(problem.message)));
    }
}
