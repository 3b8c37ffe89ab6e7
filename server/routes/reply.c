#include "routes/reply.h"

void lf_reply_init(lf_reply *reply, lf_profiler *profiler) {
    *reply = (lf_reply){
        .profiler = profiler,
        .status = 200,
        .type = LF_JSON_TYPE,
        .text = {.budget = &profiler->client_budget},
    };
}

void lf_reply_release(lf_reply *reply) {
    if (!reply->profiler) {
        return;
    }
    if (reply->wait) {
        lf_profiler_end_wait(reply->profiler, reply->wait);
    }
    lf_encoder_free(reply->encoder);
    lf_stream_free(reply->stream);
    lf_buffer_release(&reply->text);
    lf_reply_init(reply, reply->profiler);
}

lf_bytes lf_reply_out_of_memory(void) {
    return lf_bytes_of("{\"error\":{\"code\":\"out_of_memory\",\"message\":\"there is no memory "
                       "for the reply: try again, or raise --profiler-memory\"}}");
}

static void use_text(lf_reply *reply, unsigned status) {
    bool failed = reply->text.failed;
    reply->status = failed ? 503 : status;
    reply->body =
        failed ? lf_reply_out_of_memory() : (lf_bytes){reply->text.data, reply->text.size};
}

void lf_reply_problem(lf_reply *reply, const lf_problem *problem) {
    lf_reply_release(reply);
    lf_encode_error(&reply->text, problem->code, problem->message);
    lf_buffer_text(&reply->text, "\n");
    use_text(reply, problem->status);
}

void lf_reply_status(lf_reply *reply) {
    lf_reply_release(reply);
    lf_server_status status = lf_profiler_status(reply->profiler);
    lf_encode_status(&reply->text, &status);
    lf_buffer_text(&reply->text, "\n");
    use_text(reply, 200);
}

void lf_reply_profile(lf_reply *reply, lf_profile *profile, lf_format format) {
    lf_reply_release(reply);
    lf_server_status status = lf_profiler_status(reply->profiler);
    reply->type = format == LF_FORMAT_FOLDED ? LF_TEXT_TYPE : LF_JSON_TYPE;
    reply->encoder =
        profile ? lf_encoder_new(&reply->profiler->answer_budget, profile, format, &status) : NULL;
    if (!reply->encoder) {
        lf_problem problem = {0};
        lf_problem_no_memory(&problem);
        lf_reply_problem(reply, &problem);
    }
}

lf_time lf_reply_ready_at(const lf_reply *reply) {
    return reply->wait ? reply->wait->until : 0;
}

bool lf_reply_poll(lf_reply *reply) {
    if (reply->wait && lf_clock_now() >= reply->wait->until) {
        lf_profiler_collect(reply->profiler, reply->wait->wanted);
        lf_profile *profile = NULL;
        lf_status outcome = lf_recording_profile(reply->wait->recording, &profile);
        lf_reply_profile(reply, outcome == LF_OK ? profile : NULL, reply->format);
    }
    return !reply->wait;
}
