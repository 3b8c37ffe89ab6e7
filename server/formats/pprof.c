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

    /* The last sample's stack, and its field of locations. */
    uint32_t stack;
    size_t locations_size;
    char locations[LF_MAX_DEPTH * 5 + LONGEST_VARINT];
} pprof_writer;

/* A message is written at a pointer, into room that its piece has reserved. Each of these returns
 * the end of what it wrote. */
static char *put_varint(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        *at++ = (char)(value | 0x80);
    }
    *at++ = (char)value;
    return at;
}

static char *put_number(char *at, unsigned field, int64_t value) {
    return value > 0 ? put_varint(put_varint(at, field << 3 | WIRE_VARINT), (uint64_t)value) : at;
}

/* Leaves one byte for the length, which `end` fills in. */
static char *begin(char *at, unsigned field) {
    return put_varint(at, field << 3 | WIRE_LENGTH) + 1;
}

static char *end(char *content, char *at) {
    size_t size = (size_t)(at - content);
    size_t more = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7) {
        more++;
    }
    if (more) {
        memmove(content + more, content, size);
    }
    put_varint(content - 1, size);
    return at + more;
}

static char *put_pair(char *at, unsigned field, unsigned first_field, int64_t first,
                      unsigned second_field, int64_t second) {
    char *content = begin(at, field);
    return end(content, put_number(put_number(content, first_field, first), second_field, second));
}

/* The encoder has that much room already, so this cannot fail. */
static char *begin_piece(lf_buffer *out) {
    return lf_buffer_extend(out, LF_LARGEST_PIECE);
}

static bool end_piece(lf_buffer *out, const char *at) {
    lf_buffer_rewind(out, (size_t)(at - out->data));
    return true;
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
    char *at = begin_piece(out);
    at = put_pair(at, PROFILE_SAMPLE_TYPE, TYPE_NAME, LF_WORD_SAMPLES, TYPE_UNIT, LF_WORD_COUNT);
    at = put_pair(at, PROFILE_SAMPLE_TYPE, TYPE_NAME, LF_WORD_MODE, TYPE_UNIT, LF_WORD_UNIT);
    at = put_pair(at, PROFILE_PERIOD_TYPE, TYPE_NAME, LF_WORD_MODE, TYPE_UNIT, LF_WORD_UNIT);
    at = put_number(at, PROFILE_PERIOD, value_of(profile, self->period));
    at = put_number(at, PROFILE_TIME, nanoseconds(profile->from));
    at = put_number(at, PROFILE_DURATION, nanoseconds(profile->to) - nanoseconds(profile->from));

    /* It says that all is named already, or readers would search for a binary with symbols. */
    char *mapping = at = begin(at, PROFILE_MAPPING);
    at = put_number(at, ID, 1);
    at = put_number(at, MAPPING_FILE, LF_WORD_COMMAND);
    at = put_number(at, HAS_FUNCTIONS, true);
    at = put_number(at, HAS_FILES, true);
    at = put_number(at, HAS_LINES, true);
    return end_piece(out, end(mapping, at));
}

static char *put_label(char *at, uint32_t key, unsigned kind, uint32_t value) {
    return key && value ? put_pair(at, SAMPLE_LABEL, LABEL_KEY, key, kind, value) : at;
}

static char *put_labels(char *at, const lf_pprof *tables, const lf_pprof_key *key) {
    /* The user's are first: of two with one key, Pyroscope and Parca keep the first. */
    if (key->labels) {
        const lf_label_set *set = &tables->profile->label_sets[key->labels - 1];
        for (uint32_t i = 0; i < set->count; i++) {
            const uint32_t *strings = lf_array_at(&tables->label_strings, set->first + i);
            at = put_label(at, strings[0], LABEL_TEXT, strings[1]);
        }
    }
    at = put_label(at, LF_WORD_THREAD, LABEL_TEXT, key->thread);
    at = put_label(at, LF_WORD_STATE, LABEL_TEXT, key->state);
    at = put_label(at, LF_WORD_THREAD_ID, LABEL_NUMBER, key->thread_id);
    return put_label(at, LF_WORD_PID, tables->is_scraped ? LABEL_TEXT : LABEL_NUMBER, key->pid);
}

