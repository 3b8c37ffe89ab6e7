#include "net/connections.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

/* The pool, and libmicrohttpd's records of the connection and of its response. */
enum { COST = LF_CONNECTION_POOL + (2 << 10) };

/* Left free for each connection's body and small reply, and for all else on the budget. */
enum { ALLOWANCE = 8 << 10, OVERHEAD = 96 << 10 };

/* The kernel would grow it to megabytes for a client that does not read. */
enum { SEND_BUFFER = 64 << 10 };

#define PATIENCE (30 * LF_SECOND)

/* A reply that has not moved for this long is not being read. */
#define STALL (2 * LF_SECOND)

/* A burst of clients must not push each other out before any has sent its request. It is for the
 * first request alone, or busy clients could keep every newcomer out. */
#define GRACE (50 * LF_MILLISECOND)

static size_t capacity(const lf_connections *table) {
    size_t limit = table->profiler->client_budget.limit;
    size_t affordable = limit > OVERHEAD ? (limit - OVERHEAD) / (COST + ALLOWANCE) : 0;
    return affordable < LF_MAX_CONNECTIONS ? affordable : LF_MAX_CONNECTIONS;
}

static size_t count_from(lf_connections *table, lf_stage first) {
    size_t count = 0;
    LF_EACH_CONNECTION(connection, table) {
        count += connection->stage >= first;
    }
    return count;
}

bool lf_connections_is_full(lf_connections *table) {
    return count_from(table, LF_STAGE_IDLE) >= capacity(table);
}

bool lf_connections_may_suspend(lf_connections *table) {
    return count_from(table, LF_STAGE_WAITING) < capacity(table) / 2;
}

lf_connection *lf_connections_add(lf_connections *table, const lf_descriptor *socket,
                                  uint64_t listener) {
    lf_budget *budget = &table->profiler->client_budget;
    if (lf_connections_is_full(table) || !lf_budget_take(budget, COST)) {
        return NULL;
    }
    setsockopt(socket->number, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    setsockopt(socket->number, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    lf_connection *connection = table->items;
    while (connection->stage != LF_STAGE_FREE) {
        connection++;
    }
    *connection = (lf_connection){
        .stage = LF_STAGE_IDLE,
        .socket = *socket,
        .listener = listener,
        .active_at = lf_clock_now(),
        .body = {.budget = budget},
    };
    lf_reply_init(&connection->reply, table->profiler);
    return connection;
}

void lf_connections_remove(lf_connections *table, lf_connection *connection) {
    lf_connection_end_request(connection);
    lf_budget_give(&table->profiler->client_budget, COST);
    *connection = (lf_connection){0};
}

void lf_connections_write_off(lf_connections *table) {
    LF_EACH_CONNECTION(connection, table) {
        if (connection->stage != LF_STAGE_FREE) {
            lf_connection_end_request(connection);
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

lf_connection *lf_connections_victim(lf_connections *table, lf_time *from) {
    lf_connection *victim = NULL;
    *from = LF_NEVER;
    LF_EACH_CONNECTION(connection, table) {
        bool idle = connection->stage == LF_STAGE_IDLE;
        lf_time grace = connection->has_been_served ? 0 : GRACE;
        lf_time safe_until = connection->active_at + (idle ? grace : STALL);
        if ((idle || connection->stage == LF_STAGE_REPLYING) && safe_until < *from) {
            victim = connection;
            *from = safe_until;
        }
    }
    return victim;
}

lf_time lf_connections_deadline(const lf_connections *table, const lf_connection *connection) {
    if (connection->stage != LF_STAGE_IDLE && connection->stage != LF_STAGE_REPLYING) {
        return LF_NEVER;
    }
    bool in_the_way = connection->reply.encoder && lf_profiler_is_short_of_memory(table->profiler);
    return connection->active_at + (in_the_way ? STALL : PATIENCE);
}
