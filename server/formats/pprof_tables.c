#include "base/hash.h"
#include "base/sort.h"
#include "base/utf8.h"
#include "formats/pprof.h"
#include "model/enum_names.h"
#include "model/weights.h"

#include <stdio.h>

/* Bounds on what a message takes beside its strings and locations. */
enum {
    STRING_SIZE = 4,
    FUNCTION_SIZE = 24,
    LOCATION_SIZE = 24,
    SAMPLE_SIZE = 24,
    VALUE_SIZE = 9,
    LABEL_SIZE = 10
};
enum { OWN_LABELS = 4, HEAD_SIZE = 512, PID_SIZE = 11 };

typedef enum { EVERY_THREAD, KINDS_OF_THREAD, NO_THREADS, NO_LABELS } detail;

static uint32_t add_string(lf_pprof *self, const char *text, uint64_t hash) {
    uint32_t index = lf_table_add(&self->strings, &hash);
    if (index == LF_NO_ROW) {
        self->failed = true;
        return 0;
    }
    ((lf_pprof_string *)lf_table_at(&self->strings, index))->text = text;
    self->size += strlen(text) + STRING_SIZE;
    return index;
}

/* A `fresh` one gets the next index, even if the text has one already. */
static uint32_t place_string(lf_pprof *self, const char *text, bool fresh) {
    for (uint64_t hash = lf_hash_text(0, text);; hash++) {
        uint32_t index = lf_table_find(&self->strings, &hash);
        if (index == LF_NO_ROW) {
            return add_string(self, text, hash);
        }
        if (!fresh &&
            !strcmp(((lf_pprof_string *)lf_table_at(&self->strings, index))->text, text)) {
            return index;
        }
    }
}

static uint32_t intern(lf_pprof *self, const char *text) {
    return place_string(self, text, false);
}

static void add_words(lf_pprof *self, const char *command) {
    lf_utf8_clean(self->command, sizeof self->command, lf_bytes_of(command ? command : ""));
    const char *const words[LF_WORDS] = {
        "", "thread", "thread_id", "pid", "state", self->command,
    };
    for (size_t i = 0; i < LF_WORDS; i++) {
        place_string(self, words[i], true);
    }
}

static void add_types(lf_pprof *self) {
    const lf_sample_types *types = &self->types;
    lf_mode first = LF_MODE_ALL;
    lf_mode last = 0;
    for (unsigned i = 0; i <= types->count; i++) {
        const lf_sample_type *type = i < types->count ? &types->of[i] : &types->period_type;
        self->type_names[i] = intern(self, type->name);
        self->type_units[i] = intern(self, type->unit);
        first = type->mode < first ? type->mode : first;
        last = type->mode > last ? type->mode : last;
    }
    self->modes = (lf_modes){(uint8_t)first, (uint8_t)(last - first + 1)};
}

/* Room for these texts has been reserved, so the text stays put. */
static char *next_text(const lf_pprof *self) {
    return lf_array_at(&self->made_texts, self->made_texts.count);
}

static const char *end_text(lf_pprof *self, char *end) {
    const char *text = next_text(self);
    *end++ = '\0';
    self->made_texts.count += (uint32_t)(end - text);
    return text;
}

enum { COMMENT_SIZE = 2 * LF_FILTER_SIZE };

static void add_comment(lf_pprof *self, const char *kind, const char *key, const char *value) {
    if (value && *value && !self->failed) {
        char raw[COMMENT_SIZE];
        snprintf(raw, sizeof raw, "%s: %s%s%s", kind, key, *key ? "=" : "", value);
        char *text = next_text(self);
        text += lf_utf8_clean(text, COMMENT_SIZE, lf_bytes_of(raw));
        self->comments[self->comment_count++] = intern(self, end_text(self, text));
    }
}

static void add_comments(lf_pprof *self, const lf_identity *identity) {
    add_comment(self, "service", "", identity->service);
    add_comment(self, "host", "", identity->host);
    add_comment(self, "liveflame", "", identity->version);
    for (uint32_t i = 0; i < identity->tag_count && i < LF_MAX_TAGS; i++) {
        add_comment(self, "tag", identity->tags[i].key, identity->tags[i].value);
    }
    add_comment(self, "filters", "", lf_filters_text(&self->profile->filters).text);
}

/* "Thread-12 (serve)" becomes "Thread-N (serve)": a scraper makes a series of each name. */
static const char *kind_of_thread(lf_pprof *self, const char *name) {
    char *end = next_text(self);
    while (*name) {
        size_t digits = strspn(name, "0123456789");
        *end++ = (char)(digits ? 'N' : *name);
        name += digits ? digits : 1;
    }
    return end_text(self, end);
}

