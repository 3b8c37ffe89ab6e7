#include "sampler/accounting/batch.h"

#include "base/hash.h"
#include "base/table.h"
#include "scoreboard/label_text.h"

#include <unistd.h>

/* The table only saves space: once it is crowded, definitions are simply written again. */
enum { TABLE_SIZE = 2048, MAX_PROBES = 8, KNOWN_FUNCTIONS = 1024 };

/* A record is refused once the buffer has one part in this many of the budget. Definitions stop
 * first, so that the weights still fit. */
enum { DEFINITION_SHARE = 9, LABELS_SHARE = 8, OPTIONAL_SHARE = 7, RECORD_SHARE = 6 };

/* Room that a buffer always keeps for its END. */
enum { END_SIZE = sizeof(lf_record_header) + sizeof(lf_record_end) };

#define NO_ROOM UINT32_MAX

typedef struct {
    uint32_t at; /* where its record's header is in the buffer; 0 in an empty slot */
    uint32_t number;
} definition;

/* Saves hashing a name for each frame. */
typedef struct {
    uint32_t code_id, batch, number;
} known_function;

typedef struct {
    lf_row row;
    lf_labels labels;
} labels_row;

struct lf_batch {
    lf_buffer writing, collected;
    lf_scoreboard *scoreboard;
    lf_table labels;
    size_t promised; /* the most that the LABELS records can take */
    uint32_t pid, serial;
    lf_time began;
    lf_record_end end;
    uint32_t defined[LF_RECORD_STACK + 1]; /* how many functions, and stacks */
    definition table[TABLE_SIZE];
    known_function known[KNOWN_FUNCTIONS];
    lf_record_frame frames[LF_MAX_DEPTH];
    char function[sizeof(lf_record_function) + 4096];
};

static bool make_room(lf_buffer *buffer, size_t size) {
    size_t before = buffer->size;
    bool fits = lf_buffer_extend(buffer, size) != NULL;
    lf_buffer_rewind(buffer, before);
    return fits;
}

static void begin(lf_batch *batch) {
    lf_buffer_rewind(&batch->writing, 0);
    batch->serial++;
    lf_record_begin record = {.pid = batch->pid};
    lf_record_write(&batch->writing, LF_RECORD_BEGIN, &record, sizeof record, (lf_bytes){0});
    if (batch->defined[LF_RECORD_FUNCTION] || batch->defined[LF_RECORD_STACK]) {
        memset(batch->table, 0, sizeof batch->table);
    }
    memset(batch->defined, 0, sizeof batch->defined);
    batch->end = (lf_record_end){0};
}

lf_batch *lf_batch_new(lf_budget *budget) {
    lf_batch *batch = lf_alloc(budget, sizeof *batch);
    if (!batch) {
        return NULL;
    }
    batch->writing.budget = batch->collected.budget = budget;
    batch->pid = (uint32_t)getpid();
    batch->labels = lf_table_of(budget, sizeof(labels_row), sizeof(lf_labels));
    if (!make_room(&batch->writing, 4096) || !make_room(&batch->collected, 4096)) {
        lf_batch_free(batch);
        return NULL;
    }
    begin(batch);
    return batch;
}

void lf_batch_free(lf_batch *batch) {
    if (batch) {
        lf_buffer_release(&batch->writing);
        lf_buffer_release(&batch->collected);
        lf_table_release(&batch->labels);
        lf_free(batch->writing.budget, batch);
    }
}

/* Keeps the buffer within one part in `share` of the budget. There are two buffers, and each grows
 * by half. */
static bool has_room(lf_batch *batch, size_t share, size_t size) {
    lf_buffer *buffer = &batch->writing;
    size += batch->promised + END_SIZE;
    return buffer->size + size <= buffer->budget->limit / share && make_room(buffer, size);
}

static bool write_within(lf_batch *batch, size_t share, lf_record_kind kind, lf_bytes body,
                         lf_bytes tail) {
    return has_room(batch, share, sizeof(lf_record_header) + body.size + tail.size + 7) &&
           lf_record_write(&batch->writing, kind, body.data, body.size, tail);
}

