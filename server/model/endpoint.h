/* Where to listen, and whom to let in. It has no pointers, so that it can go to the process that
 * takes the port over. Any thread. */
#ifndef LF_MODEL_ENDPOINT_H
#define LF_MODEL_ENDPOINT_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { LF_TOKEN_SIZE = 257, LF_PEM_SIZE = 32 << 10 };

/* Each string has a terminator. An empty one is not set. */
typedef struct {
    char host[64];  /* a numeric address, or "localhost" */
    uint16_t port;  /* 0 picks a free one */
    bool or_next;   /* a taken port gives way to the next free one */
    char path[108]; /* of a Unix socket, absolute; it replaces the three above */

    char token[LF_TOKEN_SIZE];
    bool token_is_given; /* by the user; being local then lets nobody in */

    char certificate[LF_PEM_SIZE]; /* the chain and its key, for TLS: both or neither */
    char key[LF_PEM_SIZE];

    /* Where those three were read from, absolute. The listener follows changes to them. */
    char token_file[PATH_MAX];
    char certificate_file[PATH_MAX];
    char key_file[PATH_MAX];

    /* The folder for its entry in `liveflame ps`, in place of the usual ones. */
    char registry[1024];

    /* Its last owner is known to have gone. A socket at `path` is then replaced even if it is
     * another user's, which leaves us no way to ask whether it still listens. */
    bool is_inherited;
} lf_endpoint;

/* A listener that has been opened. */
typedef struct {
    uint64_t id; /* never 0, never used twice */
    uint16_t port;
} lf_listening;

/* It has room for the longest name in the DNS. */
typedef struct {
    char text[320];
} lf_url;

/* A dashboard's address, without the token: that of the socket at `path`, unless that is empty. */
lf_url lf_url_of(const char *path, bool has_tls, const char *host, uint16_t port);

#endif
