/* The folded format: one stack a line. */
#include "formats/stages.h"

/* The size of the control character or line separator at `at`, or 0. The text is valid UTF-8. */
static size_t control_size(const unsigned char *at) {
    if (at[0] < 0x20 || at[0] == 0x7f) {
        return 1;
    }
    if (at[0] == 0xc2 && at[1] < 0xa0) {
        return 2;
    }
    return at[0] == 0xe2 && at[1] == 0x80 && (at[2] == 0xa8 || at[2] == 0xa9) ? 3 : 0;
}

/* The format has no escapes, so a semicolon becomes a comma and a control character a space. */
static void write_text(lf_buffer *out, const char *text) {
    const char *plain = text;
    while (*text) {
        size_t size = *text == ';' ? 1 : control_size((const unsigned char *)text);
        if (size) {
            lf_buffer_append(out, plain, (size_t)(text - plain));
            lf_buffer_text(out, *text == ';' ? "," : " ");
            plain = text + size;
        }
        text += size ? size : 1;
    }
    lf_buffer_text(out, plain);
}

static void write_frame(lf_buffer *out, const lf_frame *frame) {
    write_text(out, frame->function);
    if (*frame->file) {
        lf_buffer_text(out, " (");
        write_text(out, frame->file);
        if (lf_frame_is_python(frame) || frame->line) {
            lf_buffer_text(out, ":");
            lf_buffer_integer(out, frame->line);
        }
        lf_buffer_text(out, ")");
    }
    lf_buffer_text(out, ";");
}

/* A frame comes in thousands of lines, so its text is kept while there is room. The heaviest stacks
 * come first, and with them the frames that all share. */
enum { CACHED_FRAMES = 8192, CACHE_BYTES_A_FRAME = 96, PIECE_GOAL = 4096 };

typedef struct {
    uint32_t frames, used;
    struct {
        uint32_t at, size;
    } texts[]; /* by frame; and then their bytes */
} frame_cache;

static void write_cached(frame_cache *cache, lf_buffer *out, const lf_frame *frame,
                         uint32_t index) {
    char *bytes = (char *)(cache->texts + cache->frames);
    if (index < cache->frames && cache->texts[index].size) {
        lf_buffer_append(out, bytes + cache->texts[index].at, cache->texts[index].size);
        return;
    }
    size_t start = out->size;
    write_frame(out, frame);
    uint32_t size = (uint32_t)(out->size - start);
    if (index < cache->frames && cache->used + size <= cache->frames * CACHE_BYTES_A_FRAME) {
        memcpy(bytes + cache->used, out->data + start, size);
        cache->texts[index].at = cache->used;
        cache->texts[index].size = size;
        cache->used += size;
    }
}

static void write_stack(lf_cursor *cursor, lf_buffer *out) {
    const lf_stack_tree *tree = &cursor->saved->profile->tree;
    /* Most stacks are only callers of others. */
    while (!tree->stacks[cursor->item].weight) {
        if (cursor->item + 1 == tree->stack_count) {
            return;
        }
        cursor->item++;
    }
    if (!cursor->piece) {
        lf_cursor_enter(cursor, tree, cursor->item);
    }
    do {
        const lf_frame *frame = lf_cursor_next_frame(cursor);
        write_cached(cursor->state, out, frame, (uint32_t)(frame - tree->frames));
    } while (cursor->depth && out->size < PIECE_GOAL);
    cursor->has_more = cursor->depth;
    if (!cursor->has_more) {
        out->data[out->size - 1] = ' ';
        lf_buffer_integer(out, tree->stacks[cursor->item].weight);
        lf_buffer_text(out, "\n");
    }
}

void lf_stages_for_folded(lf_stages *stages) {
    /* It is only for speed, so it takes no more than a part of what is free. */
    const size_t each = sizeof(((frame_cache *)NULL)->texts[0]) + CACHE_BYTES_A_FRAME;
    size_t frames = lf_budget_room(stages->budget) / 8 / each;
    frames = (size_t)lf_time_min(lf_time_min((int64_t)frames, CACHED_FRAMES),
                                 stages->saved->profile->tree.frame_count);
    frame_cache *cache = lf_stages_state(stages, sizeof *cache + frames * each, NULL);
    if (cache) {
        cache->frames = (uint32_t)frames;
        lf_stages_items(stages, "", stages->saved->profile->tree.stack_count, write_stack);
    }
}
