/* Endpoints other than the fixture's: with a token, with TLS, and in a folder of the tests' own. */
#ifndef LF_TEST_ENDPOINTS_H
#define LF_TEST_ENDPOINTS_H

#include "fixture.h"

/* In base64 it has the two digits that the alphabets spell differently. */
#define TOKEN "s~cr>t??"
#define BEARER "Authorization: Bearer " TOKEN "\r\n"

enum { OTHER_USER = 54321 };

/* An empty folder at first, and removed at exit. */
const char *scratch_folder(void);

/* On a free port, with TOKEN as if generated, and the registry in that folder. There is one, which
 * each call overwrites. */
lf_endpoint *endpoint_at(const char *host);

/* The same on 127.0.0.1, with TOKEN as if given: being local lets nobody in. */
lf_endpoint *guarded_endpoint(void);

/* Gives it a new self-signed certificate, and its key. */
void add_certificate(lf_endpoint *endpoint);

/* Closes the fixture's listener, and replaces `listening`. */
void listen_instead(const lf_endpoint *endpoint);

/* While paused: fails unless listening does, with that errno. */
void assert_cannot_listen(const lf_endpoint *endpoint, int error);

#endif
