/* The frames and stacks of a saved file, and what it says of their files. */
#include "formats/load/state.h"
#include "model/enum_names.h"

#include <stdlib.h>

typedef struct {
    lf_row row;
    lf_frame frame; /* its texts are interned */
} frame_row;

typedef struct {
    lf_row row;
    uint32_t key[2]; /* the parent and the frame */
} stack_row;

typedef struct {
    lf_row row;
    lf_known_file known;
} file_row;

void lf_tree_init(lf_loader *loader) {
    loader->tree.frames = lf_table_of(loader->budget, sizeof(frame_row), sizeof(lf_frame));
    loader->tree.stacks = lf_table_of(loader->budget, sizeof(stack_row), 2 * sizeof(uint32_t));
    loader->files = lf_table_of(loader->budget, sizeof(file_row), sizeof(const char *));
}

void lf_tree_release(lf_loader *loader) {
    lf_table_release(&loader->tree.frames);
    lf_table_release(&loader->tree.stacks);
    lf_table_release(&loader->files);
}

static uint32_t intern(lf_loader *loader, lf_table *table, const void *key) {
    uint32_t index = loader->status ? LF_NO_ROW : lf_table_intern(table, key);
    return lf_load_check_memory(loader, index != LF_NO_ROW) ? index : LF_NONE;
}

static int32_t line_of(lf_loader *loader, const cJSON *object, const char *name) {
    return (int32_t)lf_item_whole(loader, lf_field(object, name), name, INT32_MIN, INT32_MAX);
}

void lf_load_know_file(lf_loader *loader, lf_known_file known) {
    known.file = lf_load_intern(loader, known.file);
    uint32_t index = intern(loader, &loader->files, &known.file);
    if (index != LF_NONE) {
        ((file_row *)lf_table_at(&loader->files, index))->known = known;
    }
}

lf_frame lf_load_frame(lf_loader *loader, const cJSON *object) {
    lf_frame frame = {0};
    frame.function = lf_field_text(loader, object, "function");
    frame.file = lf_field_text(loader, object, "file");
    frame.line = line_of(loader, object, "line");
    if (lf_field_flag_or_false(loader, object, "native")) {
        frame.first_line = LF_NATIVE_LINE;
        return frame;
    }
    int32_t first_line = lf_field(object, "first_line") ? line_of(loader, object, "first_line") : 0;
    frame.first_line = first_line < 0 ? 0 : first_line;
    lf_context context = lf_field(object, "context")
                             ? lf_field_word(loader, object, "context", lf_context_names)
                             : LF_NO_CONTEXT;
    if (context != LF_NO_CONTEXT) {
        frame.first_line = lf_context_line(context);
    }
    if (lf_field(object, "module") && (*frame.file || context == LF_NO_CONTEXT)) {
        lf_known_file known = {.file = frame.file};
        known.module = lf_field_text(loader, object, "module");
        known.own = lf_field_flag(loader, object, "own");
        lf_load_know_file(loader, known);
    }
    return frame;
}

uint32_t lf_tree_frame(lf_loader *loader, lf_frame frame) {
    return intern(loader, &loader->tree.frames, &frame);
}

uint32_t lf_tree_stack(lf_loader *loader, uint32_t parent, uint32_t frame) {
    return intern(loader, &loader->tree.stacks, (uint32_t[]){parent, frame});
}

uint32_t lf_field_stack(lf_loader *loader, const cJSON *object) {
    lf_items frames = lf_field_items(loader, object, "stack");
    lf_load_check(loader, frames.count <= LF_MAX_DEPTH, "stack", "at most 1,024 frames deep");
    uint32_t stack = LF_NONE;
    for (const cJSON *item = frames.first; item && !loader->status; item = item->next) {
        stack = lf_tree_stack(loader, stack, lf_tree_frame(loader, lf_load_frame(loader, item)));
    }
    return stack;
}

lf_profile_stack *lf_tree_finish(lf_loader *loader, lf_stack_tree *into) {
    lf_tree *tree = &loader->tree;
    lf_frame *frames = lf_load_alloc(loader, tree->frames.rows.count, sizeof *frames);
    lf_profile_stack *stacks = lf_load_alloc(loader, tree->stacks.rows.count, sizeof *stacks);
    if (frames && stacks) {
        into->frames = frames;
        into->stacks = stacks;
        into->frame_count = tree->frames.rows.count;
        into->stack_count = tree->stacks.rows.count;
        for (uint32_t i = 0; i < into->frame_count; i++) {
            frames[i] = ((frame_row *)lf_table_at(&tree->frames, i))->frame;
        }
        for (uint32_t i = 0; i < into->stack_count; i++) {
            const uint32_t *key = ((stack_row *)lf_table_at(&tree->stacks, i))->key;
            stacks[i] = (lf_profile_stack){.parent = key[0], .frame = key[1]};
        }
    }
    lf_table_release(&tree->frames);
    lf_table_release(&tree->stacks);
    return stacks;
}

static int compare_files(const void *a, const void *b) {
    return strcmp(((const lf_known_file *)a)->file, ((const lf_known_file *)b)->file);
}

lf_origins lf_load_origins(lf_loader *loader) {
    uint32_t count = loader->files.rows.count;
    lf_known_file *known = lf_load_alloc(loader, count, sizeof *known);
    if (!known) {
        return (lf_origins){0};
    }
    for (uint32_t i = 0; i < count; i++) {
        known[i] = ((file_row *)lf_table_at(&loader->files, i))->known;
    }
    qsort(known, count, sizeof *known, compare_files);
    return (lf_origins){.known = known, .known_count = count};
}
