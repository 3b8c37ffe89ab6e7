/* A route's answer, before it is put on a socket or handed to a caller. Server thread only. */
#ifndef LF_API_REPLY_H
#define LF_API_REPLY_H

#include "formats/json/stream.h"
#include "profiler/whole_profile.h"

/* Starts zeroed. It owns whatever it points to, but for `body` and the static strings. */
typedef struct {
    lf_profiler *profiler;
    unsigned status;
    const char *type;
    const char *allow; /* the route's methods, with a 405 */
    bool is_asset;
    bool is_for_go;        /* errors are as Go serves them: plain text, and the header X-Go-Pprof */
    char disposition[128]; /* the header Content-Disposition, unless empty */

    /* The content is one of these four. */
    lf_bytes body;
    lf_encoder *encoder;
    lf_wait *wait; /* becomes an encoder of `scope` and `encoding` */
    lf_stream *stream;

    lf_query_scope scope;
    lf_encoding encoding;
    lf_buffer text; /* where `body` is, unless that is static */
} lf_reply;

/* An empty 200. */
void lf_reply_init(lf_reply *reply, lf_profiler *profiler);
void lf_reply_release(lf_reply *reply);

/* Tells it which path was asked for, since the form of an error depends on that. */
void lf_reply_address(lf_reply *reply, const char *path);

/* Each replaces the content. Without memory, that is an error which needs none. */
void lf_reply_problem(lf_reply *reply, const lf_problem *problem);
void lf_reply_status(lf_reply *reply);

/* What has been written to `text`. */
void lf_reply_use_text(lf_reply *reply, unsigned status, const char *type);

/* Takes over the one part of `answer`: a result of the store's, which is NULL if there was no
 * memory for it. */
void lf_reply_answer(lf_reply *reply, lf_saved answer, lf_format format);

/* See lf_gather_encoder. */
void lf_reply_export(lf_reply *reply, const lf_query_scope *scope, const lf_encoding *encoding,
                     const lf_source *source);

/* When a waiting reply can be made; 0 for any other. */
lf_time lf_reply_ready_at(const lf_reply *reply);

/* Makes a waiting reply if its time has come. False while it still waits. */
bool lf_reply_poll(lf_reply *reply);

/* The body of that error. Any thread. */
lf_bytes lf_reply_out_of_memory(void);

#endif
