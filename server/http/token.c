#include "http/token.h"

#include "base/buffer.h"

#include <gnutls/crypto.h>
#include <strings.h>

/* A user name, a colon and the longest token. */
enum { LONGEST_DECODED = 768 };

static bool hash(lf_bytes text, unsigned char *digest) {
    return !gnutls_hash_fast(GNUTLS_DIG_SHA256, text.data, text.size, digest);
}

bool lf_token_parse(const char *text, char token[LF_TOKEN_SIZE]) {
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    size_t size = 0;
    while (text[size] >= '!' && text[size] <= '~') {
        size++;
    }
    if (!size || size >= LF_TOKEN_SIZE || text[size + strspn(text + size, space)]) {
        return false;
    }
    memset(token, 0, LF_TOKEN_SIZE);
    memcpy(token, text, size);
    return true;
}

bool lf_token_init(lf_token *token, const char *text) {
    *token = (lf_token){0};
    token->is_set = *text && hash(lf_bytes_of(text), token->digest);
    return token->is_set || !*text;
}

static bool matches(const lf_token *token, lf_bytes offered) {
    unsigned char digest[sizeof token->digest];
    return token->is_set && offered.size && hash(offered, digest) &&
           !gnutls_memcmp(digest, token->digest, sizeof digest);
}

/* Base64 in either alphabet, padded or not. Empty if it is malformed or too long. */
static lf_bytes decode(lf_bytes text, char *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    while (text.size && text.data[text.size - 1] == '=') {
        text.size--;
    }
    size_t size = 0;
    unsigned bits = 0;
    unsigned count = 0;
    for (size_t i = 0; i < text.size; i++) {
        int letter = text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i];
        const char *digit = memchr(digits, letter, sizeof digits - 1);
        if (!digit || size == LONGEST_DECODED) {
            return (lf_bytes){out, 0};
        }
        bits = (bits << 6 | (unsigned)(digit - digits)) & 0xfff;
        count += 6;
        if (count >= 8) {
            count -= 8;
            out[size++] = (char)(bits >> count);
        }
    }
    return (lf_bytes){out, size};
}

/* Empty unless the header is of that scheme. */
static lf_bytes credentials(const char *authorization, const char *scheme) {
    size_t size = strlen(scheme);
    if (strncasecmp(authorization, scheme, size) != 0) {
        return lf_bytes_of("");
    }
    lf_bytes rest = lf_bytes_of(authorization + size + strspn(authorization + size, " "));
    while (rest.size && strchr(" \t", rest.data[rest.size - 1])) {
        rest.size--;
    }
    return rest;
}

bool lf_token_is_bearer(const lf_token *token, const char *authorization) {
    return matches(token, credentials(authorization, "Bearer "));
}

bool lf_token_is_password(const lf_token *token, const char *authorization) {
    char room[LONGEST_DECODED];
    lf_bytes pair = decode(credentials(authorization, "Basic "), room);
    const char *colon = pair.size ? memchr(pair.data, ':', pair.size) : NULL;
    return colon &&
           matches(token, (lf_bytes){colon + 1, pair.size - (size_t)(colon + 1 - pair.data)});
}

const char *lf_token_find_subprotocol(const char *list) {
    static const char prefix[] = "liveflame.token.";
    while (*(list += strspn(list, ", \t"))) {
        if (!strncmp(list, prefix, strlen(prefix))) {
            return list + strlen(prefix);
        }
        list += strcspn(list, ", \t");
    }
    return NULL;
}

bool lf_token_is_subprotocol(const lf_token *token, const char *found) {
    char room[LONGEST_DECODED];
    return matches(token, decode((lf_bytes){found, strcspn(found, ", \t")}, room));
}
