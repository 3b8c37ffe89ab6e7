/* The pprof format: the message Profile of profile.proto, gzipped. It needs only varints and
 * lengths, and a message's fields may come in any order, so it is written as it is pulled. */
#include "formats/pprof.h"

#include "formats/protobuf.h"
#include "formats/stages.h"
#include "model/weights.h"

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
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2, LABEL_NUMBER = 3 };
enum { ID = 1, MAPPING_FILE = 5, HAS_FUNCTIONS = 7, HAS_FILES = 8, HAS_LINES = 9 };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE = 5 };

typedef struct {
    lf_pprof tables;
    lf_weight written; /* the weight of the samples so far */

    /* The last sample's stack, and its field of locations. */
    uint32_t stack;
    size_t locations_size;
    char locations[LF_MAX_DEPTH * 5 + LF_LONGEST_VARINT];
} pprof_writer;

/* The encoder has that much room already, so this cannot fail. */
static char *begin_piece(lf_buffer *out) {
    return lf_buffer_extend(out, LF_LARGEST_PIECE);
}

static void end_piece(lf_buffer *out, const char *at) {
    lf_buffer_rewind(out, (size_t)(at - out->data));
}

static void write_head(lf_cursor *cursor, lf_buffer *out) {
    const pprof_writer *self = cursor->state;
    const lf_profile *profile = cursor->saved->profile;
    char *at = begin_piece(out);
    const lf_pprof *tables = &self->tables;
    for (unsigned i = 0; i <= tables->types.count; i++) {
        at = lf_pb_pair(at, i < tables->types.count ? PROFILE_SAMPLE_TYPE : PROFILE_PERIOD_TYPE,
                        TYPE_NAME, tables->type_names[i], TYPE_UNIT, tables->type_units[i]);
    }
    at = lf_pb_number(at, PROFILE_DEFAULT_TYPE, tables->type_names[tables->types.main]);
    at = lf_pb_number(at, PROFILE_PERIOD, tables->types.period);
    for (uint32_t i = 0; i < tables->comment_count; i++) {
        at = lf_pb_number(at, PROFILE_COMMENT, tables->comments[i]);
    }
    at = lf_pb_number(at, PROFILE_TIME, lf_nanoseconds(profile->from));
    at = lf_pb_number(at, PROFILE_DURATION,
                      lf_nanoseconds(profile->to) - lf_nanoseconds(profile->from));

    /* It says that all is named already, or readers would search for a binary with symbols. */
    char *mapping = at = lf_pb_begin(at, PROFILE_MAPPING);
    at = lf_pb_number(at, ID, 1);
    at = lf_pb_number(at, MAPPING_FILE, LF_WORD_COMMAND);
    at = lf_pb_number(at, HAS_FUNCTIONS, true);
    at = lf_pb_number(at, HAS_FILES, true);
    at = lf_pb_number(at, HAS_LINES, true);
    end_piece(out, lf_pb_end(mapping, at));
}

static char *put_label(char *at, uint32_t key, unsigned kind, uint32_t value) {
    return key && value ? lf_pb_pair(at, SAMPLE_LABEL, LABEL_KEY, key, kind, value) : at;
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
        char *content = lf_pb_begin(self->locations, SAMPLE_LOCATIONS);
        char *next = stack == LF_NONE ? lf_pb_varint(content, ids[tree->frame_count]) : content;
        self->stack = stack;
        for (int depth = 0; stack != LF_NONE && depth < LF_MAX_DEPTH; depth++) {
            next = lf_pb_varint(next, ids[tree->stacks[stack].frame]);
            stack = tree->stacks[stack].parent;
        }
        self->locations_size = (size_t)(lf_pb_end(content, next) - self->locations);
    }
    return mempcpy(at, self->locations, self->locations_size);
}

/* Weights come from clocks, so a count is in periods. It is rounded so that the sum is right; but
 * in a profile of Go's so that it never falls from one scrape to the next. */
