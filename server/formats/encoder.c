#include "formats/format.h"
#include "formats/gzip.h"

const char *const lf_export_names[LF_EXPORTS + 1] = {"json",       "folded", "pprof",
                                                     "speedscope", "html",   "text"};

struct lf_encoder {
    lf_saved saved;
    lf_plan plan;
    size_t begun; /* stages */
    lf_cursor cursor;
    lf_buffer piece;
    lf_bytes unsent; /* of the piece, or of a stage's text */
    lf_gzip *gzip;
};

void lf_cursor_enter(lf_cursor *cursor, uint32_t stack) {
    const lf_profile_stack *stacks = cursor->profile->stacks;
    for (; stack != LF_NONE; stack = stacks[stack].parent) {
        cursor->path[cursor->depth++] = stacks[stack].frame;
    }
}

void lf_plan_bytes(lf_plan *plan, lf_bytes text, lf_stall *step, const lf_profile *profile) {
    static const lf_profile empty;
    plan->failed |= plan->count == LF_MAX_STAGES;
    if (!plan->failed) {
        plan->stages[plan->count++] = (lf_stage){text, step, profile ? profile : &empty};
    }
}

void *lf_plan_work(lf_plan *plan, size_t size, void (*release)(void *work)) {
    plan->work = lf_alloc(plan->budget, size);
    plan->free_work = release;
    plan->failed |= !plan->work;
    return plan->work;
}

/* In JSON a `<` can only be in a string, where the piece has room for it as for any escape. */
static void escape_for_script(lf_buffer *piece) {
    static const char escape[6] = {'\\', 'u', '0', '0', '3', 'c'};
    size_t size = piece->size;
    size_t growth = 0;
    for (size_t i = 0; i < size; i++) {
        growth += piece->data[i] == '<' ? sizeof escape - 1 : 0;
    }
    if (!growth || !lf_buffer_extend(piece, growth)) {
        return;
    }
    for (char *to = piece->data + piece->size; size--;) {
        bool is_escaped = piece->data[size] == '<';
        to -= is_escaped ? sizeof escape : 1;
        memmove(to, is_escaped ? escape : piece->data + size, is_escaped ? sizeof escape : 1);
    }
}

/* False at the end. */
static bool refill(lf_encoder *encoder) {
    const lf_plan *plan = &encoder->plan;
    lf_cursor *cursor = &encoder->cursor;
    lf_buffer *piece = &encoder->piece;
    lf_stall *step = encoder->begun ? plan->stages[encoder->begun - 1].step : NULL;
    lf_buffer_rewind(piece, 0);
    if (step && step(cursor, piece)) {
        if (plan->is_in_script) {
            escape_for_script(piece);
        }
        encoder->unsent = (lf_bytes){piece->data, piece->size};
        return true;
    }
    if (encoder->begun == plan->count) {
        return false;
    }
    const lf_stage *stage = &plan->stages[encoder->begun++];
    cursor->profile = stage->profile;
    cursor->item = cursor->part = 0;
    cursor->is_inside = false;
    encoder->unsent = stage->text;
    return true;
}

static size_t read_plain(void *source, char *out, size_t capacity) {
    lf_encoder *encoder = source;
    lf_bytes *unsent = &encoder->unsent;
    size_t written = 0;
    while (written < capacity && (unsent->size || refill(encoder))) {
        size_t size = unsent->size < capacity - written ? unsent->size : capacity - written;
        memcpy(out + written, unsent->data, size);
        *unsent = (lf_bytes){unsent->data + size, unsent->size - size};
        written += size;
    }
    return written;
}

size_t lf_encoder_read(lf_encoder *encoder, char *out, size_t capacity) {
    return encoder->gzip ? lf_gzip_read(encoder->gzip, out, capacity)
                         : read_plain(encoder, out, capacity);
}

static void (*const planners[])(lf_plan *) = {
    [LF_FORMAT_JSON] = lf_plan_json,
    [LF_FORMAT_FOLDED] = lf_plan_folded,
    [LF_FORMAT_PPROF] = lf_plan_pprof,
    [LF_FORMAT_SPEEDSCOPE] = lf_plan_speedscope,
    [LF_FORMAT_HTML] = lf_plan_html,
    [LF_FORMAT_TEXT] = lf_plan_report,
    [LF_FORMAT_SOURCE] = lf_plan_source,
    [LF_FORMAT_THREADS] = lf_plan_threads,
    [LF_FORMAT_TASKS] = lf_plan_tasks,
    [LF_FORMAT_FINDINGS] = lf_plan_findings,
    [LF_FORMAT_LANES] = lf_plan_lanes,
    [LF_FORMAT_PROCESSES] = lf_plan_processes,
    [LF_FORMAT_OPERATIONS] = lf_plan_operations,
    [LF_FORMAT_TIMELINE] = lf_plan_timeline,
};

lf_encoder *lf_encoder_of(lf_budget *budget, lf_saved *saved, const lf_encoding *encoding) {
    lf_encoder *encoder = lf_alloc(budget, sizeof *encoder);
    if (!encoder) {
        lf_saved_release(saved);
        return NULL;
    }
    encoder->saved = *saved;
    *saved = (lf_saved){0};
    lf_plan *plan = &encoder->plan;
    encoder->cursor.saved = plan->saved = &encoder->saved;
    encoder->piece.budget = plan->budget = budget;
    plan->encoding = *encoding;
    plan->failed = !lf_buffer_extend(&encoder->piece, LF_LARGEST_PIECE);
    if (!plan->failed) {
        planners[encoding->format](plan);
    }
    if (!plan->failed && plan->is_gzipped) {
        encoder->gzip = lf_gzip_new(budget, read_plain, encoder);
        plan->failed = !encoder->gzip;
    }
    if (plan->failed) {
        lf_encoder_free(encoder);
        return NULL;
    }
    encoder->cursor.work = plan->work;
    return encoder;
}

static void release_answer(lf_saved *saved) {
    lf_profile_free(saved->owner);
}

lf_encoder *lf_encoder_new(lf_budget *budget, lf_profile *profile, lf_format format,
                           const lf_server_status *status) {
    lf_saved saved = {.status = *status, .release = release_answer, .owner = profile};
    saved.threads = format == LF_FORMAT_THREADS ? profile : NULL;
    saved.tasks = format == LF_FORMAT_TASKS ? profile : NULL;
    saved.findings = format == LF_FORMAT_FINDINGS ? profile : NULL;
    saved.timeline = format == LF_FORMAT_TIMELINE ? profile : NULL;
    saved.profile = profile;
    return lf_encoder_of(budget, &saved, &(lf_encoding){.format = format});
}

void lf_encoder_free(lf_encoder *encoder) {
    if (encoder) {
        lf_plan *plan = &encoder->plan;
        if (plan->work && plan->free_work) {
            plan->free_work(plan->work);
        }
        lf_free(plan->budget, plan->work);
        lf_gzip_free(encoder->gzip);
        lf_saved_release(&encoder->saved);
        lf_buffer_release(&encoder->piece);
        lf_free(plan->budget, encoder);
    }
}
