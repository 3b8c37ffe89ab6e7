/* The rule of who is let in: whoever has the token or, on some listeners, is local; and no web page
 * of another site. Server thread. */
#ifndef LF_HTTP_ACCESS_H
#define LF_HTTP_ACCESS_H

#include "http/registry.h"
#include "http/token.h"
#include "model/problem.h"

#include <sys/types.h>

/* What a listener asks of its callers. */
typedef struct {
    lf_token token;
    bool token_is_given; /* by the user */
    bool is_private;     /* on loopback or a Unix socket */
    bool is_secure;      /* by TLS */
    uid_t opener;        /* the effective user when it began to listen */
    lf_registry_listing listing;
} lf_access_policy;

/* What a request's headers say about its caller. Starts zeroed, and borrows their text. */
typedef struct {
    const char *host;
    const char *origin;
    const char *authorization;
    const char *subprotocol;    /* as `lf_token_find_subprotocol` gives it */
    const char *forwarded_host; /* X-Forwarded-Host */
    const char *foreign_site;   /* Sec-Fetch-Site, if that is another site or port */
    const char *forwarded_by;   /* the name of a forwarding header */
    const char *repeated;       /* the name of a header that may come only once */
    bool is_same_origin;        /* by Sec-Fetch-Site */
    bool is_upgrade;
} lf_claims;

void lf_claims_add(lf_claims *claims, const char *header, const char *value);

/* Who owns the other end of a connection. Starts zeroed, and is found out once. */
typedef struct {
    bool known;
    bool may_be_anyone;
    uid_t user;
} lf_caller;

/* A refusal is a 401 if the token would help, and otherwise a 403. */
bool lf_access_check(const lf_access_policy *policy, int connection, lf_caller *caller,
                     const lf_claims *claims, lf_problem *problem);

#endif