/* Pyroscope refuses a whole profile for one name that is not [a-zA-Z_][a-zA-Z0-9_]*, and takes
 * those that begin with two underscores for its own. */
static const char *label_name(lf_pprof *self, const char *key) {
    char *name = next_text(self);
    char *end = name;
    for (; *key; key++) {
        bool is_digit = *key >= '0' && *key <= '9';
        bool is_kept = is_digit || ((*key | 0x20) >= 'a' && (*key | 0x20) <= 'z');
        if (is_digit && end == name) {
            *end++ = '_';
        }
        if (is_kept || end != name + 1 || *name != '_') {
            *end++ = (char)(is_kept ? *key : '_');
        }
    }
    return end_text(self, end);
}

static void reserve_texts(lf_pprof *self, const lf_identity *identity) {
    const lf_profile *profile = self->profile;
    size_t size = ((size_t)identity->tag_count + 4) * COMMENT_SIZE;
    for (uint32_t i = 0; self->is_scraped && i < profile->thread_count; i++) {
        size += strlen(profile->threads[i].name) + 1 + PID_SIZE;
    }
    for (uint32_t i = 0; self->is_scraped && i < self->label_strings.count; i++) {
        size += strlen(profile->labels[i].key) + 2;
    }
    self->failed |= !lf_array_reserve(&self->made_texts, size);
}

/* Fills `names` with two values for each thread: those of the labels `thread` and `pid`. */
static void name_threads(lf_pprof *self, lf_array *names) {
    for (uint32_t i = 0; i < self->profile->thread_count && !self->failed; i++) {
        const lf_thread_row *thread = &self->profile->threads[i];
        uint32_t values[] = {
            intern(self, self->is_scraped ? kind_of_thread(self, thread->name) : thread->name),
            thread->pid};
        if (self->is_scraped && thread->pid) {
            char *text = next_text(self);
            values[1] =
                intern(self, end_text(self, text + snprintf(text, PID_SIZE, "%u", thread->pid)));
        }
        self->failed |= !lf_array_append(names, values, 2);
    }
}

static lf_pprof_key key_of(lf_pprof *self, const lf_sample *sample, const uint32_t *names,
                           detail level) {
    const lf_profile *profile = self->profile;
    const lf_thread_row *thread = &profile->threads[sample->thread];
    if (level == NO_LABELS) {
        return (lf_pprof_key){.stack = sample->stack};
    }
    bool has_state = profile->split && lf_mode_table[self->modes.first].has_waits &&
                     sample->state < LF_STATE_COUNT;
    return (lf_pprof_key){
        .stack = sample->stack,
        .thread = level == NO_THREADS ? 0 : names[2 * (size_t)sample->thread],
        .thread_id = level == EVERY_THREAD ? thread->id : 0,
        .pid = level == NO_THREADS ? 0 : names[2 * (size_t)sample->thread + 1],
        .state = has_state ? intern(self, lf_state_names[sample->state]) : 0,
        .labels = profile->split && sample->labels != LF_NONE ? sample->labels + 1 : 0,
    };
}

static bool has_weight(const lf_pprof *self, const lf_sample *sample) {
    bool any = false;
    for (int i = 0; i < self->modes.count; i++) {
        any |= sample->weights.of[self->modes.first + i] > 0;
    }
    return any;
}

static void add_weights(const lf_pprof *self, lf_pprof_sample *row, lf_weights weights) {
    lf_weights_add_packed(row->weights, self->modes, weights);
    lf_add_saturating(&row->rank, weights.of[self->types.of[self->types.main].mode]);
}

/* For a scrape, in which the samples of like threads become one. */
static void merge_samples(lf_pprof *self, const uint32_t *names, detail level) {
    const lf_profile *profile = self->profile;
    lf_table_release(&self->samples);
    for (uint32_t i = 0; names && i < profile->sample_count && !self->failed; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        if (has_weight(self, &sample)) {
            lf_pprof_key key = key_of(self, &sample, names, level);
            uint32_t index = lf_table_intern(&self->samples, &key);
            self->failed |= index == LF_NO_ROW;
            if (index != LF_NO_ROW) {
                add_weights(self, lf_table_at(&self->samples, index), sample.weights);
            }
        }
    }
}

/* Every sample, with those of one stack side by side: that is far quicker to write and to compress.
 */
