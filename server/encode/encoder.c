#include "encode/format.h"

/* Two strings of 1,024 bytes, every byte escaped, and the fields around them. */
enum { LARGEST_PIECE = 14 << 10 };

struct lf_encoder {
    lf_profile *profile;
    bool (*step)(lf_cursor *cursor, lf_buffer *out);
    lf_buffer piece;
    size_t sent; /* of the piece */
    lf_cursor cursor;
};

void lf_cursor_enter(lf_cursor *cursor, uint32_t stack) {
    const lf_profile_stack *stacks = cursor->profile->stacks;
    for (; stack != LF_NONE; stack = stacks[stack].parent) {
        cursor->path[cursor->depth++] = stacks[stack].frame;
    }
}

lf_encoder *lf_encoder_new(lf_budget *budget, lf_profile *profile, lf_format format,
                           const lf_server_status *status) {
    lf_encoder *encoder = lf_alloc(budget, sizeof *encoder);
    if (!encoder) {
        lf_profile_free(profile);
        return NULL;
    }
    encoder->cursor.profile = encoder->profile = profile;
    encoder->piece.budget = budget;
    if (!lf_buffer_extend(&encoder->piece, LARGEST_PIECE)) {
        lf_encoder_free(encoder);
        return NULL;
    }
    lf_buffer_rewind(&encoder->piece, 0);
    switch (format) {
    case LF_FORMAT_JSON:
        encoder->step = lf_json_profile_step;
        lf_json_profile_head(profile, status, &encoder->piece);
        break;
    case LF_FORMAT_FOLDED:
        encoder->step = lf_folded_step;
        break;
    case LF_FORMAT_THREADS:
        encoder->step = lf_json_threads_step;
        break;
    case LF_FORMAT_TASKS:
        encoder->step = lf_json_tasks_step;
        lf_json_tasks_head(profile, &encoder->piece);
        break;
    case LF_FORMAT_LANES:
        encoder->step = lf_json_lanes_step;
        lf_json_lanes_head(profile, &encoder->piece);
        break;
    case LF_FORMAT_FINDINGS:
        encoder->step = lf_json_findings_step;
        lf_json_findings_head(profile, &encoder->piece);
        break;
    }
    return encoder;
}

size_t lf_encoder_read(lf_encoder *encoder, char *out, size_t capacity) {
    lf_buffer *piece = &encoder->piece;
    size_t written = 0;
    while (written < capacity) {
        if (encoder->sent == piece->size) {
            encoder->sent = 0;
            lf_buffer_rewind(piece, 0);
            if (!encoder->step(&encoder->cursor, piece)) {
                break;
            }
        }
        size_t size = piece->size - encoder->sent;
        size = size < capacity - written ? size : capacity - written;
        memcpy(out + written, piece->data + encoder->sent, size);
        encoder->sent += size;
        written += size;
    }
    return written;
}

void lf_encoder_free(lf_encoder *encoder) {
    if (encoder) {
        lf_budget *budget = encoder->piece.budget;
        lf_profile_free(encoder->profile);
        lf_buffer_release(&encoder->piece);
        lf_free(budget, encoder);
    }
}
