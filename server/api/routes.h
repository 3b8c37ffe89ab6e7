/* The API of docs/api.md, the same over HTTP and from inside the process. Server thread only. */
#ifndef LF_API_ROUTES_H
#define LF_API_ROUTES_H

#include "api/parameters.h"
#include "api/reply.h"

typedef struct {
    const char *method;
    const char *path;
    lf_parameters parameters;
    bool may_wait;   /* there is room for one more request that stays open */
    bool is_local;   /* a call from inside the process, which may be ending in a signal handler */
    bool is_upgrade; /* it is a valid WebSocket handshake */
} lf_request;

typedef void lf_handler(lf_request *request, lf_reply *reply);

typedef struct {
    const char *method;
    const char *path;
    lf_handler *handle;
    const char *const *parameters; /* ends with NULL */
    bool is_open;
} lf_route;

/* Ends with a NULL path. openapi.json must say the same, and a test sees to it. */
extern const lf_route lf_routes[];

/* openapi.json, by way of meson.build. */
extern const char lf_openapi[];

/* True if the path holds no data, and so needs no local caller. */
bool lf_routes_is_open(const lf_profiler *profiler, const char *path);

/* `reply` is newly initialised, or is pending from this same request. */
void lf_routes_answer(lf_request *request, lf_reply *reply);

#endif
