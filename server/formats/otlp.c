/* OpenTelemetry's ExportProfilesServiceRequest, as opentelemetry-proto 1.11 has it. Its messages
 * nest, and each begins with its length, so it is made whole before any of it is sent. */
#include "base/hash.h"
#include "base/sort.h"
#include "base/table.h"
#include "base/utf8.h"
#include "formats/protobuf.h"
#include "formats/sample_types.h"
#include "formats/stages.h"
#include "model/enum_names.h"
#include "model/weights.h"

enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY = 2 };
enum { RESOURCE = 1, SCOPE_PROFILES = 2, RESOURCE_ATTRIBUTE = 1 };
enum { SCOPE = 1, PROFILE = 2, SCOPE_NAME = 1, SCOPE_VERSION = 2 };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_TIME = 3,
    PROFILE_DURATION = 4,
    PROFILE_PERIOD_TYPE = 5,
    PROFILE_PERIOD = 6,
    PROFILE_ATTRIBUTES = 11,
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES = 2, SAMPLE_LINK = 3, SAMPLE_VALUES = 4 };
enum { KEY = 1, VALUE = 2, VALUE_TEXT = 1, VALUE_NUMBER = 3 };
enum { LINK_TRACE = 1, LINK_SPAN = 2, STACK_LOCATIONS = 1 };
enum { LOCATION_LINE = 3, LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_NAME = 1, FUNCTION_FILE = 3, FUNCTION_FIRST_LINE = 4 };

/* The tables of the dictionary, by their field. */
typedef enum {
    MAPPINGS = 1,
    LOCATIONS,
    FUNCTIONS,
    LINKS,
    STRINGS,
    ATTRIBUTES,
    STACKS,
    TABLES
} dictionary_table;

/* The longest entry is a stack. A text is cut to fit. */
enum { ENTRY_SIZE = LF_MAX_DEPTH * 5 + 64, TEXT_SIZE = sizeof(lf_filters_phrase) };

/* A file may have four times as many labels as the store. */
enum { MOST_ATTRIBUTES = 4 * LF_MAX_LABELS + 4 };

typedef struct {
    lf_row row;
    uint64_t hash; /* the key; a collision takes the next free value */
    size_t offset; /* of its content, in the dictionary */
    uint32_t size;
    uint32_t index;
    dictionary_table table;
} entry_row;

typedef struct {
    const lf_profile *profile;
    lf_buffer *request;
    lf_buffer dictionary;
    lf_table entries;
    uint32_t counts[TABLES];
    lf_array locations; /* uint32_t by frame, and `stacks` by stack: the entry, or 0 */
    lf_array stacks;
    lf_array links; /* the profile's, in the order of their samples */
    bool failed;
} otlp_writer;

static lf_bytes between(const char *start, const char *end) {
    return (lf_bytes){start, (size_t)(end - start)};
}

static void append_field(lf_buffer *out, unsigned field, lf_bytes content) {
    char *at = lf_buffer_extend(out, content.size + 2 * (size_t)LF_LONGEST_VARINT);
    if (at) {
        lf_buffer_rewind(out, (size_t)(lf_pb_bytes(at, field, content) - out->data));
    }
}

/* For the messages that are too large to reserve room for. The first returns what the second
 * needs. */
static size_t open_message(lf_buffer *out, unsigned field) {
    char head[LF_LONGEST_VARINT + 1] = "";
    lf_buffer_append(out, head, (size_t)(lf_pb_begin(head, field) - head));
    return out->size;
}

static void close_message(lf_buffer *out, size_t content) {
    char *end = lf_buffer_extend(out, LF_LONGEST_VARINT);
    if (end) {
        lf_buffer_rewind(out, (size_t)(lf_pb_end(out->data + content, end) - out->data));
    }
}

/* The index of that entry in a table of the dictionary. */
static uint32_t intern(otlp_writer *self, dictionary_table of, lf_bytes content) {
    for (uint64_t hash = lf_hash_bytes(of, content.data, content.size); !self->failed; hash++) {
        uint32_t known = self->entries.rows.count;
        uint32_t found = lf_table_intern(&self->entries, &hash);
        if (found == known) {
            append_field(&self->dictionary, of, content);
        }
        if (found == LF_NO_ROW || self->dictionary.failed) {
            break;
        }
        entry_row *row = lf_table_at(&self->entries, found);
        if (found == known) {
            *row = (entry_row){row->row,
                               hash,
                               self->dictionary.size - content.size,
                               (uint32_t)content.size,
                               self->counts[of]++,
                               of};
        }
        if (row->table == of && row->size == content.size &&
            !memcmp(self->dictionary.data + row->offset, content.data, content.size)) {
            return row->index;
        }
    }
    self->failed = true;
    return 0;
}