static int64_t count_periods(pprof_writer *self, lf_weight weight) {
    lf_time interval = self->tables.types.interval;
    if (self->tables.go != LF_NOT_GO) {
        return (weight - 1) / interval + 1;
    }
    lf_weight counted = self->written / interval;
    lf_add_saturating(&self->written, weight);
    return self->written / interval - counted;
}

static void write_sample(lf_cursor *cursor, lf_buffer *out) {
    pprof_writer *self = cursor->state;
    const lf_pprof_sample *sample = lf_table_at(&self->tables.samples, cursor->item);
    char *content = lf_pb_begin(begin_piece(out), PROFILE_SAMPLE);
    char *values = lf_pb_begin(put_locations(content, self, sample->key.stack), SAMPLE_VALUES);
    char *at = values;
    for (unsigned i = 0; i < self->tables.types.count; i++) {
        const lf_sample_type *type = &self->tables.types.of[i];
        lf_weight weight = sample->weights[type->mode - self->tables.modes.first];
        at = lf_pb_varint(at, (uint64_t)(type->is_in_periods ? count_periods(self, weight)
                                                             : lf_sample_value(type, weight)));
    }
    at = lf_pb_end(values, at);
    end_piece(out, lf_pb_end(content, put_labels(at, &self->tables, &sample->key)));
}

static void write_location(lf_cursor *cursor, lf_buffer *out) {
    const lf_array *locations = &((const pprof_writer *)cursor->state)->tables.locations;
    const lf_pprof_location *location = lf_array_at(locations, cursor->item);
    char *content = lf_pb_begin(begin_piece(out), PROFILE_LOCATION);
    char *at = lf_pb_number(content, ID, cursor->item + 1);
    at = lf_pb_number(at, LOCATION_MAPPING, 1);
    at = lf_pb_number(at, LOCATION_ADDRESS, (int64_t)location->address);
    at = lf_pb_pair(at, LOCATION_LINE, LINE_FUNCTION, location->function + 1, LINE_NUMBER,
                    location->line);
    end_piece(out, lf_pb_end(content, at));
}

/* It has no system name. With one, pprof would take `<module>` for C++, and strip the brackets with
 * all that is between them. */
static void write_function(lf_cursor *cursor, lf_buffer *out) {
    const lf_table *functions = &((const pprof_writer *)cursor->state)->tables.functions;
    const lf_row *row = lf_table_at(functions, cursor->item);
    const lf_pprof_function *function = (const void *)(row + 1);
    char *content = lf_pb_begin(begin_piece(out), PROFILE_FUNCTION);
    char *at = lf_pb_number(content, ID, cursor->item + 1);
    at = lf_pb_number(at, FUNCTION_NAME, function->name);
    at = lf_pb_number(at, FUNCTION_FILE, function->file);
    at = lf_pb_number(at, FUNCTION_FIRST_LINE, function->first_line);
    end_piece(out, lf_pb_end(content, at));
}

static void write_string(lf_cursor *cursor, lf_buffer *out) {
    const lf_table *strings = &((const pprof_writer *)cursor->state)->tables.strings;
    const lf_pprof_string *string = lf_table_at(strings, cursor->item);
    char *content = lf_pb_begin(begin_piece(out), PROFILE_STRING);
    end_piece(out, lf_pb_end(content, stpcpy(content, string->text)));
}

static void release(void *state) {
    lf_pprof_release(&((pprof_writer *)state)->tables);
}

void lf_stages_for_pprof(lf_stages *stages) {
    pprof_writer *self = lf_stages_state(stages, sizeof *self, release);
    if (!self) {
        return;
    }
    stages->failed =
        !lf_pprof_arrange(&self->tables, stages->budget, stages->saved, &stages->encoding);
    self->written = self->tables.types.interval / 2;
    stages->is_gzipped = true;
    lf_stages_items(stages, "", 1, write_head);
    lf_stages_items(stages, "", self->tables.samples.rows.count, write_sample);
    lf_stages_items(stages, "", self->tables.locations.count, write_location);
    lf_stages_items(stages, "", self->tables.functions.rows.count, write_function);
    lf_stages_items(stages, "", self->tables.strings.rows.count, write_string);
}