bool lf_batch_write(lf_batch *batch, lf_record_kind kind, const void *body, size_t size,
                    lf_bytes tail) {
    bool written = write_within(batch, RECORD_SHARE, kind, (lf_bytes){body, size}, tail);
    batch->end.lost[LF_LOSS_BUFFER_FULL] += !written;
    return written;
}

bool lf_batch_write_if_roomy(lf_batch *batch, lf_record_kind kind, const void *body, size_t size,
                             lf_bytes tail) {
    return write_within(batch, OPTIONAL_SHARE, kind, (lf_bytes){body, size}, tail);
}

void lf_batch_write_evidence(lf_batch *batch, lf_record_evidence record, lf_bytes operation,
                             lf_bytes subject) {
    struct {
        lf_record_evidence record;
        char operation[LF_MAX_LABEL_SIZE + 1]; /* with its terminator */
    } head = {.record = record};
    memcpy(head.operation, operation.data, operation.size);
    lf_batch_write(batch, LF_RECORD_EVIDENCE, &head, sizeof record + operation.size + 1, subject);
}

static bool is_defined_as(const lf_batch *batch, definition known, lf_record_kind kind,
                          lf_bytes content) {
    lf_record_header header = {kind, (uint32_t)content.size};
    const char *record = batch->writing.data + known.at;
    return !memcmp(record, &header, sizeof header) &&
           !memcmp(record + sizeof header, content.data, content.size);
}

/* The number of a FUNCTION or STACK record with this content, or NO_ROOM. */
static uint32_t define(lf_batch *batch, lf_record_kind kind, lf_bytes content) {
    uint64_t hash = lf_hash_bytes(kind, content.data, content.size);
    definition *slot = NULL;
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        slot = &batch->table[(hash + probe) % TABLE_SIZE];
        if (!slot->at) {
            break;
        }
        if (is_defined_as(batch, *slot, kind, content)) {
            return slot->number;
        }
    }
    size_t at = batch->writing.size;
    if (!write_within(batch, DEFINITION_SHARE, kind, content, (lf_bytes){0})) {
        return NO_ROOM;
    }
    *slot = (definition){(uint32_t)at, batch->defined[kind]++};
    return slot->number;
}

uint32_t lf_batch_function(lf_batch *batch, lf_bytes name, lf_bytes file, int32_t first_line) {
    lf_record_function function = {first_line, (uint32_t)name.size};
    size_t size = sizeof function + name.size + file.size;
    if (size > sizeof batch->function) {
        return NO_ROOM;
    }
    char *text = batch->function + sizeof function;
    memcpy(batch->function, &function, sizeof function);
    memcpy(text, name.data, name.size);
    memcpy(text + name.size, file.data, file.size);
    return define(batch, LF_RECORD_FUNCTION, (lf_bytes){batch->function, size});
}

static uint32_t overflow(lf_batch *batch) {
    batch->end.lost[LF_LOSS_BUFFER_FULL]++;
    return LF_MARKER_ID(LF_MARKER_OVERFLOW);
}

uint32_t lf_batch_frames(lf_batch *batch, const lf_record_frame *frames, size_t depth) {
    for (size_t i = 0; i < depth; i++) {
        if (frames[i].function == NO_ROOM) {
            return overflow(batch);
        }
    }
    if (!depth) {
        return LF_NO_STACK;
    }
    lf_bytes content = {(const char *)frames, depth * sizeof *frames};
    uint32_t number = define(batch, LF_RECORD_STACK, content);
    return number == NO_ROOM ? overflow(batch) : number;
}

static uint32_t function_of(lf_batch *batch, const lf_stack_frame *frame) {
    if (frame->marker) {
        return frame->marker;
    }
    known_function *known = &batch->known[frame->code_id % KNOWN_FUNCTIONS];
    if (!frame->code_id || known->code_id != frame->code_id || known->batch != batch->serial) {
        *known = (known_function){
            .code_id = frame->code_id,
            .batch = batch->serial,
            .number = lf_batch_function(batch, frame->name, frame->file, frame->first_line),
        };
    }
    return known->number;
}

uint32_t lf_batch_stack(lf_batch *batch, const lf_stack *stack) {
    if (stack->is_own) {
        return LF_MARKER_ID(LF_MARKER_LIVEFLAME);
    }
    for (size_t i = 0; i < stack->depth; i++) {
        const lf_stack_frame *frame = &stack->frames[i];
        batch->frames[stack->depth - 1 - i] =
            (lf_record_frame){function_of(batch, frame), frame->line};
    }
    return lf_batch_frames(batch, batch->frames, stack->depth);
}

