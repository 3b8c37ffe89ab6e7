/* A listening Unix socket's place in the file system. On the server thread, or while it is
 * paused. */
#ifndef LF_HTTP_SOCKET_FILE_H
#define LF_HTTP_SOCKET_FILE_H

#include "base/budget.h"
#include "base/descriptor.h"
#include "model/endpoint.h"

typedef struct lf_socket_file lf_socket_file;

/* Listens at the endpoint's path, with mode 0600 from the first moment, in place of a socket that
 * nobody listens on. NULL, with errno: EADDRINUSE if somebody does, ENOTSOCK for another kind of
 * file, or the kernel's reason. The caller closes `listening` in either case. */
lf_socket_file *lf_socket_file_new(lf_budget *budget, const lf_endpoint *endpoint, int backlog,
                                   lf_descriptor *listening);

/* Removes the file if it is still ours. Call it before closing the socket: from then on, another
 * process may replace the file. Accepts NULL. */
void lf_socket_file_free(lf_socket_file *file);

#endif
