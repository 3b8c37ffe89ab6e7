#include "endpoints.h"

#include <errno.h>
#include <ftw.h>
#include <gnutls/x509.h>
#include <stdio.h>
#include <stdlib.h>

static char folder[] = "/tmp/liveflame-test-XXXXXX";

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *place) {
    (void)file;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void) {
    static bool made;
    if (!made) {
        made = true;
        assert_non_null(mkdtemp(folder));
        assert_int_equal(atexit(remove_folder), 0);
    }
    return folder;
}

lf_endpoint *endpoint_at(const char *host) {
    static lf_endpoint endpoint;
    endpoint = (lf_endpoint){.token = TOKEN};
    snprintf(endpoint.host, sizeof endpoint.host, "%s", host);
    snprintf(endpoint.registry, sizeof endpoint.registry, "%s", scratch_folder());
    return &endpoint;
}

lf_endpoint *guarded_endpoint(void) {
    lf_endpoint *endpoint = endpoint_at("127.0.0.1");
    endpoint->token_is_given = true;
    return endpoint;
}

void add_certificate(lf_endpoint *endpoint) {
    gnutls_x509_privkey_t key = NULL;
    gnutls_x509_crt_t certificate = NULL;
    assert_false(gnutls_x509_privkey_init(&key) || gnutls_x509_crt_init(&certificate) ||
                 gnutls_x509_privkey_generate(
                     key, GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0) ||
                 gnutls_x509_crt_set_version(certificate, 3) ||
                 gnutls_x509_crt_set_serial(certificate, "\1", 1) ||
                 gnutls_x509_crt_set_dn(certificate, "CN=localhost", NULL) ||
                 gnutls_x509_crt_set_activation_time(certificate, time(NULL)) ||
                 gnutls_x509_crt_set_expiration_time(certificate, time(NULL) + 3600) ||
                 gnutls_x509_crt_set_key(certificate, key) ||
                 gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0) ||
                 gnutls_x509_crt_export(certificate, GNUTLS_X509_FMT_PEM, endpoint->certificate,
                                        &(size_t){LF_PEM_SIZE}) ||
                 gnutls_x509_privkey_export(key, GNUTLS_X509_FMT_PEM, endpoint->key,
                                            &(size_t){LF_PEM_SIZE}));
    gnutls_x509_crt_deinit(certificate);
    gnutls_x509_privkey_deinit(key);
}

void listen_instead(const lf_endpoint *endpoint) {
    pause_server();
    lf_server_unlisten(server, listening.id);
    assert_int_equal(lf_server_listen(server, endpoint, &listening), LF_OK);
    resume_server();
}

void assert_cannot_listen(const lf_endpoint *endpoint, int error) {
    lf_listening refused;
    lf_status status = lf_server_listen(server, endpoint, &refused);
    int found = errno;
    assert_int_equal(status, LF_SYSTEM);
    assert_int_equal(found, error);
}
