/* The three ways to carry a token, against GnuTLS's base64. Input: a token, then a header's value.
 * The token must pass by each way, and the value only if it spells that token. */
#include "http/token.h"
#include "input.h"

#include <gnutls/gnutls.h>
#include <strings.h>

static char *joined(const char *first, lf_bytes second) {
    size_t size = strlen(first) + second.size + 1;
    char *text = scratch(size);
    snprintf(text, size, "%s%s", first, text_of(second));
    return text;
}

/* Unpadded. */
static char *base64(const char *text, bool for_url) {
    gnutls_datum_t out;
    REQUIRE(!gnutls_base64_encode2(&(gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)},
                                   &out));
    char *encoded = text_of((lf_bytes){(const char *)out.data, out.size});
    gnutls_free(out.data);
    encoded[strcspn(encoded, "=")] = '\0';
    for (char *digit = encoded; for_url && (digit = strpbrk(digit, "+/"));) {
        *digit = *digit == '+' ? '-' : '_';
    }
    return encoded;
}

static void check_right_ones(const lf_token *token, lf_bytes secret) {
    REQUIRE(lf_token_is_bearer(token, joined("Bearer ", secret)));
    REQUIRE(!lf_token_is_bearer(token, joined("Bearer x", secret)));
    lf_bytes pair = lf_bytes_of(base64(joined("user:", secret), false));
    REQUIRE(lf_token_is_password(token, joined("Basic ", pair)));
    lf_bytes encoded = lf_bytes_of(base64(secret.data, true));
    const char *found =
        lf_token_find_subprotocol(joined("liveflame.v1, liveflame.token.", encoded));
    REQUIRE(found && lf_token_is_subprotocol(token, found));
}

void fuzz(lf_bytes input) {
    char *secret = text_of(take_bytes(&(lf_bytes){input.data, input.size}, 256));
    size_t size = 0;
    while (secret[size] > ' ' && secret[size] <= '~') {
        size++;
    }
    secret[size] = '\0';
    take_until(&input, '\n');
    const char *value = text_of(input);
    lf_token token;
    REQUIRE(lf_token_init(&token, secret));
    if (size) {
        check_right_ones(&token, lf_bytes_of(secret));
    }

    if (lf_token_is_bearer(&token, value)) {
        REQUIRE(size && !strncasecmp(value, "Bearer ", 7) && strstr(value + 7, secret));
    }
    if (lf_token_is_password(&token, value)) {
        REQUIRE(size && !strncasecmp(value, "Basic ", 6) && strlen(value) > 6 + size * 4 / 3);
    }
    const char *found = lf_token_find_subprotocol(value);
    if (found && lf_token_is_subprotocol(&token, found)) {
        /* The last digit may have bits to spare. */
        const char *standard = base64(secret, false);
        const char *for_url = base64(secret, true);
        REQUIRE(size);
        for (size_t i = 0; standard[i + 1]; i++) {
            REQUIRE(found[i] == standard[i] || found[i] == for_url[i]);
        }
    }
}
