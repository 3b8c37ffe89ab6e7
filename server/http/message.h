/* Between libmicrohttpd's requests and responses, and ours. In its request handler only. */
#ifndef LF_HTTP_MESSAGE_H
#define LF_HTTP_MESSAGE_H

#include "http/connections.h"
#include "http/websocket.h"

#include <microhttpd.h>

/* At the headers: true if the body is so large that the reply should not wait for it. */
bool lf_message_refuse_early(lf_connection *connection);

/* False if the client should be cut off. */
bool lf_message_take_body(lf_connection *connection, lf_bytes piece);

/* At the end of a request: checks the caller, and makes the connection's reply, or takes
 * a pending one further.
 * `handshake` borrows from the request, and matters if the reply is a stream. */
void lf_message_answer(lf_connection *connection, const char *method, const char *url,
                       bool may_wait, lf_handshake *handshake);

/* Queues the connection's reply, which must last until the request is completed. */
enum MHD_Result lf_message_send(lf_connection *connection);

#endif
