/* The pprof format: the message Profile of profile.proto, gzipped. It needs only varints and
 * lengths, and a message's fields may come in any order, so it is written as it is pulled. */
#include "formats/pprof.h"

#include "formats/plan.h"
#include "model/weights.h"

enum { WIRE_VARINT = 0, WIRE_LENGTH = 2, LONGEST_VARINT = 10 };

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2, LABEL_NUMBER = 3 };
enum { ID = 1, MAPPING_FILE = 5, HAS_FUNCTIONS = 7, HAS_FILES = 8, HAS_LINES = 9 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE = 5 };

typedef struct {
    lf_pprof tables;
    lf_weight period;
    lf_weight written; /* the weight of the samples so far */
} pprof_writer;

static size_t print_varint(unsigned char out[LONGEST_VARINT], uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) {
        out[size++] = (unsigned char)(value | 0x80);
    }
    out[size++] = (unsigned char)value;
    return size;
}

static void put_varint(lf_buffer *out, uint64_t value) {
    unsigned char bytes[LONGEST_VARINT];
    lf_buffer_append(out, bytes, print_varint(bytes, value));
}

static void put_number(lf_buffer *out, unsigned field, int64_t value) {
    if (value > 0) {
        put_varint(out, field << 3 | WIRE_VARINT);
        put_varint(out, (uint64_t)value);
    }
}

/* Returns where its content starts, for `end`. */
static size_t begin(lf_buffer *out, unsigned field) {
    put_varint(out, field << 3 | WIRE_LENGTH);
    return out->size;
}

/* Puts the length before the content. */
static void end(lf_buffer *out, size_t start) {
    unsigned char length[LONGEST_VARINT];
    size_t content = out->size - start;
    size_t size = print_varint(length, content);
    if (lf_buffer_extend(out, size)) {
        memmove(out->data + start + size, out->data + start, content);
        memcpy(out->data + start, length, size);
    }
}

static void put_pair(lf_buffer *out, unsigned field, unsigned first_field, int64_t first,
                     unsigned second_field, int64_t second) {
    size_t start = begin(out, field);
    put_number(out, first_field, first);
    put_number(out, second_field, second);
    end(out, start);
}

static int64_t nanoseconds(lf_time time) {
    return lf_time_clamp(time, 0, INT64_MAX / 1000) * 1000;
}

static int64_t value_of(const lf_profile *profile, lf_weight weight) {
    return lf_mode_table[profile->mode].unit == LF_UNIT_BYTES ? weight : nanoseconds(weight);
}

static bool write_head(lf_cursor *cursor, lf_buffer *out) {
    const pprof_writer *self = cursor->work;
    const lf_profile *profile = cursor->saved->profile;
    if (cursor->item++) {
        return false;
    }
    put_pair(out, PROFILE_SAMPLE_TYPE, TYPE_NAME, LF_WORD_SAMPLES, TYPE_UNIT, LF_WORD_COUNT);
    put_pair(out, PROFILE_SAMPLE_TYPE, TYPE_NAME, LF_WORD_MODE, TYPE_UNIT, LF_WORD_UNIT);
    put_pair(out, PROFILE_PERIOD_TYPE, TYPE_NAME, LF_WORD_MODE, TYPE_UNIT, LF_WORD_UNIT);
    put_number(out, PROFILE_PERIOD, value_of(profile, self->period));
    put_number(out, PROFILE_TIME, nanoseconds(profile->from));
    put_number(out, PROFILE_DURATION, nanoseconds(profile->to) - nanoseconds(profile->from));

    /* It says that all is named already, or readers would look for a binary with symbols. */
    size_t mapping = begin(out, PROFILE_MAPPING);
    put_number(out, ID, 1);
    put_number(out, MAPPING_FILE, LF_WORD_COMMAND);
    put_number(out, HAS_FUNCTIONS, true);
    put_number(out, HAS_FILES, true);
    put_number(out, HAS_LINES, true);
    end(out, mapping);
    return true;
}

static void put_label(lf_buffer *out, uint32_t key, unsigned kind, uint32_t value) {
    if (key && value) {
        put_pair(out, SAMPLE_LABEL, LABEL_KEY, key, kind, value);
    }
}

static void put_labels(lf_buffer *out, const lf_pprof *tables, const lf_pprof_key *key) {
    /* The user's are first: of two with one key, Pyroscope and Parca keep the first. */
    if (key->labels) {
        const lf_label_set *set = &tables->profile->label_sets[key->labels - 1];
        for (uint32_t i = 0; i < set->count; i++) {
            const uint32_t *strings = lf_array_at(&tables->label_strings, set->first + i);
            put_label(out, strings[0], LABEL_TEXT, strings[1]);
        }
    }
    put_label(out, LF_WORD_THREAD, LABEL_TEXT, key->thread);
    put_label(out, LF_WORD_STATE, LABEL_TEXT, key->state);
    put_label(out, LF_WORD_THREAD_ID, LABEL_NUMBER, key->thread_id);
    put_label(out, LF_WORD_PID, tables->is_scraped ? LABEL_TEXT : LABEL_NUMBER, key->pid);
}