static char *put_locations(char *at, pprof_writer *self, uint32_t stack) {
    const lf_stack_tree *tree = &self->tables.profile->tree;
    const uint32_t *ids = self->tables.location_ids.items;
    if (!self->locations_size || stack != self->stack) {
        char *content = begin(self->locations, SAMPLE_LOCATIONS);
        char *next = stack == LF_NONE ? put_varint(content, ids[tree->frame_count]) : content;
        self->stack = stack;
        for (int depth = 0; stack != LF_NONE && depth < LF_MAX_DEPTH; depth++) {
            next = put_varint(next, ids[tree->stacks[stack].frame]);
            stack = tree->stacks[stack].parent;
        }
        self->locations_size = (size_t)(end(content, next) - self->locations);
    }
    return mempcpy(at, self->locations, self->locations_size);
}

static bool write_sample(lf_cursor *cursor, lf_buffer *out) {
    pprof_writer *self = cursor->work;
    if (cursor->item == self->tables.samples.rows.count) {
        return false;
    }
    const lf_pprof_sample *sample = lf_table_at(&self->tables.samples, cursor->item++);
    char *content = begin(begin_piece(out), PROFILE_SAMPLE);
    char *values = begin(put_locations(content, self, sample->key.stack), SAMPLE_VALUES);

    /* Weights come from clocks, so a count is in periods, rounded so that the sum is right. */
    lf_weight counted = self->written / self->period;
    lf_add_saturating(&self->written, sample->weight);
    char *at = put_varint(values, (uint64_t)(self->written / self->period - counted));
    at = end(values, put_varint(at, (uint64_t)value_of(self->tables.profile, sample->weight)));
    return end_piece(out, end(content, put_labels(at, &self->tables, &sample->key)));
}

static bool write_location(lf_cursor *cursor, lf_buffer *out) {
    const lf_array *locations = &((const pprof_writer *)cursor->work)->tables.locations;
    if (cursor->item == locations->count) {
        return false;
    }
    const lf_pprof_location *location = lf_array_at(locations, cursor->item++);
    char *content = begin(begin_piece(out), PROFILE_LOCATION);
    char *at = put_number(content, ID, cursor->item);
    at = put_number(at, LOCATION_MAPPING, 1);
    at = put_pair(at, LOCATION_LINE, LINE_FUNCTION, location->function + 1, LINE_NUMBER,
                  location->line);
    return end_piece(out, end(content, at));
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
    char *content = begin(begin_piece(out), PROFILE_FUNCTION);
    char *at = put_number(content, ID, cursor->item);
    at = put_number(at, FUNCTION_NAME, function->name);
    at = put_number(at, FUNCTION_FILE, function->file);
    at = put_number(at, FUNCTION_FIRST_LINE, function->first_line);
    return end_piece(out, end(content, at));
}

static bool write_string(lf_cursor *cursor, lf_buffer *out) {
    const lf_table *strings = &((const pprof_writer *)cursor->work)->tables.strings;
    if (cursor->item == strings->rows.count) {
        return false;
    }
    const lf_pprof_string *string = lf_table_at(strings, cursor->item++);
    char *content = begin(begin_piece(out), PROFILE_STRING);
    return end_piece(out, end(content, stpcpy(content, string->text)));
}

static void release(void *work) {
    lf_pprof_release(&((pprof_writer *)work)->tables);
}

void lf_plan_pprof(lf_plan *plan) {
    const lf_whole_profile *saved = plan->saved;
    pprof_writer *self = lf_plan_work(plan, sizeof *self, release);
    if (!self) {
        return;
    }
    self->period = lf_time_max(1, LF_SECOND / (saved->status.hz ? saved->status.hz : 100));
    self->written = self->period / 2;
    plan->failed = !lf_pprof_arrange(&self->tables, plan->budget, saved, plan->encoding.scraped);
    plan->is_gzipped = true;
    lf_piece_writer *const writers[] = {write_head, write_sample, write_location, write_function,
                                        write_string};
    for (size_t i = 0; i < sizeof writers / sizeof *writers; i++) {
        lf_plan_add(plan, "", writers[i]);
    }
}
