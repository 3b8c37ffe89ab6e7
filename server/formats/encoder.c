#include "formats/gzip.h"
#include "formats/plan.h"

struct lf_encoder {
    lf_whole_profile saved;
    lf_whole_profile filled; /* the same, with no part missing */
    lf_plan plan;
    size_t begun; /* stages */
    lf_cursor cursor;
    lf_buffer piece;
    lf_bytes unsent; /* of the piece, or of a stage's text */
    lf_gzip *gzip;
};

void lf_cursor_enter(lf_cursor *cursor, const lf_stack_tree *tree, uint32_t stack) {
    const lf_profile_stack *stacks = tree->stacks;
    cursor->tree = tree;
    for (; stack != LF_NONE; stack = stacks[stack].parent) {
        cursor->path[cursor->depth++] = stacks[stack].frame;
    }
}

void lf_plan_bytes(lf_plan *plan, lf_bytes text, lf_piece_writer *write_piece) {
    plan->failed |= plan->count == LF_MAX_STAGES;
    if (!plan->failed) {
        plan->stages[plan->count++] = (lf_stage){text, write_piece, NULL};
    }
}

void lf_plan_once(lf_plan *plan, const char *text, lf_single_writer *write_once) {
    lf_plan_text(plan, text);
    if (!plan->failed) {
        plan->stages[plan->count - 1].write_once = write_once;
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

/* False at the end of the stage. */
static bool write_next(const lf_stage *stage, lf_cursor *cursor, lf_buffer *piece) {
    if (stage->write_once && !cursor->item++) {
        stage->write_once(cursor, piece);
        return true;
    }
    return stage->write_piece && stage->write_piece(cursor, piece);
}

/* False at the end. */
static bool refill(lf_encoder *encoder) {
    const lf_plan *plan = &encoder->plan;
    lf_cursor *cursor = &encoder->cursor;
    lf_buffer *piece = &encoder->piece;
    lf_buffer_rewind(piece, 0);
    if (encoder->begun && write_next(&plan->stages[encoder->begun - 1], cursor, piece)) {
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

static lf_whole_profile with_empty_parts(lf_whole_profile saved) {
    static const lf_profile profile;
    static const lf_finding_list findings;
    static const lf_thread_list threads;
    static const lf_task_list tasks;
    static const lf_timeline_chart timeline;
    saved.profile = saved.profile ? saved.profile : &profile;
    saved.findings = saved.findings ? saved.findings : &findings;
    saved.threads = saved.threads ? saved.threads : &threads;
    saved.tasks = saved.tasks ? saved.tasks : &tasks;
    saved.timeline = saved.timeline ? saved.timeline : &timeline;
    return saved;
}

lf_encoder *lf_encoder_of(lf_budget *budget, lf_whole_profile *saved, const lf_encoding *encoding) {
    lf_encoder *encoder = lf_alloc(budget, sizeof *encoder);
    if (!encoder) {
        lf_whole_profile_release(saved);
        return NULL;
    }
    encoder->saved = *saved;
    encoder->filled = with_empty_parts(*saved);
    *saved = (lf_whole_profile){0};
    lf_plan *plan = &encoder->plan;
    encoder->cursor.saved = plan->saved = &encoder->filled;
    encoder->piece.budget = plan->budget = budget;
    plan->encoding = *encoding;
    plan->failed = !lf_buffer_extend(&encoder->piece, LF_LARGEST_PIECE);
    if (!plan->failed) {
        lf_format_table[encoding->format].plan(plan);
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

void lf_encoder_free(lf_encoder *encoder) {
    if (encoder) {
        lf_plan *plan = &encoder->plan;
        if (plan->work && plan->free_work) {
            plan->free_work(plan->work);
        }
        lf_free(plan->budget, plan->work);
        lf_gzip_free(encoder->gzip);
        lf_whole_profile_release(&encoder->saved);
        lf_buffer_release(&encoder->piece);
        lf_free(plan->budget, encoder);
    }
}