static void list_samples(lf_pprof *self, const uint32_t *names) {
    const lf_profile *profile = self->profile;
    lf_array *rows = &self->samples.rows;
    uint32_t *places =
        lf_alloc(rows->budget, ((size_t)profile->tree.stack_count + 1) * sizeof *places);
    self->failed |= !places;
    for (uint32_t i = 0; places && i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        places[sample.stack + 1] += has_weight(self, &sample);
    }
    for (uint32_t i = 0; places && i < profile->tree.stack_count; i++) {
        places[i + 1] += places[i];
    }
    self->failed |= places && !lf_array_append(rows, NULL, places[profile->tree.stack_count]);
    for (uint32_t i = 0; places && names && i < profile->sample_count && !self->failed; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        if (has_weight(self, &sample)) {
            lf_pprof_sample *row = lf_array_at(rows, places[sample.stack]++);
            row->key = key_of(self, &sample, names, EVERY_THREAD);
            add_weights(self, row, sample.weights);
        }
    }
    lf_free(rows->budget, places);
}

static int heaviest_first(const void *left, const void *right) {
    const lf_pprof_sample *a = left;
    const lf_pprof_sample *b = right;
    return a->rank != b->rank ? (a->rank < b->rank ? 1 : -1)
                              : memcmp(&a->key, &b->key, sizeof a->key);
}

/* Alloy subtracts one scrape from the next, and knows a stack again by its addresses alone. */
static uint64_t address_of(const lf_frame *frame) {
    uint64_t hash = lf_hash_text((uint32_t)frame->line, frame->function);
    return lf_hash_text(hash, frame->file) >> 8 | 1;
}

/* Returns the frame's location. */
static uint32_t keep_frame(lf_pprof *self, uint32_t index, const lf_frame *frame) {
    uint32_t *id = lf_array_at(&self->location_ids, index);
    if (*id) {
        return *id;
    }
    lf_pprof_function function = {intern(self, frame->function), intern(self, frame->file),
                                  frame->first_line > 0 ? frame->first_line : 0};
    uint32_t known = self->functions.rows.count;
    lf_pprof_location location = {lf_table_intern(&self->functions, &function), frame->line,
                                  self->go ? address_of(frame) : 0};
    self->failed |=
        location.function == LF_NO_ROW || !lf_array_append(&self->locations, &location, 1);
    self->size += LOCATION_SIZE + (self->go ? VALUE_SIZE : 0) +
                  (location.function == known ? FUNCTION_SIZE : 0);
    return *id = self->locations.count;
}

static void keep_labels(lf_pprof *self, const lf_label_set *set) {
    self->size += (size_t)set->count * LABEL_SIZE;
    for (uint32_t i = set->first; i < set->first + set->count && !self->failed; i++) {
        uint32_t *strings = lf_array_at(&self->label_strings, i);
        if (!strings[0]) {
            const lf_label *label = &self->profile->labels[i];
            strings[0] = intern(self, self->is_scraped ? label_name(self, label->key) : label->key);
            strings[1] = intern(self, label->value);
            /* Two keys may have become one. A label with no value is left out. */
            for (uint32_t earlier = set->first; earlier < i; earlier++) {
                strings[1] *= *(uint32_t *)lf_array_at(&self->label_strings, earlier) != strings[0];
            }
        }
    }
}

/* Returns a bound on the bytes that it adds at worst: its locations may all be new. */
static size_t worst_size(const lf_pprof *self, uint32_t stack) {
    const lf_profile *profile = self->profile;
    size_t size = (size_t)LF_MAX_LABELS * 2 * (LF_MAX_LABEL_SIZE * 3 + LABEL_SIZE);
    for (; stack != LF_NONE; stack = profile->tree.stacks[stack].parent) {
        uint32_t index = profile->tree.stacks[stack].frame;
        const lf_frame *frame = &profile->tree.frames[index];
        size += sizeof index;
        if (!*(const uint32_t *)lf_array_at(&self->location_ids, index)) {
            size += strlen(frame->function) + strlen(frame->file) + 2 * (size_t)STRING_SIZE +
                    FUNCTION_SIZE + LOCATION_SIZE + VALUE_SIZE;
        }
    }
    return size;
}

static void keep_sample(lf_pprof *self, const lf_pprof_key *key) {
    const lf_profile *profile = self->profile;
    self->size += SAMPLE_SIZE + OWN_LABELS * LABEL_SIZE + (self->modes.count - 1) * VALUE_SIZE;
    for (uint32_t stack = key->stack; stack != LF_NONE;
         stack = profile->tree.stacks[stack].parent) {
        uint32_t frame = profile->tree.stacks[stack].frame;
        for (uint32_t id = keep_frame(self, frame, &profile->tree.frames[frame]); id; id >>= 7) {
            self->size++;
        }
    }
    if (key->labels) {
        keep_labels(self, &profile->label_sets[key->labels - 1]);
    }
}

