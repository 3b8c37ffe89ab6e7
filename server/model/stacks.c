#include "model/stacks.h"

#include "base/hash.h"
#include "base/utf8.h"

typedef struct {
    lf_row row;
    uint64_t hash; /* the key; a collision takes the next free value */
    uint32_t offset;
    uint32_t size;
} string_row;

static bool has_room(const lf_stacks *stacks) {
    return stacks->text.budget->used < stacks->ceiling;
}

const char *lf_stacks_text(const lf_stacks *stacks, uint32_t string) {
    const string_row *row = lf_table_at(&stacks->strings, string);
    return lf_array_at(&stacks->text, row->offset);
}

/* Leaves in `hash` the key that a new row would have. */
static uint32_t find_string(const lf_stacks *stacks, const char *text, size_t size,
                            uint64_t *hash) {
    uint32_t id;
    *hash = lf_hash_bytes(0, text, size);
    while ((id = lf_table_find(&stacks->strings, hash)) != LF_NO_ROW &&
           strcmp(lf_stacks_text(stacks, id), text) != 0) {
        ++*hash;
    }
    return id;
}

uint32_t lf_stacks_find_string(const lf_stacks *stacks, const char *text) {
    uint64_t hash;
    return find_string(stacks, text, strlen(text), &hash);
}

uint32_t lf_stacks_string(lf_stacks *stacks, lf_bytes text) {
    char clean[LF_MAX_TEXT + 1];
    uint32_t size = (uint32_t)lf_utf8_clean(clean, sizeof clean, text);
    uint64_t hash;
    uint32_t id = find_string(stacks, clean, size, &hash);
    if (id != LF_NO_ROW) {
        return id;
    }
    if (!has_room(stacks) || !lf_array_reserve(&stacks->text, size + 1) ||
        (id = lf_table_add(&stacks->strings, &hash)) == LF_NO_ROW) {
        return LF_NONE;
    }
    string_row *row = lf_table_at(&stacks->strings, id);
    row->offset = stacks->text.count;
    row->size = size + 1;
    lf_array_append(&stacks->text, clean, size + 1);
    return id;
}

static uint32_t intern(lf_stacks *stacks, lf_table *table, const void *key) {
    uint32_t id = lf_table_find(table, key);
    return id == LF_NO_ROW && has_room(stacks) ? lf_table_add(table, key) : id;
}

uint32_t lf_stacks_function(lf_stacks *stacks, lf_bytes name, lf_bytes file, int32_t first_line) {
    lf_frame_key key = {.first_line = first_line, .line = first_line < 0 ? 0 : first_line};
    key.function = lf_stacks_string(stacks, name);
    key.file = lf_stacks_string(stacks, file);
    if (key.function == LF_NONE || key.file == LF_NONE) {
        return LF_NONE;
    }
    return intern(stacks, &stacks->frames, &key);
}

uint32_t lf_stacks_read_function(lf_stacks *stacks, lf_bytes content) {
    lf_record_function record;
    lf_bytes name;
    if (!lf_take(&content, &record, sizeof record) ||
        !lf_bytes_split(&content, record.name_size, 1, &name)) {
        return LF_BROKEN;
    }
    lf_bytes file = content;
    const char *prefix = LF_LIBRARY_THREADS;
    bool is_library_threads = !record.first_line && name.size > strlen(prefix) &&
                              !memcmp(name.data, prefix, strlen(prefix));
    if (is_library_threads || lf_context_of(record.first_line) != LF_NO_CONTEXT) {
        return lf_stacks_function(stacks, name, file, record.first_line);
    }
    /* Any other function needs a file, or it could pass for a marker. */
    return lf_stacks_function(stacks, name, file.size ? file : lf_bytes_of("?"),
                              record.first_line < LF_NATIVE_LINE ? 0 : record.first_line);
}

bool lf_stacks_write_function(const lf_stacks *stacks, uint32_t function, lf_buffer *batch) {
    char text[2 * LF_MAX_TEXT + 1];
    lf_frame frame = lf_stacks_frame(stacks, function);
    char *file = stpcpy(text, frame.function);
    lf_record_function record = {frame.first_line, (uint32_t)(file - text)};
    lf_bytes tail = {text, (size_t)(stpcpy(file, frame.file) - text)};
    return lf_record_write(batch, LF_RECORD_FUNCTION, &record, sizeof record, tail);
}

