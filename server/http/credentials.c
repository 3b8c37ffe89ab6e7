#include "http/credentials.h"

#include <errno.h>
#include <gnutls/x509.h>
#include <string.h>

/* TLS 1.2 and 1.3, with forward secrecy and authenticated ciphers. No finite-field groups: any
 * client could pick one that costs the host's machine a large part of a second. */
#define PRIORITIES                                                                                 \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-KX-ALL:+ECDHE-ECDSA:+ECDHE-RSA:-MAC-ALL:+AEAD:"   \
    "-GROUP-DH-ALL"

/* What the library allocates, apart from its parsed copies of the text. */
enum { BASE_COST = 16 << 10 };

struct lf_credentials {
    lf_budget *budget;
    size_t cost;
    unsigned holders;
    gnutls_certificate_credentials_t chain;
    gnutls_priority_t priorities;
};

static gnutls_datum_t datum_of(const char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static bool is_key(const gnutls_datum_t *text) {
    gnutls_x509_privkey_t key;
    if (gnutls_x509_privkey_init(&key) < 0) {
        return false;
    }
    bool parsed = gnutls_x509_privkey_import2(key, text, GNUTLS_X509_FMT_PEM, NULL, 0) >= 0;
    gnutls_x509_privkey_deinit(key);
    return parsed;
}

/* GnuTLS 3.7 leaks the certificate at which it fails to read a chain, so each is tried alone. */
static bool has_valid_certificates(const char *text) {
    bool parsed = true;
    for (; parsed && (text = strstr(text, "-----BEGIN CERTIFICATE")); text++) {
        gnutls_x509_crt_t certificate;
        if (gnutls_x509_crt_init(&certificate) < 0) {
            return false;
        }
        gnutls_datum_t rest = datum_of(text);
        parsed = gnutls_x509_crt_import(certificate, &rest, GNUTLS_X509_FMT_PEM) >= 0;
        gnutls_x509_crt_deinit(certificate);
    }
    return parsed;
}

/* 0, or a value for errno. */
static int load(lf_credentials *credentials, gnutls_datum_t certificate, gnutls_datum_t key) {
    if (gnutls_certificate_allocate_credentials(&credentials->chain) < 0) {
        return ENOMEM;
    }
    if (gnutls_priority_init(&credentials->priorities, PRIORITIES, NULL) < 0) {
        credentials->priorities = NULL;
        return ENOTSUP;
    }
    if (!is_key(&key)) {
        return ENOKEY;
    }
    if (!has_valid_certificates((const char *)certificate.data)) {
        return EBADMSG;
    }
    int outcome = gnutls_certificate_set_x509_key_mem2(credentials->chain, &certificate, &key,
                                                       GNUTLS_X509_FMT_PEM, NULL, 0);
    return outcome >= 0                                   ? 0
           : outcome == GNUTLS_E_CERTIFICATE_KEY_MISMATCH ? EKEYREJECTED
           : outcome == GNUTLS_E_MEMORY_ERROR             ? ENOMEM
                                                          : EBADMSG;
}

lf_credentials *lf_credentials_new(lf_budget *budget, const char *certificate, const char *key) {
    size_t cost = BASE_COST + 2 * (strlen(certificate) + strlen(key));
    lf_credentials *credentials = lf_alloc(budget, sizeof *credentials);
    if (!credentials || !lf_budget_take(budget, cost)) {
        lf_free(budget, credentials);
        errno = ENOMEM;
        return NULL;
    }
    *credentials = (lf_credentials){.budget = budget, .cost = cost, .holders = 1};
    int error = load(credentials, datum_of(certificate), datum_of(key));
    if (error) {
        lf_credentials_release(credentials);
        errno = error;
        return NULL;
    }
    return credentials;
}

bool lf_credentials_lend(lf_credentials *credentials, gnutls_session_t session) {
    bool lent = gnutls_priority_set(session, credentials->priorities) >= 0 &&
                gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials->chain) >= 0;
    credentials->holders += lent;
    return lent;
}

void lf_credentials_release(lf_credentials *credentials) {
    if (!credentials || --credentials->holders) {
        return;
    }
    if (credentials->priorities) {
        gnutls_priority_deinit(credentials->priorities);
    }
    if (credentials->chain) {
        gnutls_certificate_free_credentials(credentials->chain);
    }
    lf_budget_give(credentials->budget, credentials->cost);
    lf_free(credentials->budget, credentials);
}