static uint32_t string_of(otlp_writer *self, const char *text) {
    return intern(self, STRINGS, lf_bytes_of(text));
}

static uint32_t link_of(otlp_writer *self, const lf_trace_context *context) {
    char entry[sizeof *context + 4];
    char *at = lf_pb_bytes(entry, LINK_TRACE,
                           (lf_bytes){(const char *)context->trace_id, sizeof context->trace_id});
    at = lf_pb_bytes(at, LINK_SPAN,
                     (lf_bytes){(const char *)context->span_id, sizeof context->span_id});
    return intern(self, LINKS, between(entry, at));
}

static char *put_text(char *at, unsigned field, const char *text) {
    char clean[TEXT_SIZE];
    size_t size = lf_utf8_clean(clean, sizeof clean, lf_bytes_of(text));
    return lf_pb_bytes(at, field, (lf_bytes){clean, size});
}

/* Its value is `text`, or for NULL `number`. */
static uint32_t attribute_of(otlp_writer *self, const char *key, const char *text, int64_t number) {
    char entry[TEXT_SIZE + 64];
    char *value = lf_pb_begin(lf_pb_number(entry, KEY, string_of(self, key)), VALUE);
    char *at = text ? put_text(value, VALUE_TEXT, text) : lf_pb_number(value, VALUE_NUMBER, number);
    return intern(self, ATTRIBUTES, between(entry, lf_pb_end(value, at)));
}

static uint32_t location_of(otlp_writer *self, uint32_t index) {
    uint32_t *location = lf_array_at(&self->locations, index);
    if (!*location) {
        const lf_frame *frame = &self->profile->tree.frames[index];
        char entry[256];
        char *at = lf_pb_number(entry, FUNCTION_NAME, string_of(self, frame->function));
        at = lf_pb_number(at, FUNCTION_FILE, string_of(self, frame->file));
        at = lf_pb_number(at, FUNCTION_FIRST_LINE, frame->first_line);
        uint32_t function = intern(self, FUNCTIONS, between(entry, at));
        at = lf_pb_pair(entry, LOCATION_LINE, LINE_FUNCTION, function, LINE_NUMBER, frame->line);
        *location = intern(self, LOCATIONS, between(entry, at));
    }
    return *location;
}

static uint32_t stack_of(otlp_writer *self, uint32_t leaf) {
    const lf_profile_stack *stacks = self->profile->tree.stacks;
    uint32_t *known = lf_array_at(&self->stacks, leaf);
    if (!*known) {
        char entry[ENTRY_SIZE];
        char *content = lf_pb_begin(entry, STACK_LOCATIONS);
        char *at = content;
        for (uint32_t stack = leaf; stack != LF_NONE; stack = stacks[stack].parent) {
            at = lf_pb_varint(at, location_of(self, stacks[stack].frame));
        }
        *known = intern(self, STACKS, between(entry, lf_pb_end(content, at)));
    }
    return *known;
}

/* No two attributes may have one key, so a label with a name of ours takes the place of ours. */
static char *put_own_attribute(otlp_writer *self, char *at, lf_label_set set, const char *key,
                               const char *text, int64_t number) {
    bool is_wanted = text ? *text : number > 0;
    for (uint32_t i = set.first; i < set.first + set.count; i++) {
        is_wanted &= strcmp(self->profile->labels[i].key, key) != 0;
    }
    return is_wanted ? lf_pb_varint(at, attribute_of(self, key, text, number)) : at;
}

