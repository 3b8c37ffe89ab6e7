/* Reads a listener's token and certificate again when their files are rewritten. The reading is an
 * I/O job. On the server thread, or while it is paused, but for the first function. */
#ifndef LF_HTTP_SECRET_FILES_H
#define LF_HTTP_SECRET_FILES_H

#include "base/poll_set.h"
#include "http/credentials.h"
#include "model/endpoint.h"

/* Reads a plain file as ASCII, whatever mark an editor has put first, and ends it with a
 * terminator. Returns 0 or an errno: EINVAL for no plain file, and EFBIG for `capacity` bytes or
 * more. It may block, but takes no lock and allocates nothing. Any thread. */
int lf_secret_read(const char *path, char *text, size_t capacity, size_t *size);

typedef struct lf_secret_files lf_secret_files;

/* What has changed. The texts are valid until the next turn. */
typedef struct {
    const lf_endpoint *endpoint; /* has the new token or certificate */
    bool has_token;
    lf_credentials *credentials; /* or NULL; the caller's to release */
    const char *warning;         /* or NULL: a file has stayed unusable */
} lf_renewal;

static inline bool lf_endpoint_has_secret_files(const lf_endpoint *endpoint) {
    return *endpoint->token_file || *endpoint->certificate_file;
}

/* NULL without memory. */
lf_secret_files *lf_secret_files_new(lf_budget *budget, const lf_endpoint *endpoint);

/* The listener's endpoint, with the token and certificate that it has now. */
const lf_endpoint *lf_secret_files_in_use(const lf_secret_files *self);

/* What a hung read still uses is leaked. Accepts NULL. */
void lf_secret_files_free(lf_secret_files *self);

/* It checks the files once a second, and the first time at once. */
void lf_secret_files_watch(const lf_secret_files *self, lf_poll_set *poll_set);
lf_renewal lf_secret_files_turn(lf_secret_files *self);

/* Joins the job's thread. One that hangs is waited for once. */
void lf_secret_files_pause(lf_secret_files *self);

#endif
