#include "formats/gzip.h"
#include "formats/stages.h"

struct lf_encoder {
    lf_whole_profile saved;
    lf_whole_profile filled; /* the same, with no part missing */
    lf_stages stages;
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

void lf_stages_add(lf_stages *stages, lf_stage stage) {
    stages->failed |= stages->count == LF_MAX_STAGES;
    if (!stages->failed) {
        stages->list[stages->count++] = stage;
    }
}

void *lf_stages_state(lf_stages *stages, size_t size, void (*release)(void *state)) {
    stages->state = lf_alloc(stages->budget, size);
    stages->release_state = release;
    stages->failed |= !stages->state;
    return stages->state;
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
    if (cursor->depth && cursor->stack_writer) {
        cursor->stack_writer(cursor, piece);
        return true;
    }
    if (cursor->item == stage->item_count) {
        return false;
    }
    cursor->has_more = false;
    stage->write(cursor, piece);
    cursor->piece = cursor->has_more ? cursor->piece + 1 : 0;
    cursor->item += !cursor->has_more;
    return true;
}

/* False at the end. */
static bool refill(lf_encoder *encoder) {
    const lf_stages *stages = &encoder->stages;
    lf_cursor *cursor = &encoder->cursor;
    lf_buffer *piece = &encoder->piece;
    lf_buffer_rewind(piece, 0);
    if (encoder->begun && write_next(&stages->list[encoder->begun - 1], cursor, piece)) {
        if (stages->is_in_script) {
            escape_for_script(piece);
        }
        encoder->unsent = (lf_bytes){piece->data, piece->size};
        return true;
    }
    if (encoder->begun == stages->count) {
        return false;
    }
    cursor->item = cursor->shown = 0;
    encoder->unsent = stages->list[encoder->begun++].text;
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
    static const lf_operation_table operations;
    saved.profile = saved.profile ? saved.profile : &profile;
    saved.findings = saved.findings ? saved.findings : &findings;
    saved.threads = saved.threads ? saved.threads : &threads;
    saved.tasks = saved.tasks ? saved.tasks : &tasks;
    saved.timeline = saved.timeline ? saved.timeline : &timeline;
    saved.operations = saved.operations ? saved.operations : &operations;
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
    lf_stages *stages = &encoder->stages;
    encoder->cursor.saved = stages->saved = &encoder->filled;
    encoder->piece.budget = stages->whole.budget = stages->budget = budget;
    stages->encoding = *encoding;
    stages->failed = !lf_buffer_extend(&encoder->piece, LF_LARGEST_PIECE);
    if (!stages->failed) {
        lf_format_table[encoding->format].add_stages(stages);
        stages->failed |= stages->whole.failed;
    }
    if (stages->whole.size) {
        lf_stages_add(stages, (lf_stage){.text = {stages->whole.data, stages->whole.size}});
    }
    if (!stages->failed && stages->is_gzipped) {
        encoder->gzip = lf_gzip_new(budget, read_plain, encoder);
        stages->failed = !encoder->gzip;
    }
    if (stages->failed) {
        lf_encoder_free(encoder);
        return NULL;
    }
    encoder->cursor.state = stages->state;
    return encoder;
}

void lf_encoder_free(lf_encoder *encoder) {
    if (encoder) {
        lf_stages *stages = &encoder->stages;
        if (stages->state && stages->release_state) {
            stages->release_state(stages->state);
        }
        lf_free(stages->budget, stages->state);
        lf_gzip_free(encoder->gzip);
        lf_whole_profile_release(&encoder->saved);
        lf_buffer_release(&encoder->piece);
        lf_buffer_release(&stages->whole);
        lf_free(stages->budget, encoder);
    }
}