/* All of a sample but its link and value. */
static char *put_identity(otlp_writer *self, char *at, const lf_sample *sample, lf_mode mode) {
    const lf_profile *profile = self->profile;
    const lf_thread_row *thread = &profile->threads[sample->thread];
    lf_label_set set =
        sample->labels == LF_NONE ? (lf_label_set){0} : profile->label_sets[sample->labels];
    bool has_state = lf_mode_table[mode].has_waits && sample->state < LF_STATE_COUNT;
    char *content = lf_pb_begin(lf_pb_number(at, SAMPLE_STACK, stack_of(self, sample->stack)),
                                SAMPLE_ATTRIBUTES);
    at = content;
    for (uint32_t i = set.first; i < set.first + set.count; i++) {
        at = lf_pb_varint(at,
                          attribute_of(self, profile->labels[i].key, profile->labels[i].value, 0));
    }
    at = put_own_attribute(self, at, set, "thread.name", thread->name, 0);
    at = put_own_attribute(self, at, set, "thread.id", NULL, thread->id);
    at = put_own_attribute(self, at, set, "process.pid", NULL, thread->pid);
    at = put_own_attribute(self, at, set, "state", has_state ? lf_state_names[sample->state] : "",
                           0);
    return lf_pb_end(content, at);
}

/* `entry` holds its identity, up to `at`. */
static void write_sample(otlp_writer *self, char *entry, char *at, uint32_t link, int64_t value) {
    char *values = lf_pb_begin(lf_pb_number(at, SAMPLE_LINK, link), SAMPLE_VALUES);
    at = lf_pb_end(values, lf_pb_varint(values, (uint64_t)value));
    append_field(self->request, PROFILE_SAMPLE, between(entry, at));
}

/* Each sample becomes one for each span that it has a part of, and one for the rest. */
static void write_samples(otlp_writer *self, const lf_sample_type *type) {
    uint32_t next = 0;
    for (uint32_t i = 0; i < self->profile->sample_count && !self->failed; i++) {
        lf_sample sample = lf_profile_sample(self->profile, i);
        lf_weight rest = sample.weights.of[type->mode];
        char entry[MOST_ATTRIBUTES * 5 + 64];
        char *at = rest > 0 ? put_identity(self, entry, &sample, type->mode) : entry;
        for (const lf_span_link *link;
             next < self->links.count && (link = lf_array_at(&self->links, next))->sample == i;
             next++) {
            lf_weight part = link->mode == type->mode ? lf_time_min(link->weight, rest) : 0;
            if (part > 0) {
                write_sample(self, entry, at, link_of(self, &link->context),
                             lf_sample_value(type, part));
                rest -= part;
            }
        }
        if (rest > 0) {
            write_sample(self, entry, at, 0, lf_sample_value(type, rest));
        }
    }
}

static char *put_type(otlp_writer *self, char *at, unsigned field, const lf_sample_type *type) {
    uint32_t name = string_of(self, type->name);
    return lf_pb_pair(at, field, TYPE_NAME, name, TYPE_UNIT, string_of(self, type->unit));
}

static void write_profile(otlp_writer *self, const lf_server_status *status, lf_mode mode) {
    const lf_profile *profile = self->profile;
    lf_sample_types types = lf_sample_types_of(LF_NOT_GO, mode, status);
    lf_filters_phrase filters = lf_filters_text(&profile->filters);
    char head[512];
    char *at = put_type(self, head, PROFILE_SAMPLE_TYPE, &types.of[types.main]);
    at = put_type(self, at, PROFILE_PERIOD_TYPE, &types.period_type);
    at = lf_pb_number(at, PROFILE_PERIOD, types.period);
    at = lf_pb_fixed64(at, PROFILE_TIME, (uint64_t)lf_nanoseconds(profile->from));
    at = lf_pb_number(at, PROFILE_DURATION,
                      lf_nanoseconds(profile->to) - lf_nanoseconds(profile->from));
    if (*filters.text) {
        char *content = lf_pb_begin(at, PROFILE_ATTRIBUTES);
        uint32_t attribute = attribute_of(self, "liveflame.filters", filters.text, 0);
        at = lf_pb_end(content, lf_pb_varint(content, attribute));
    }
    size_t content = open_message(self->request, PROFILE);
    lf_buffer_append(self->request, head, (size_t)(at - head));
    write_samples(self, &types.of[types.main]);
    close_message(self->request, content);
}

static void write_resource_attribute(lf_buffer *out, const char *key, const char *text) {
    if (text) {
        char entry[2 * TEXT_SIZE + 64];
        char *value = lf_pb_begin(put_text(entry, KEY, key), VALUE);
        char *at = lf_pb_end(value, put_text(value, VALUE_TEXT, text));
        append_field(out, RESOURCE_ATTRIBUTE, between(entry, at));
    }
}

