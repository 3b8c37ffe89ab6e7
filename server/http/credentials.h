/* A listener's certificate chain and key, and the TLS versions and ciphers that go with them.
 * Its connections share them, and may outlast it. On the server thread, or while it is paused. */
#ifndef LF_HTTP_CREDENTIALS_H
#define LF_HTTP_CREDENTIALS_H

#include "base/budget.h"

#include <gnutls/gnutls.h>

typedef struct lf_credentials lf_credentials;

/* From PEM. NULL, with errno: EBADMSG for a bad chain, ENOKEY for a bad or encrypted key,
 * EKEYREJECTED for the key of another certificate, ENOMEM or ENOTSUP. */
lf_credentials *lf_credentials_new(lf_budget *budget, const char *certificate, const char *key);

/* Sets a session up. If true, release the credentials once more when it has ended. */
bool lf_credentials_lend(lf_credentials *credentials, gnutls_session_t session);

/* Accepts NULL. */
void lf_credentials_release(lf_credentials *credentials);

#endif