/* With no limit to keep to, no sample's size need be worked out. */
static void keep_all_samples(lf_pprof *self) {
    const lf_profile *profile = self->profile;
    for (uint32_t i = 0; i < profile->tree.stack_count && !self->failed; i++) {
        keep_frame(self, profile->tree.stacks[i].frame,
                   &profile->tree.frames[profile->tree.stacks[i].frame]);
    }
    for (uint32_t i = 0; i < self->samples.rows.count && !self->failed; i++) {
        const lf_pprof_sample *sample = lf_table_at(&self->samples, i);
        if (sample->key.labels) {
            keep_labels(self, &profile->label_sets[sample->key.labels - 1]);
        }
    }
}

static void keep_heaviest_samples(lf_pprof *self) {
    static const lf_frame overflow = {LF_OVERFLOW_NAME, "", 0, 0};
    lf_array *rows = &self->samples.rows;
    lf_sort(rows->items, rows->count, rows->item_size, heaviest_first);
    uint32_t most = rows->count > LF_SCRAPE_SAMPLES ? LF_SCRAPE_SAMPLES - 1 : rows->count;
    uint32_t kept = 0;
    lf_weights rest = {{0}};
    for (uint32_t i = 0; i < rows->count && !self->failed; i++) {
        const lf_pprof_sample *sample = lf_array_at(rows, i);
        if (kept < most && self->size + worst_size(self, sample->key.stack) < LF_SCRAPE_BYTES) {
            keep_sample(self, &sample->key);
            memmove(lf_array_at(rows, kept++), sample, rows->item_size);
        } else {
            lf_weights_add(&rest, lf_weights_unpack(sample->weights, self->modes));
        }
    }
    if (lf_weight_in(rest, LF_MODE_ALL)) {
        lf_pprof_sample *last = memset(lf_array_at(rows, kept++), 0, rows->item_size);
        keep_frame(self, self->profile->tree.frame_count, &overflow);
        last->key.stack = LF_NONE;
        add_weights(self, last, rest);
    }
    rows->count = kept;
}

static size_t count_labels(const lf_profile *profile) {
    size_t count = 0;
    for (uint32_t i = 0; i < profile->label_set_count; i++) {
        size_t end = (size_t)profile->label_sets[i].first + profile->label_sets[i].count;
        count = end > count ? end : count;
    }
    return count;
}

bool lf_pprof_arrange(lf_pprof *self, lf_budget *budget, const lf_whole_profile *saved,
                      const lf_encoding *encoding) {
    const lf_profile *profile = self->profile = saved->profile;
    bool scraped = self->is_scraped = encoding->scraped;
    self->go = encoding->go;
    self->types =
        lf_sample_types_of(self->go, self->go ? encoding->mode : profile->mode, &saved->status);
    self->strings = lf_table_of(budget, sizeof(lf_pprof_string), sizeof(uint64_t));
    self->functions =
        lf_table_of(budget, sizeof(lf_row) + sizeof(lf_pprof_function), sizeof(lf_pprof_function));
    self->locations = lf_array_of(budget, sizeof(lf_pprof_location));
    self->location_ids = lf_array_of(budget, sizeof(uint32_t));
    self->label_strings = lf_array_of(budget, 2 * sizeof(uint32_t));
    self->made_texts = lf_array_of(budget, 1);
    self->size = HEAD_SIZE;
    self->failed =
        !lf_array_append(&self->location_ids, NULL, (size_t)profile->tree.frame_count + 1) ||
        !lf_array_append(&self->label_strings, NULL, count_labels(profile));
    add_words(self, saved->status.command);
    add_types(self);
    reserve_texts(self, &saved->status.identity);
    add_comments(self, &saved->status.identity);
    size_t sample_size = sizeof(lf_pprof_sample) + self->modes.count * sizeof(lf_weight);
    self->samples = lf_table_of(budget, sample_size, sizeof(lf_pprof_key));

    lf_array names = lf_array_of(budget, sizeof(uint32_t));
    name_threads(self, &names);
    if (scraped) {
        merge_samples(self, names.items, self->go ? NO_LABELS : KINDS_OF_THREAD);
    } else {
        list_samples(self, names.items);
    }
    if (scraped && !self->go && self->samples.rows.count > LF_SCRAPE_SAMPLES) {
        merge_samples(self, names.items, NO_THREADS);
    }
    lf_array_release(&names);
    (scraped ? keep_heaviest_samples : keep_all_samples)(self);
    return !self->failed;
}

void lf_pprof_release(lf_pprof *self) {
    lf_table_release(&self->strings);
    lf_table_release(&self->functions);
    lf_table_release(&self->samples);
    lf_array_release(&self->locations);
    lf_array_release(&self->location_ids);
    lf_array_release(&self->label_strings);
    lf_array_release(&self->made_texts);
}