static void put_locations(lf_buffer *out, const lf_pprof *tables, uint32_t stack) {
    const lf_profile *profile = tables->profile;
    const uint32_t *ids = tables->location_ids.items;
    unsigned char bytes[LF_MAX_DEPTH * 5 + LONGEST_VARINT];
    size_t size = stack == LF_NONE ? print_varint(bytes, ids[profile->tree.frame_count]) : 0;
    for (int depth = 0; stack != LF_NONE && depth < LF_MAX_DEPTH; depth++) {
        size += print_varint(bytes + size, ids[profile->tree.stacks[stack].frame]);
        stack = profile->tree.stacks[stack].parent;
    }
    put_varint(out, SAMPLE_LOCATIONS << 3 | WIRE_LENGTH);
    put_varint(out, size);
    lf_buffer_append(out, bytes, size);
}

static bool write_sample(lf_cursor *cursor, lf_buffer *out) {
    pprof_writer *self = cursor->work;
    if (cursor->item == self->tables.samples.rows.count) {
        return false;
    }
    const lf_pprof_sample *sample = lf_table_at(&self->tables.samples, cursor->item++);
    size_t start = begin(out, PROFILE_SAMPLE);
    put_locations(out, &self->tables, sample->key.stack);

    /* Weights come from clocks, so a count is in periods; it is rounded so that the sum is right.
     */
    lf_weight counted = self->written / self->period;
    lf_add_saturating(&self->written, sample->weight);
    size_t values = begin(out, SAMPLE_VALUES);
    put_varint(out, (uint64_t)(self->written / self->period - counted));
    put_varint(out, (uint64_t)value_of(self->tables.profile, sample->weight));
    end(out, values);

    put_labels(out, &self->tables, &sample->key);
    end(out, start);
    return true;
}

static bool write_location(lf_cursor *cursor, lf_buffer *out) {
    const lf_array *locations = &((const pprof_writer *)cursor->work)->tables.locations;
    if (cursor->item == locations->count) {
        return false;
    }
    const lf_pprof_location *location = lf_array_at(locations, cursor->item++);
    size_t start = begin(out, PROFILE_LOCATION);
    put_number(out, ID, cursor->item);
    put_number(out, LOCATION_MAPPING, 1);
    put_pair(out, LOCATION_LINE, LINE_FUNCTION, location->function + 1, LINE_NUMBER,
             location->line);
    end(out, start);
    return true;
}

/* It has no system name. With one, pprof would take `<module>` for C++, and strip the brackets with
 * all that is between them. */
static bool write_function(lf_cursor *cursor, lf_buffer *out) {
    const lf_table *functions = &((const pprof_writer *)cursor->work)->tables.functions;
    if (cursor->item == functions->rows.count) {
        return false;
    }
    const lf_row *row = lf_table_at(functions, cursor->item++);
    const lf_pprof_function *function = (const void *)(row + 1);
    size_t start = begin(out, PROFILE_FUNCTION);
    put_number(out, ID, cursor->item);
    put_number(out, FUNCTION_NAME, function->name);
    put_number(out, FUNCTION_FILE, function->file);
    put_number(out, FUNCTION_FIRST_LINE, function->first_line);
    end(out, start);
    return true;
}

static bool write_string(lf_cursor *cursor, lf_buffer *out) {
    const lf_table *strings = &((const pprof_writer *)cursor->work)->tables.strings;
    if (cursor->item == strings->rows.count) {
        return false;
    }
    size_t start = begin(out, PROFILE_STRING);
    lf_buffer_text(out, ((const lf_pprof_string *)lf_table_at(strings, cursor->item++))->text);
    end(out, start);
    return true;
}

static void release(void *work) {
    lf_pprof_release(&((pprof_writer *)work)->tables);
}

void lf_plan_pprof(lf_plan *plan) {
    const lf_saved *saved = plan->saved;
    pprof_writer *self = lf_plan_work(plan, sizeof *self, release);
    if (!self) {
        return;
    }
    self->period = lf_time_max(1, LF_SECOND / (saved->status.hz ? saved->status.hz : 100));
    self->written = self->period / 2;
    plan->failed = !lf_pprof_arrange(&self->tables, plan->budget, saved, plan->encoding.scraped);
    plan->is_gzipped = true;
    lf_piece_writer *const steps[] = {write_head, write_sample, write_location, write_function,
                                      write_string};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        lf_plan_add(plan, "", steps[i]);
    }
}
