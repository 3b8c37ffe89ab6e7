/* The folded format: one stack a line. */
#include "formats/plan.h"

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

/* The format has no escapes, so a semicolon becomes a comma and a control character a space.
 * True if there was none. */
static bool write_text(lf_buffer *out, const char *text, bool is_plain) {
    const char *start = text;
    const char *plain = text;
    while (!is_plain && *text) {
        size_t size = *text == ';' ? 1 : control_size((const unsigned char *)text);
        if (size) {
            lf_buffer_append(out, plain, (size_t)(text - plain));
            lf_buffer_text(out, *text == ';' ? "," : " ");
            plain = text + size;
        }
        text += size ? size : 1;
    }
    lf_buffer_text(out, plain);
    return plain == start;
}

static bool write_frame(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    if (!cursor->depth) {
        while (cursor->item < profile->tree.stack_count &&
               !profile->tree.stacks[cursor->item].weight) {
            cursor->item++;
        }
        if (cursor->item == profile->tree.stack_count) {
            return false;
        }
        lf_cursor_enter(cursor, &cursor->saved->profile->tree, cursor->item);
    }
    const lf_frame *frame = lf_cursor_next_frame(cursor);
    bool *is_plain = (bool *)cursor->work + (frame - profile->tree.frames);
    bool plain = write_text(out, frame->function, *is_plain);
    if (*frame->file) {
        lf_buffer_text(out, " (");
        plain &= write_text(out, frame->file, *is_plain);
        if (!lf_frame_is_native(frame)) {
            lf_buffer_text(out, ":");
            lf_buffer_integer(out, frame->line);
        }
        lf_buffer_text(out, ")");
    }
    *is_plain = plain;
    lf_buffer_text(out, cursor->depth ? ";" : " ");
    if (!cursor->depth) {
        lf_buffer_integer(out, profile->tree.stacks[cursor->item++].weight);
        lf_buffer_text(out, "\n");
    }
    return true;
}

void lf_plan_folded(lf_plan *plan) {
    /* A frame comes in thousands of lines, so one that needs no cleaning is noted. */
    const lf_profile *profile = plan->saved->profile;
    lf_plan_work(plan, profile->tree.frame_count * sizeof(bool), NULL);
    lf_plan_add(plan, "", write_frame);
}
