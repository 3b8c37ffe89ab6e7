/* The table of client connections: what each is doing, how long it may take, and which one gives
 * way when the table is full. On the server thread, or while it is paused. */
#ifndef LF_HTTP_CONNECTIONS_H
#define LF_HTTP_CONNECTIONS_H

#include "api/reply.h"
#include "http/listeners.h"
#include "http/tls.h"

/* Few, because the descriptors are the host's too. One with TLS counts as two. */
enum { LF_MAX_CONNECTIONS = 64 };

/* libmicrohttpd's buffer for one connection, which bounds the size of a request's headers. */
enum { LF_CONNECTION_MEMORY = 32 << 10 };

typedef enum {
    LF_STAGE_FREE,
    LF_STAGE_IDLE, /* no request, or only part of one */
    LF_STAGE_REPLYING,
    LF_STAGE_CLOSING,
    LF_STAGE_DRAINING, /* libmicrohttpd is done with it, but its TLS has more to send */

    /* In these, libmicrohttpd has it suspended. */
    LF_STAGE_WAITING, /* its reply is pending */
    LF_STAGE_STREAMING,
} lf_connection_stage;

typedef struct {
    lf_connection_stage stage;
    lf_descriptor socket; /* what the libraries use: the client's, or the plain side of `tls` */
    lf_tls *tls;
    struct MHD_Connection *handle;

    uint64_t listener;
    lf_access_policy policy;
    uint64_t source;
    lf_caller caller;
    bool has_been_let_in; /* by the access check; until then it is anonymous */

    lf_time accepted_at;
    /* When it was accepted, or last took part of a reply. Trickling a request does not count. */
    lf_time active_at;
    bool has_been_served;

    bool is_head;
    lf_buffer body;
    size_t body_size; /* with what was too much to keep */
    lf_reply reply;
} lf_connection;

/* Starts as `{.profiler = profiler}`. */
typedef struct {
    lf_profiler *profiler;
    size_t capacity; /* as of the last `lf_connections_measure` */
    lf_connection items[LF_MAX_CONNECTIONS];
} lf_connections;

#define LF_EACH_CONNECTION(name, table)                                                            \
    for (lf_connection * (name) = (table)->items; (name) < (table)->items + LF_MAX_CONNECTIONS;    \
         (name)++)

/* Works out how many connections there is room for, in our memory and among the host's descriptors.
 */
void lf_connections_measure(lf_connections *table);

/* Takes over the client's socket, unless it returns NULL for want of room or descriptors. */
lf_connection *lf_connections_add(lf_connections *table, const lf_arrival *arrival);

/* Ends its TLS, but does not close `socket`. */
void lf_connections_remove(lf_connections *table, lf_connection *connection);

/* Empties the table of connections that the library will never free. */
void lf_connections_write_off(lf_connections *table);

bool lf_connections_is_full(lf_connections *table);

/* True if some should give way, since the host has come to need their descriptors. */
bool lf_connections_is_overfull(lf_connections *table);

/* False once so many are suspended that more would crowd out plain requests. */
bool lf_connections_may_suspend(lf_connections *table);

/* The one to give way, or NULL; and from when it may be dropped. Once anonymous callers hold a
 * quarter of the table, it is one of theirs, from the address that has the most. Otherwise, and
 * among those, it is the one that has done nothing for longest. */
lf_connection *lf_connections_victim(lf_connections *table, lf_time *from);

/* When a connection has had its time, or LF_NEVER. */
lf_time lf_connection_deadline(const lf_connection *connection);

/* Forgets the request, and makes it idle unless it is closing. */
void lf_connection_end_request(lf_connection *connection);

#endif
