#include "model/endpoint.h"

#include <stdio.h>
#include <string.h>

lf_url lf_url_of(const char *path, bool has_tls, const char *host, uint16_t port) {
    const char *scheme = has_tls ? "https" : "http";
    int bare = (int)strcspn(host, "%"); /* an IPv6 address without its zone */
    lf_url url;
    if (*path) {
        snprintf(url.text, sizeof url.text, "unix:%s", path);
    } else if (strchr(host, ':')) {
        snprintf(url.text, sizeof url.text, "%s://[%.*s%s%s]:%u/", scheme, bare, host,
                 host[bare] ? "%25" : "", host[bare] ? host + bare + 1 : "", port);
    } else {
        snprintf(url.text, sizeof url.text, "%s://%s:%u/", scheme, host, port);
    }
    return url;
}
