#include "store/operations/batch_reading.h"

bool lf_reading_call(lf_bytes content, lf_record_call *call, lf_bytes *waits, lf_bytes *name) {
    if (!lf_take(&content, call, sizeof *call) ||
        !lf_bytes_split(&content, call->waits, sizeof(lf_record_wait), waits)) {
        return false;
    }
    *name = content;
    return lf_is_id(call->id) && call->phase < LF_CALL_PHASES && call->start >= 0 &&
           call->until >= call->start;
}

static void read_update(lf_reading *self, lf_bytes content) {
    lf_record_call call;
    lf_bytes waits;
    lf_bytes name;
    if (!lf_reading_call(content, &call, &waits, &name)) {
        return;
    }
    uint32_t index = lf_table_intern(&self->updates, &call.id);
    if (index == LF_NO_ROW) {
        self->operations->lost++;
        return;
    }
    lf_call_update *known = lf_table_at(&self->updates, index);
    known->parent = call.parent ? call.parent : known->parent;
    if (lf_is_trace_id(call.trace_id)) {
        memcpy(known->trace_id, call.trace_id, sizeof call.trace_id);
    }
    if (call.phase != LF_CALL_GONE || known->phase == LF_CALL_GONE) {
        known->name = lf_operations_name(self->operations, name);
        known->phase = (uint8_t)call.phase;
        known->start = lf_time_min(call.start, self->end);
        known->until = lf_time_min(call.until, self->end);
    }
}

static void define(lf_reading *self, lf_array *definitions, lf_bytes content) {
    if (!self->is_out_of_memory &&
        !lf_array_append(definitions, &(lf_definition){content, LF_NONE}, 1)) {
        self->is_out_of_memory = true;
        self->operations->lost++;
    }
}

void lf_reading_open(lf_reading *self, lf_operations *operations, const lf_parsed_batch *batch) {
    lf_array definitions = lf_array_of(operations->budget, sizeof(lf_definition));
    *self = (lf_reading){
        .operations = operations,
        .pid = batch->begin.pid,
        .end = batch->end.time,
        .functions = definitions,
        .stacks = definitions,
        .labels = definitions,
        .updates = lf_table_of(operations->budget, sizeof(lf_call_update), sizeof(uint64_t)),
    };
    /* Stacks and labels matter only to calls. */
    bool has_calls =
        lf_batch_has(batch, LF_RECORD_CALL) || lf_batch_has(batch, LF_RECORD_REPLAY_CALL);
    lf_record_kind kind;
    lf_bytes content;
    for (lf_bytes rest = batch->records; has_calls && lf_record_read(&rest, &kind, &content);) {
        if (kind == LF_RECORD_CALL) {
            read_update(self, content);
        } else if (kind == LF_RECORD_FUNCTION) {
            define(self, &self->functions, content);
        } else if (kind == LF_RECORD_STACK) {
            define(self, &self->stacks, content);
        } else if (kind == LF_RECORD_LABELS) {
            define(self, &self->labels, content);
        }
    }
}

void lf_reading_close(lf_reading *self) {
    lf_array_release(&self->functions);
    lf_array_release(&self->stacks);
    lf_array_release(&self->labels);
    lf_table_release(&self->updates);
}

/* LF_NONE without room. */
static uint32_t function_of(lf_reading *self, uint32_t number) {
    if (lf_is_marker_id(number)) {
        return number - LF_MARKER_ID(0);
    }
    if (number >= self->functions.count) {
        return LF_MARKER_UNSAMPLED;
    }
    lf_definition *known = lf_array_at(&self->functions, number);
    if (known->interned == LF_NONE) {
        known->interned = lf_stacks_read_function(&self->operations->stacks, known->content);
    }
    return known->interned == LF_BROKEN ? LF_MARKER_UNSAMPLED : known->interned;
}

uint32_t lf_reading_stack(lf_reading *self, uint32_t number) {
    if (lf_is_marker_id(number)) {
        return number - LF_MARKER_ID(0);
    }
    if (number >= self->stacks.count) {
        return self->is_out_of_memory ? LF_OVERFLOW : LF_MARKER_UNSAMPLED;
    }
    lf_definition *known = lf_array_at(&self->stacks, number);
    lf_bytes frames = known->content;
    lf_record_frame frame;
    if (frames.size < sizeof frame || frames.size > LF_MAX_DEPTH * sizeof frame) {
        return LF_MARKER_UNSAMPLED;
    }
    bool is_known = known->interned != LF_NONE;
    while (!is_known && lf_take(&frames, &frame, sizeof frame)) {
        uint32_t function = function_of(self, frame.function);
        known->interned =
            function == LF_NONE
                ? LF_NONE
                : lf_stacks_call(&self->operations->stacks, known->interned, function, frame.line);
        if (known->interned == LF_NONE) {
            known->interned = LF_OVERFLOW;
            break;
        }
    }
    return known->interned;
}

lf_labelled_calls lf_reading_calls_of(const lf_reading *self, uint32_t labels) {
    lf_labelled_calls owners = {0};
    lf_record_labels record = {0};
    if (labels && labels <= self->labels.count) {
        owners.text = ((lf_definition *)lf_array_at(&self->labels, labels - 1))->content;
        if (!lf_take(&owners.text, &record, sizeof record)) {
            return (lf_labelled_calls){0};
        }
    }
    for (uint64_t id = record.call; id && owners.count < LF_MAX_NESTING;) {
        uint32_t index = lf_table_find(&self->updates, &id);
        if (index == LF_NO_ROW) {
            break;
        }
        owners.calls[owners.count] = lf_table_at(&self->updates, index);
        id = owners.calls[owners.count++]->parent;
    }
    return owners;
}
