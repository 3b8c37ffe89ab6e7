/* The rule of who is let in: a local caller, and no web page of another site. Server thread. */
#ifndef LF_NET_ACCESS_H
#define LF_NET_ACCESS_H

#include "routes/problem.h"

#include <sys/types.h>

/* What a request's headers say about its caller. Starts zeroed, and borrows their text. */
typedef struct {
    const char *host;
    const char *origin;
    const char *foreign_site; /* Sec-Fetch-Site, if that is another site or port */
    const char *forwarded_by; /* the name of a forwarding header */
    const char *repeated;     /* the name of a header that may come only once */
} lf_claims;

void lf_claims_note(lf_claims *claims, const char *header, const char *value);

/* Who owns the other end of a connection. Starts zeroed, and is found out once. */
typedef struct {
    bool known;
    bool may_be_anyone;
    uid_t user;
} lf_caller;

bool lf_access_check(int connection, lf_caller *caller, const lf_claims *claims,
                     lf_problem *problem);

#endif
