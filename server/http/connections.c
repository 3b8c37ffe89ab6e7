#include "http/connections.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

/* LF_CONNECTION_MEMORY, and libmicrohttpd's records of the connection and of its response. */
enum { COST = LF_CONNECTION_MEMORY + (2 << 10) };

/* Left free for each connection's body and small reply, and for all else on the budget. */
enum { ALLOWANCE = 8 << 10, OVERHEAD = 96 << 10 };

/* The kernel would grow it to megabytes for a client that does not read. */
enum { SEND_BUFFER = 64 << 10 };

/* For sending a request, or for leaving a reply unread. */
#define IDLE_TIMEOUT (30 * LF_SECOND)

/* A reply that has not moved for this long is not being read. */
#define STALL (2 * LF_SECOND)

/* A burst of clients must not push each other out before any has sent its request. It is for the
 * first request alone, or busy clients could keep every newcomer out. */
#define GRACE (50 * LF_MILLISECOND)

/* After our half of a TLS handshake, the request is a round trip or two away. */
#define HANDSHAKE_GRACE (400 * LF_MILLISECOND)

_Static_assert(LF_TLS_COST <= COST + ALLOWANCE, "TLS must fit in a connection's second share");

static size_t shares_of(const lf_connection *connection) {
    return connection->tls ? 2 : 1;
}

static size_t count_open(lf_connections *table) {
    size_t count = 0;
    LF_EACH_CONNECTION(connection, table) {
        count += connection->stage != LF_STAGE_FREE ? shares_of(connection) : 0;
    }
    return count;
}

/* There is a connection for every eight descriptors that the host does not use, and each takes up
 * to two. A host that is down to its last few needs a profile most, so one client is still served.
 */
void lf_connections_measure(lf_connections *table) {
    enum { SHARE = 8, FEWEST_FREE = 4 };
    size_t limit = table->profiler->client_budget.limit;
    size_t affordable = limit > OVERHEAD ? (limit - OVERHEAD) / (COST + ALLOWANCE) : 0;
    size_t unused = count_open(table) + lf_descriptors_free(SHARE * LF_MAX_CONNECTIONS);
    size_t spare = unused < SHARE ? unused >= FEWEST_FREE : unused / SHARE;
    spare = spare < LF_MAX_CONNECTIONS ? spare : LF_MAX_CONNECTIONS;
    table->capacity = affordable < spare ? affordable : spare;
}

/* Others draw on the budget too, such as a long certificate chain, so a count is not enough. */
static bool lacks_memory_for_another(lf_connections *table) {
    size_t heaviest = 0;
    LF_EACH_CONNECTION(connection, table) {
        if (connection->stage != LF_STAGE_FREE && shares_of(connection) > heaviest) {
            heaviest = shares_of(connection);
        }
    }
    const lf_budget *budget = &table->profiler->client_budget;
    return heaviest && budget->used + heaviest * (COST + ALLOWANCE) > budget->limit;
}

bool lf_connections_is_full(lf_connections *table) {
    return count_open(table) >= table->capacity || lacks_memory_for_another(table);
}

bool lf_connections_is_overfull(lf_connections *table) {
    return count_open(table) > table->capacity + (table->capacity > 0);
}

bool lf_connections_may_suspend(lf_connections *table) {
    size_t count = 0;
    LF_EACH_CONNECTION(connection, table) {
        count += connection->reply.wait || connection->reply.stream ? shares_of(connection) : 0;
    }
    return count < table->capacity / 2;
}