/* With LF_NONE for `twin`, a new node is its own. */
static uint32_t intern_node(lf_stacks *stacks, uint32_t parent, uint32_t frame, uint32_t twin) {
    uint32_t key[] = {parent, frame};
    uint32_t id = intern(stacks, &stacks->nodes, key);
    if (id != LF_NONE) {
        lf_stacks_node(stacks, id)->twin = twin == LF_NONE ? id : twin;
    }
    return id;
}

uint32_t lf_stacks_call(lf_stacks *stacks, uint32_t parent, uint32_t function, int32_t line) {
    lf_frame_key key = ((lf_frame_row *)lf_table_at(&stacks->frames, function))->key;
    key.line = function < LF_MARKER_COUNT || key.first_line == LF_NATIVE_LINE ? 0 : line;
    uint32_t frame = intern(stacks, &stacks->frames, &key);
    if (frame == LF_NONE) {
        return LF_NONE;
    }
    uint32_t known = lf_table_find(&stacks->nodes, (uint32_t[]){parent, frame});
    if (known != LF_NO_ROW) {
        return known;
    }
    uint32_t parent_twin = parent == LF_NONE ? LF_NONE : lf_stacks_node(stacks, parent)->twin;
    uint32_t twin = intern_node(stacks, parent_twin, function, LF_NONE);
    return twin == LF_NONE ? LF_NONE : intern_node(stacks, parent, frame, twin);
}

lf_frame lf_stacks_frame(const lf_stacks *stacks, uint32_t frame) {
    lf_frame_key key = ((lf_frame_row *)lf_table_at(&stacks->frames, frame))->key;
    return (lf_frame){lf_stacks_text(stacks, key.function), lf_stacks_text(stacks, key.file),
                      key.line, key.first_line};
}

bool lf_stacks_is_in_gc(const lf_stacks *stacks, uint32_t stack) {
    while (stack != LF_NONE && lf_stacks_node(stacks, stack)->frame != LF_MARKER_GC) {
        stack = lf_stacks_node(stacks, stack)->parent;
    }
    return stack != LF_NONE;
}

static size_t bytes_of(const lf_table *table) {
    return (size_t)table->rows.count * table->rows.item_size +
           table->chain_count * sizeof *table->chains;
}

size_t lf_stacks_bytes(const lf_stacks *stacks) {
    return stacks->text.count + bytes_of(&stacks->strings) + bytes_of(&stacks->frames) +
           bytes_of(&stacks->nodes);
}

bool lf_stacks_init(lf_stacks *stacks, lf_budget *budget) {
    *stacks = (lf_stacks){
        .strings = lf_table_of(budget, sizeof(string_row), sizeof(uint64_t)),
        .text = lf_array_of(budget, 1),
        .frames = lf_table_of(budget, sizeof(lf_frame_row), sizeof(lf_frame_key)),
        .nodes = lf_table_of(budget, sizeof(lf_node), 2 * sizeof(uint32_t)),
        .ceiling = SIZE_MAX,
    };
    lf_bytes empty = lf_bytes_of("");
    bool ok = lf_stacks_string(stacks, empty) == 0;
    for (uint32_t i = 0; ok && i < LF_MARKER_COUNT; i++) {
        ok = lf_stacks_function(stacks, lf_bytes_of(lf_marker_names[i]), empty, 0) == i &&
             lf_stacks_call(stacks, LF_NONE, i, 0) == i;
    }
    return ok;
}

void lf_stacks_release(lf_stacks *stacks) {
    lf_table_release(&stacks->strings);
    lf_array_release(&stacks->text);
    lf_table_release(&stacks->frames);
    lf_table_release(&stacks->nodes);
}

