/* A file's source, and the weight of each of its lines in a profile that is by line. */
#include "base/sort.h"
#include "base/table.h"
#include "base/utf8.h"
#include "formats/json/writer.h"
#include "formats/stages.h"
#include "model/weights.h"

typedef struct {
    lf_row row; /* its mark is one more than the last stack that counted for `total` */
    int64_t line;
    lf_weight self;
    lf_weight total;
} line_row;

typedef struct {
    lf_table lines;
    lf_weight total;
    lf_bytes unwritten; /* of the text */
} source_weights;

/* Fills `rows` with each frame's line, or LF_NO_ROW if it is in another file. */
static bool find_lines(source_weights *self, const lf_profile *profile, const char *file,
                       lf_array *rows) {
    for (uint32_t i = 0; i < profile->tree.frame_count; i++) {
        const lf_frame *frame = &profile->tree.frames[i];
        bool is_here = !lf_frame_is_native(frame) && !strcmp(frame->file, file);
        uint32_t row = is_here ? lf_table_intern(&self->lines, &(int64_t){frame->line}) : LF_NO_ROW;
        if ((is_here && row == LF_NO_ROW) || !lf_array_append(rows, &row, 1)) {
            return false;
        }
    }
    return true;
}

static void weigh_stack(source_weights *self, const lf_profile *profile, const lf_array *rows,
                        uint32_t leaf) {
    lf_weight weight = profile->tree.stacks[leaf].weight;
    lf_add_saturating(&self->total, weight);
    bool is_innermost = true;
    for (uint32_t at = leaf; at != LF_NONE; at = profile->tree.stacks[at].parent) {
        uint32_t frame = profile->tree.stacks[at].frame;
        uint32_t row = *(const uint32_t *)lf_array_at(rows, frame);
        line_row *line = row == LF_NO_ROW ? NULL : lf_table_at(&self->lines, row);
        if (line && line->row.mark != leaf + 1) {
            line->row.mark = leaf + 1;
            lf_add_saturating(&line->total, weight);
            lf_add_saturating(&line->self, is_innermost ? weight : 0);
        }
        is_innermost &=
            !*profile->tree.frames[frame].file || lf_frame_is_native(&profile->tree.frames[frame]);
    }
}

static int by_line(const void *left, const void *right) {
    return LF_COMPARE(((const line_row *)left)->line, ((const line_row *)right)->line);
}

static bool weigh(source_weights *self, lf_budget *budget, const lf_profile *profile,
                  const char *file) {
    lf_array rows = lf_array_of(budget, sizeof(uint32_t));
    bool found = find_lines(self, profile, file, &rows);
    for (uint32_t i = 0; found && rows.items && i < profile->tree.stack_count; i++) {
        if (profile->tree.stacks[i].weight) {
            weigh_stack(self, profile, &rows, i);
        }
    }
    lf_array_release(&rows);
    lf_sort(self->lines.rows.items, self->lines.rows.count, sizeof(line_row), by_line);
    return found;
}

static void write_head(lf_cursor *cursor, lf_buffer *out) {
    const lf_source *source = cursor->saved->source;
    lf_object head = lf_object_begin(out);
    lf_object_text(&head, "file", source->file);
    lf_object_text(&head, "mode", lf_name_of_mode(cursor->saved->profile->mode));
    lf_object_millionths(&head, "from", cursor->saved->profile->from);
    lf_object_millionths(&head, "to", cursor->saved->profile->to);
    lf_object_integer(&head, "total", ((const source_weights *)cursor->state)->total);
    lf_object_text(&head, "note", source->note);
    lf_object_flag(&head, "changed", source->changed);
}

/* A piece for each line. As Python's tokenizer has it, a line ends with LF, CR or both, and not
 * with a form feed. */
static void write_text(lf_cursor *cursor, lf_buffer *out) {
    lf_bytes *rest = &((source_weights *)cursor->state)->unwritten;
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '\n' && rest->data[size] != '\r') {
        size++;
    }
    lf_clean_text line;
    lf_utf8_clean(line.text, sizeof line.text, (lf_bytes){rest->data, size});
    lf_buffer_text(out, cursor->piece ? "," : "");
    lf_json_text(out, line.text);
    size += size + 1 < rest->size && rest->data[size] == '\r' && rest->data[size + 1] == '\n';
    size += size < rest->size;
    *rest = (lf_bytes){rest->data + size, rest->size - size};
    cursor->has_more = rest->size;
}

static void write_weights(lf_cursor *cursor, lf_buffer *out) {
    const line_row *line =
        lf_table_at(&((const source_weights *)cursor->state)->lines, cursor->item);
    if (line->total) {
        lf_object object = lf_object_row(out, cursor->shown++);
        lf_object_integer(&object, "line", line->line);
        lf_object_integer(&object, "self", line->self);
        lf_object_integer(&object, "total", line->total);
        lf_object_end(&object);
    }
}

static void release(void *state) {
    lf_table_release(&((source_weights *)state)->lines);
}

void lf_stages_for_source(lf_stages *stages) {
    const lf_profile *profile = stages->saved->profile;
    const lf_source *source = stages->saved->source;
    source_weights *self = lf_stages_state(stages, sizeof *self, release);
    if (!self) {
        return;
    }
    self->lines = lf_table_of(stages->budget, sizeof(line_row), sizeof(int64_t));
    self->unwritten = source->text;
    stages->failed = !weigh(self, stages->budget, profile, source->file);
    lf_stages_items(stages, "", 1, write_head);
    lf_stages_items(stages, ",\"lines\":[", self->lines.rows.count, write_weights);
    if (source->note) {
        lf_stages_text(stages, "],\"text\":null}");
    } else {
        lf_stages_items(stages, "],\"text\":[", source->text.size > 0, write_text);
        lf_stages_text(stages, "]}");
    }
}
