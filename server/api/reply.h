/* A route's answer, before it is put on a socket or handed to a caller. Server thread only. */
#ifndef LF_API_REPLY_H
#define LF_API_REPLY_H

#include "formats/json/stream.h"
#include "profiler/whole_profile.h"

/* It owns whatever it points to, but for `body` and the static strings. It must not move. */
typedef struct {
    lf_profiler *profiler;
    unsigned status;
    const char *type;
    const char *allow; /* the route's methods, with a 405 */
    bool is_asset;
    bool is_for_go;        /* errors are as Go serves them: plain text, and the header X-Go-Pprof */
    char disposition[128]; /* the header Content-Disposition, unless empty */

    /* The content is one of these three. */
    lf_bytes body;
    lf_encoder *encoder;
    lf_stream *stream;
    lf_buffer text; /* where `body` is, unless that is static */

    /* A handler never waits. It leaves the reply pending, with its progress here, and is given the
     * same request again from `lf_reply_ready_at`. */
    bool is_pending;
    lf_time retry_at;
    lf_time began_at;
    lf_collection collection;
    lf_wait *wait;
} lf_reply;

/* An empty 200. */
void lf_reply_init(lf_reply *reply, lf_profiler *profiler);
void lf_reply_release(lf_reply *reply);

/* Tells it which path was asked for, since the form of an error depends on that. */
void lf_reply_set_path(lf_reply *reply, const char *path);

/* Each replaces the content. Without memory, that is an error which needs none. */
void lf_reply_problem(lf_reply *reply, const lf_problem *problem);
void lf_reply_status(lf_reply *reply);

/* What has been written to `text`. */
void lf_reply_use_text(lf_reply *reply, unsigned status, const char *type);

/* Takes over the one part of `answer`: a result of the store's, which is NULL if there was no
 * memory for it. */
void lf_reply_answer(lf_reply *reply, lf_whole_profile answer, lf_format format,
                     lf_problem *problem);

/* Each is false if it has left the reply pending, and the handler must then return. */

/* Brings the store up to now; see `lf_collect`. Once true, it stays so until that is released. */
bool lf_reply_collect(lf_reply *reply, uint32_t pid, lf_wanted wanted);

/* Likewise for an export of that query. */
bool lf_reply_collect_for(lf_reply *reply, const lf_query *query);

/* Before an answer that may be large: has stalled clients give up their memory. */
bool lf_reply_make_room(lf_reply *reply);

/* After `lf_reply_collect_for`; see `lf_make_encoder`. It may leave the reply pending. */
void lf_reply_export(lf_reply *reply, const lf_query_scope *scope, const lf_encoding *encoding,
                     const lf_source *source, lf_problem *problem);

/* When a pending reply can go on; 0 for any other. */
lf_time lf_reply_ready_at(const lf_reply *reply);

#endif
