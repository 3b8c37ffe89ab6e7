#include "api/reply.h"

#include "base/call_queue.h"
#include "base/date.h"

#include <inttypes.h>
#include <stdio.h>

/* How long a reply may be put off, for other clients' memory or for the host's forks. */
#define LONGEST_DELAY LF_SECOND

void lf_reply_init(lf_reply *reply, lf_profiler *profiler) {
    *reply = (lf_reply){
        .profiler = profiler,
        .status = 200,
        .type = LF_JSON_TYPE,
        .text = {.budget = &profiler->client_budget},
        .collection = {.profiler = profiler},
    };
}

void lf_reply_release(lf_reply *reply) {
    if (!reply->profiler) {
        return;
    }
    if (reply->wait) {
        lf_profiler_end_wait(reply->profiler, reply->wait);
    }
    lf_collection_release(&reply->collection);
    lf_encoder_free(reply->encoder);
    lf_stream_free(reply->stream);
    lf_buffer_release(&reply->text);
    lf_reply_init(reply, reply->profiler);
}

void lf_reply_set_path(lf_reply *reply, const char *path) {
    reply->is_for_go = !strncmp(path, "/debug/", strlen("/debug/"));
}

static void clear(lf_reply *reply) {
    bool is_for_go = reply->is_for_go;
    lf_reply_release(reply);
    reply->is_for_go = is_for_go;
}

void lf_reply_use_text(lf_reply *reply, unsigned status, const char *type) {
    bool failed = reply->text.failed;
    reply->status = failed ? 503 : status;
    reply->type = failed ? LF_JSON_TYPE : type;
    reply->body = failed ? lf_out_of_memory_body() : (lf_bytes){reply->text.data, reply->text.size};
}

void lf_reply_problem(lf_reply *reply, const lf_problem *problem) {
    clear(reply);
    if (reply->is_for_go) {
        lf_buffer_text(&reply->text, problem->message);
    } else {
        lf_encode_error(&reply->text, problem->code, problem->message);
    }
    lf_buffer_text(&reply->text, "\n");
    lf_reply_use_text(reply, problem->status, reply->is_for_go ? LF_TEXT_TYPE : LF_JSON_TYPE);
}

void lf_reply_status(lf_reply *reply) {
    clear(reply);
    lf_server_status status = lf_profiler_status(reply->profiler);
    lf_encode_status(&reply->text, &status);
    lf_buffer_text(&reply->text, "\n");
    lf_reply_use_text(reply, 200, LF_JSON_TYPE);
}

void lf_reply_answer(lf_reply *reply, lf_whole_profile answer, lf_format format,
                     lf_problem *problem) {
    clear(reply);
    answer.status = lf_profiler_status(reply->profiler);
    answer.release = lf_whole_profile_free_results;
    if (answer.threads || answer.tasks || answer.findings || answer.lanes || answer.timeline) {
        reply->encoder = lf_encoder_of(&reply->profiler->answer_budget, &answer,
                                       &(lf_encoding){.format = format});
    }
    if (!reply->encoder) {
        lf_problem_no_memory(problem);
    }
}

/* Such as app-cpu-20270115T080000Z.pb.gz. */
static void name_file(lf_reply *reply, const lf_encoding *encoding) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    const char *service = reply->profiler->own_identity.identity.service;
    service = service && strrchr(service, '/') ? strrchr(service, '/') + 1 : service;
    service = service && strspn(service, plain) && *service != '-' ? service : "liveflame";
    size_t size = strspn(service, plain);

    lf_date now = lf_date_of((lf_clock_now() + lf_clock_skew()) / LF_SECOND);
    char stamp[32];
    snprintf(stamp, sizeof stamp, "%04d%02d%02dT%02d%02d%02dZ", now.year, now.month, now.day,
             now.hour, now.minute, now.second);
    snprintf(reply->disposition, sizeof reply->disposition, "%s; filename=\"%.*s-%s-%s%s\"",
             lf_format_table[encoding->format].is_attachment ? "attachment" : "inline",
             size < 40 ? (int)size : 40, service, lf_name_of_mode(encoding->mode), stamp,
             lf_format_table[encoding->format].extension);
}

void lf_reply_export(lf_reply *reply, const lf_query_scope *scope, const lf_encoding *encoding,
                     const lf_source *source, lf_problem *problem) {
    lf_encoder *encoder = NULL;
    lf_query_scope yielding = *scope;
    if (lf_clock_now() < reply->began_at + LONGEST_DELAY) {
        yielding.query.cancel = &reply->profiler->pausing;
    }
    lf_status outcome = lf_make_encoder(&reply->collection, &yielding, encoding, source, &encoder);
    if (outcome == LF_CANCELLED) {
        reply->is_pending = true;
    } else if (outcome == LF_INVALID && !scope->operation_id) {
        char id[2 * LF_TRACE_ID_SIZE + 1];
        lf_hex_of(id, scope->query.trace_id, LF_TRACE_ID_SIZE);
        lf_problem_set(problem, 404, "not_found",
                       "the trace %s is no longer kept, or was never sampled here: the slow and "
                       "the recent traces are kept longest",
                       id);
    } else if (outcome == LF_INVALID) {
        lf_problem_set(problem, 404, "not_found",
                       "no call with the operation_id %" PRIu64 " is kept: /api/v1/operations "
                       "lists the slowest recent ones",
                       scope->operation_id);
    } else if (outcome != LF_OK) {
        lf_problem_no_memory(problem);
    } else {
        clear(reply);
        reply->encoder = encoder;
        if (encoding->format < LF_EXPORTS) {
            reply->type = lf_format_table[encoding->format].type;
            name_file(reply, encoding);
        }
    }
}

bool lf_reply_collect(lf_reply *reply, uint32_t pid, lf_wanted wanted) {
    reply->is_pending = !lf_collect(&reply->collection, pid, wanted);
    return !reply->is_pending;
}

bool lf_reply_make_room(lf_reply *reply) {
    if (reply->collection.stage != LF_COLLECTION_NEW) {
        return true; /* room was made before the collection began, and others wait for that to end
                      */
    }
    reply->began_at = reply->began_at ? reply->began_at : lf_clock_now();
    reply->retry_at =
        lf_time_min(lf_profiler_make_room(reply->profiler), reply->began_at + LONGEST_DELAY);
    reply->is_pending = reply->retry_at > lf_clock_now();
    return !reply->is_pending;
}

bool lf_reply_collect_for(lf_reply *reply, const lf_query *query) {
    reply->is_pending = !lf_reply_make_room(reply) || !lf_collect_for(&reply->collection, query);
    return !reply->is_pending;
}

lf_time lf_reply_ready_at(const lf_reply *reply) {
    const lf_wait *wait = reply->wait;
    lf_time until = wait && wait->recording ? wait->until : 0;
    return lf_time_max(lf_time_max(reply->retry_at, until),
                       lf_collection_ready_at(&reply->collection));
}