static void tune(int socket) {
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

lf_connection *lf_connections_add(lf_connections *table, const lf_arrival *arrival) {
    lf_budget *budget = &table->profiler->client_budget;
    if (lf_connections_is_full(table) || !lf_budget_take(budget, COST)) {
        return NULL;
    }
    const lf_listener *listener = arrival->listener;
    lf_descriptor socket = arrival->socket;
    tune(socket.number);
    lf_tls *tls = NULL;
    if (listener->credentials) {
        if (!(tls = lf_tls_new(budget, listener->credentials, &arrival->socket, &socket))) {
            lf_budget_give(budget, COST);
            return NULL;
        }
        tune(socket.number);
    }
    lf_connection *connection = table->items;
    while (connection->stage != LF_STAGE_FREE) {
        connection++;
    }
    lf_time now = lf_clock_now();
    *connection = (lf_connection){
        .stage = LF_STAGE_IDLE,
        .socket = socket,
        .tls = tls,
        .listener = listener->id,
        .policy = listener->policy,
        .source = arrival->source,
        .accepted_at = now,
        .active_at = now,
        .body = {.budget = budget},
    };
    lf_reply_init(&connection->reply, table->profiler);
    return connection;
}

void lf_connections_remove(lf_connections *table, lf_connection *connection) {
    lf_connection_end_request(connection);
    lf_tls_free(connection->tls);
    lf_budget_give(&table->profiler->client_budget, COST);
    *connection = (lf_connection){0};
}

void lf_connections_write_off(lf_connections *table) {
    LF_EACH_CONNECTION(connection, table) {
        if (connection->stage != LF_STAGE_FREE) {
            lf_connection_end_request(connection);
            lf_tls_free(connection->tls);
            lf_profiler_write_off(table->profiler, COST);
            *connection = (lf_connection){0};
        }
    }
}

void lf_connection_end_request(lf_connection *connection) {
    lf_reply_release(&connection->reply);
    lf_buffer_release(&connection->body);
    connection->body_size = 0;
    connection->is_head = false;
    connection->has_been_served = true;
    connection->active_at = lf_clock_now();
    if (connection->stage != LF_STAGE_CLOSING) {
        connection->stage = LF_STAGE_IDLE;
    }
}

static bool may_give_way(const lf_connection *connection) {
    return connection->stage == LF_STAGE_IDLE || connection->stage == LF_STAGE_REPLYING ||
           connection->stage == LF_STAGE_DRAINING;
}

static bool is_anonymous(const lf_connection *connection) {
    return may_give_way(connection) && !connection->has_been_let_in;
}

static lf_time safe_until(const lf_connection *connection) {
    bool is_sending = connection->stage != LF_STAGE_IDLE ||
                      (connection->tls && lf_tls_has_unsent(connection->tls));
    if (connection->has_been_served && !is_sending) {
        return connection->active_at;
    }
    if (connection->has_been_let_in) {
        return connection->active_at + STALL;
    }
    /* Nothing that an anonymous caller does later, such as reading slowly, earns it more time. */
    bool has_greeted = connection->tls && lf_tls_has_answered(connection->tls);
    return connection->accepted_at + (has_greeted ? HANDSHAKE_GRACE : GRACE);
}

static size_t count_anonymous(lf_connections *table, const uint64_t *source) {
    size_t count = 0;
    LF_EACH_CONNECTION(connection, table) {
        if (is_anonymous(connection) && (!source || connection->source == *source)) {
            count += shares_of(connection);
        }
    }
    return count;
}

lf_connection *lf_connections_victim(lf_connections *table, lf_time *from) {
    bool is_flooded = count_anonymous(table, NULL) > table->capacity / 4;
    lf_connection *victim = NULL;
    size_t largest_crowd = 0;
    *from = LF_NEVER;
    LF_EACH_CONNECTION(connection, table) {
        if (!(is_flooded ? is_anonymous(connection) : may_give_way(connection))) {
            continue;
        }
        size_t crowd = is_flooded ? count_anonymous(table, &connection->source) : 0;
        lf_time until = safe_until(connection);
        if (crowd > largest_crowd || (crowd == largest_crowd && until < *from)) {
            victim = connection;
            largest_crowd = crowd;
            *from = until;
        }
    }
    return victim;
}

lf_time lf_connection_deadline(const lf_connection *connection) {
    return may_give_way(connection) ? connection->active_at + IDLE_TIMEOUT : LF_NEVER;
}