void lf_batch_use_scoreboard(lf_batch *batch, lf_scoreboard *scoreboard) {
    batch->scoreboard = scoreboard;
}

uint32_t lf_batch_labels(lf_batch *batch, const lf_labels *labels) {
    if (lf_labels_are_empty(labels) || !batch->scoreboard) {
        return 0;
    }
    uint32_t index = lf_table_find(&batch->labels, labels);
    if (index != LF_NO_ROW) {
        return index + 1;
    }
    /* A call's name may yet grow. */
    size_t size = sizeof(lf_record_header) + sizeof(lf_record_labels) + 7;
    size += lf_labels_text_bound(batch->scoreboard, labels);
    index = has_room(batch, LABELS_SHARE, size) ? lf_table_add(&batch->labels, labels) : LF_NO_ROW;
    batch->promised += index == LF_NO_ROW ? 0 : size;
    batch->end.lost[LF_LOSS_BUFFER_FULL] += index == LF_NO_ROW;
    return index == LF_NO_ROW ? 0 : index + 1;
}

bool lf_batch_labels_at(const lf_batch *batch, uint32_t number, lf_labels *labels) {
    if (number > batch->labels.rows.count) {
        return false;
    }
    *labels = ((const labels_row *)lf_table_at(&batch->labels, number - 1))->labels;
    return true;
}

uint32_t lf_batch_pid(const lf_batch *batch) {
    return batch->pid;
}

/* The LABELS records go right after the BEGIN, in the room that was promised. */
static void write_labels(lf_batch *batch) {
    const size_t first = sizeof(lf_record_header) + sizeof(lf_record_begin);
    lf_buffer *buffer = &batch->writing;
    size_t rest_size = buffer->size - first;
    char *rest = memmove(buffer->data + first + batch->promised, buffer->data + first, rest_size);
    lf_buffer_rewind(buffer, first);
    lf_labels labels;
    for (uint32_t number = 1; lf_batch_labels_at(batch, number, &labels); number++) {
        char text[LF_LABELS_TEXT];
        lf_labels_update(batch->scoreboard, &labels);
        size_t depth = lf_labels_depth(&labels);
        lf_record_labels record = {
            .call = depth ? lf_call_id(batch->pid, labels.calls[depth - 1].serial) : 0,
            .trace = labels.trace};
        lf_record_write(buffer, LF_RECORD_LABELS, &record, sizeof record,
                        lf_labels_text(batch->scoreboard, &labels, text));
    }
    memmove(buffer->data + buffer->size, rest, rest_size);
    buffer->size += rest_size;
    batch->promised = 0;
    lf_table_release(&batch->labels);
}

void lf_batch_count_sample(lf_batch *batch) {
    batch->end.samples++;
}

void lf_batch_count_loss(lf_batch *batch, lf_loss loss, uint64_t count) {
    batch->end.lost[loss] += count;
}

/* Gives back what a burst took, once batches are small again. */
static void shrink(lf_buffer *buffer, size_t usual) {
    size_t enough = 2 * usual + 4096;
    char *data =
        buffer->capacity > 4 * enough ? lf_realloc(buffer->budget, buffer->data, enough) : NULL;
    if (data) {
        buffer->data = data;
        buffer->capacity = enough;
    }
}

lf_bytes lf_batch_end(lf_batch *batch, lf_time time) {
    batch->began = batch->end.time = time;
    if (batch->promised) {
        write_labels(batch);
    }
    lf_record_write(&batch->writing, LF_RECORD_END, &batch->end, sizeof batch->end, (lf_bytes){0});
    lf_buffer ended = batch->writing;
    batch->writing = batch->collected;
    batch->collected = ended;
    shrink(&batch->writing, ended.size);
    begin(batch);
    return (lf_bytes){ended.data, ended.size};
}

lf_time lf_batch_began(const lf_batch *batch) {
    return batch->began;
}

size_t lf_batch_memory(const lf_batch *batch) {
    return batch->writing.capacity + batch->collected.capacity;
}