static void write_resource(lf_buffer *out, const lf_server_status *status) {
    const lf_identity *identity = &status->identity;
    const char *host = identity->host;
    size_t content = open_message(out, RESOURCE);
    write_resource_attribute(out, "service.name",
                             identity->service ? identity->service : status->command);
    for (const lf_label *tag = identity->tags; tag && tag < identity->tags + identity->tag_count;
         tag++) {
        host = strcmp(tag->key, "host.name") ? host : NULL;
        if (strcmp(tag->key, "service.name") != 0) {
            write_resource_attribute(out, tag->key, tag->value);
        }
    }
    write_resource_attribute(out, "host.name", host);
    close_message(out, content);
}

static void write_scope(lf_buffer *out, const char *version) {
    char entry[TEXT_SIZE + 64];
    char *at = put_text(entry, SCOPE_NAME, "liveflame");
    append_field(out, SCOPE, between(entry, version ? put_text(at, SCOPE_VERSION, version) : at));
}

static int by_sample_and_span(const void *left, const void *right) {
    const lf_span_link *a = left;
    const lf_span_link *b = right;
    return a->sample != b->sample ? (a->sample > b->sample ? 1 : -1)
           : a->mode != b->mode   ? (a->mode > b->mode ? 1 : -1)
                                  : memcmp(&a->context, &b->context, sizeof a->context);
}

/* The store has a link for each second. */
static void sum_links(lf_array *links) {
    lf_span_link *rows = links->items;
    uint32_t kept = 0;
    lf_sort(rows, links->count, sizeof *rows, by_sample_and_span);
    for (uint32_t i = 0; i < links->count; i++) {
        if (kept && !by_sample_and_span(&rows[kept - 1], &rows[i])) {
            lf_add_saturating(&rows[kept - 1].weight, rows[i].weight);
        } else {
            rows[kept++] = rows[i];
        }
    }
    links->count = kept;
}

static void write_request(otlp_writer *self, const lf_server_status *status) {
    static const lf_mode of_all[] = {LF_MODE_CPU, LF_MODE_WALL, LF_MODE_ALLOC, LF_MODE_HEAP};
    const lf_profile *profile = self->profile;
    lf_buffer *out = self->request;
    link_of(self, &(lf_trace_context){0});
    for (dictionary_table of = MAPPINGS; of < TABLES; of++) {
        if (of != LINKS) {
            intern(self, of, lf_bytes_of(""));
        }
    }
    size_t resource_profiles = open_message(out, REQUEST_RESOURCE_PROFILES);
    write_resource(out, status);
    size_t scope_profiles = open_message(out, SCOPE_PROFILES);
    write_scope(out, status->identity.version);
    if (profile->mode != LF_MODE_ALL) {
        write_profile(self, status, profile->mode);
    }
    for (size_t i = 0; profile->mode == LF_MODE_ALL && i < sizeof of_all / sizeof *of_all; i++) {
        if (profile->modes & lf_mode_bits(of_all[i])) {
            write_profile(self, status, of_all[i]);
        }
    }
    close_message(out, scope_profiles);
    close_message(out, resource_profiles);
    append_field(out, REQUEST_DICTIONARY, (lf_bytes){self->dictionary.data, self->dictionary.size});
}

void lf_stages_for_otlp(lf_stages *stages) {
    const lf_profile *profile = stages->saved->profile;
    lf_budget *budget = stages->budget;
    otlp_writer self = {
        .profile = profile,
        .request = &stages->whole,
        .dictionary = {.budget = budget},
        .entries = lf_table_of(budget, sizeof(entry_row), sizeof(uint64_t)),
        .locations = lf_array_of(budget, sizeof(uint32_t)),
        .stacks = lf_array_of(budget, sizeof(uint32_t)),
        .links = lf_array_of(budget, sizeof(lf_span_link)),
    };
    self.failed = !lf_array_append(&self.locations, NULL, profile->tree.frame_count) ||
                  !lf_array_append(&self.stacks, NULL, profile->tree.stack_count) ||
                  !lf_array_append(&self.links, profile->links, profile->link_count);
    if (!self.failed) {
        sum_links(&self.links);
        write_request(&self, &stages->saved->status);
    }
    lf_buffer_release(&self.dictionary);
    lf_table_release(&self.entries);
    lf_array_release(&self.locations);
    lf_array_release(&self.stacks);
    lf_array_release(&self.links);
    stages->failed = self.failed;
}