void lf_stacks_clear_scratch(lf_stacks *stacks) {
    lf_table_mark_all(&stacks->strings, 0);
    lf_table_mark_all(&stacks->frames, 0);
    for (uint32_t i = 0; i < stacks->nodes.rows.count; i++) {
        lf_node *node = lf_stacks_node(stacks, i);
        node->row.mark = 0;
        node->weight = 0;
    }
}

uint32_t lf_stacks_rank(lf_stacks *stacks) {
    uint32_t first[LF_WEIGHT_CLASSES];
    uint32_t last[LF_WEIGHT_CLASSES] = {0};
    memset(first, 0xff, sizeof first);
    /* Within a class the newest stack leads, so that recent data stays detailed. */
    for (uint32_t i = 0; i < stacks->nodes.rows.count; i++) {
        lf_node *node = lf_stacks_node(stacks, i);
        int rank = lf_weight_class(node->weight);
        last[rank] = first[rank] == LF_NONE ? i : last[rank];
        node->next = first[rank];
        first[rank] = i;
    }
    uint32_t head = LF_NONE;
    for (int rank = 1; rank < LF_WEIGHT_CLASSES; rank++) {
        if (first[rank] != LF_NONE) {
            lf_stacks_node(stacks, last[rank])->next = head;
            head = first[rank];
        }
    }
    return head;
}

/* Returns the number of nodes in use. */
static uint32_t mark_ancestors_and_twins(lf_stacks *stacks) {
    uint32_t used = 0;
    for (uint32_t i = stacks->nodes.rows.count; i--;) {
        lf_node *node = lf_stacks_node(stacks, i);
        if (node->row.mark || i < LF_MARKER_COUNT) {
            used++;
            lf_table_keep(&stacks->frames, &node->frame);
            lf_table_keep(&stacks->nodes, &node->twin);
            lf_table_keep(&stacks->nodes, &node->parent);
        }
    }
    return used;
}

bool lf_stacks_renumber(lf_stacks *stacks, bool thorough) {
    uint32_t nodes = stacks->nodes.rows.count;
    uint32_t garbage = nodes - mark_ancestors_and_twins(stacks);
    bool ids_change = thorough || garbage > nodes / 4;
    if (!ids_change) {
        lf_table_mark_all(&stacks->nodes, 1);
        lf_table_mark_all(&stacks->frames, 1);
    }
    for (uint32_t i = 0; i < stacks->frames.rows.count; i++) {
        const lf_frame_row *frame = lf_table_at(&stacks->frames, i);
        if (frame->row.mark) {
            *lf_table_mark(&stacks->strings, frame->key.function) = 1;
            *lf_table_mark(&stacks->strings, frame->key.file) = 1;
        }
    }
    lf_table_renumber(&stacks->strings);
    lf_table_renumber(&stacks->frames);
    lf_table_renumber(&stacks->nodes);
    return ids_change;
}

static void sweep_strings(lf_stacks *stacks) {
    lf_table_sweep(&stacks->strings);
    uint32_t size = 0;
    for (uint32_t i = 0; i < stacks->strings.rows.count; i++) {
        string_row *row = lf_table_at(&stacks->strings, i);
        memmove(lf_array_at(&stacks->text, size), lf_stacks_text(stacks, i), row->size);
        row->offset = size;
        size += row->size;
    }
    stacks->text.count = size;
    lf_array_trim(&stacks->text);
}

void lf_stacks_sweep(lf_stacks *stacks, bool ids_change) {
    if (ids_change) {
        for (uint32_t i = 0; i < stacks->nodes.rows.count; i++) {
            lf_node *node = lf_stacks_node(stacks, i);
            lf_table_move(&stacks->frames, &node->frame);
            lf_table_move(&stacks->nodes, &node->twin);
            lf_table_move(&stacks->nodes, &node->parent);
        }
        lf_table_sweep(&stacks->nodes);
    }
    for (uint32_t i = 0; i < stacks->frames.rows.count; i++) {
        lf_frame_row *frame = lf_table_at(&stacks->frames, i);
        lf_table_move(&stacks->strings, &frame->key.function);
        lf_table_move(&stacks->strings, &frame->key.file);
    }
    lf_table_sweep(&stacks->frames);
    sweep_strings(stacks);
}
