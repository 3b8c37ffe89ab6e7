/* The values of a saved file, checked. */
#include "base/hash.h"
#include "base/utf8.h"
#include "formats/load/state.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* What the encoders have room for. */
enum { LONGEST_TEXT = 1024 };

/* Small enough that sums of a few cannot overflow. */
#define MOST_COUNT ((int64_t)1 << 60)
#define MOST_SECONDS 1e12

void lf_load_fail(lf_loader *loader, const char *format, ...) {
    if (!loader->status) {
        loader->status = LF_INVALID;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(loader->error->text, sizeof loader->error->text, format, arguments);
        va_end(arguments);
    }
}

bool lf_load_check(lf_loader *loader, bool ok, const char *name, const char *accepted) {
    if (!ok && loader->part) {
        lf_load_fail(loader, "is damaged: in %s[%" PRIu32 "], %s must be %s", loader->part,
                     loader->row, name, accepted);
    } else if (!ok) {
        lf_load_fail(loader, "is damaged: %s must be %s", name, accepted);
    }
    return ok;
}

bool lf_load_check_memory(lf_loader *loader, bool ok) {
    loader->status = !ok && !loader->status ? LF_NO_MEMORY : loader->status;
    return ok;
}

void *lf_load_alloc(lf_loader *loader, size_t count, size_t size) {
    void *block = lf_alloc(loader->budget, count * size);
    if (!lf_load_check_memory(loader, block && lf_array_append(&loader->blocks, &block, 1))) {
        lf_free(loader->budget, block);
        return NULL;
    }
    return block;
}

typedef struct {
    lf_row row;
    uint64_t hash;
    const char *text;
} text_row;

const char *lf_load_intern(lf_loader *loader, const char *text) {
    if (!loader->texts.key_size) {
        loader->texts = lf_table_of(loader->budget, sizeof(text_row), sizeof(uint64_t));
    }
    char clean[LONGEST_TEXT + 1];
    size_t size = lf_utf8_clean(clean, sizeof clean, lf_bytes_of(text));
    for (uint64_t hash = lf_hash_bytes(0, clean, size);; hash++) {
        uint32_t index = lf_table_intern(&loader->texts, &hash);
        if (!lf_load_check_memory(loader, index != LF_NO_ROW)) {
            return "";
        }
        text_row *row = lf_table_at(&loader->texts, index);
        if (!row->text) {
            char *copy = lf_load_alloc(loader, size + 1, 1);
            return copy ? (row->text = memcpy(copy, clean, size)) : "";
        }
        if (!strcmp(row->text, clean)) {
            return row->text;
        }
    }
}

const cJSON *lf_field(const cJSON *object, const char *name) {
    const cJSON *item =
        cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
    return cJSON_IsNull(item) ? NULL : item;
}

int64_t lf_item_whole(lf_loader *loader, const cJSON *item, const char *name, int64_t least,
                      int64_t most) {
    double value = item && cJSON_IsNumber(item) ? item->valuedouble : NAN;
    if (value >= (double)least && value <= (double)most && value == floor(value)) {
        return (int64_t)value;
    }
    char accepted[80];
    if (most < least) {
        snprintf(accepted, sizeof accepted, "an index into a list that is empty");
    } else if (most < MOST_COUNT) {
        snprintf(accepted, sizeof accepted, "a whole number from %" PRId64 " to %" PRId64, least,
                 most);
    } else {
        snprintf(accepted, sizeof accepted, "a whole number that is not negative");
    }
    lf_load_check(loader, false, name, accepted);
    return least;
}

lf_time lf_item_time(lf_loader *loader, const cJSON *item, const char *name) {
    double seconds = item && cJSON_IsNumber(item) ? item->valuedouble : NAN;
    bool ok = lf_load_check(loader, fabs(seconds) <= MOST_SECONDS, name, "a number of seconds");
    return ok ? llround(seconds * LF_SECOND) : 0;
}

const char *lf_field_text(lf_loader *loader, const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(lf_field(object, name));
    return lf_load_check(loader, text != NULL, name, "text") ? lf_load_intern(loader, text) : "";
}

bool lf_field_flag(lf_loader *loader, const cJSON *object, const char *name) {
    const cJSON *item = lf_field(object, name);
    return lf_load_check(loader, cJSON_IsBool(item), name, "true or false") && cJSON_IsTrue(item);
}

uint32_t lf_field_number(lf_loader *loader, const cJSON *object, const char *name) {
    return (uint32_t)lf_item_whole(loader, lf_field(object, name), name, 0, UINT32_MAX);
}

uint64_t lf_field_count(lf_loader *loader, const cJSON *object, const char *name) {
    return (uint64_t)lf_item_whole(loader, lf_field(object, name), name, 0, MOST_COUNT);
}

lf_time lf_field_time(lf_loader *loader, const cJSON *object, const char *name) {
    return lf_item_time(loader, lf_field(object, name), name);
}

uint64_t lf_field_count_or_zero(lf_loader *loader, const cJSON *object, const char *name) {
    return lf_field(object, name) ? lf_field_count(loader, object, name) : 0;
}

lf_time lf_field_time_or(lf_loader *loader, const cJSON *object, const char *name,
                         lf_time otherwise) {
    return lf_field(object, name) ? lf_field_time(loader, object, name) : otherwise;
}

bool lf_field_flag_or_false(lf_loader *loader, const cJSON *object, const char *name) {
    return lf_field(object, name) && lf_field_flag(loader, object, name);
}

const char *lf_field_text_or(lf_loader *loader, const cJSON *object, const char *name,
                             const char *otherwise) {
    return name && lf_field(object, name) ? lf_field_text(loader, object, name) : otherwise;
}

unsigned lf_field_word(lf_loader *loader, const cJSON *object, const char *name,
                       const char *const *words) {
    const char *word = lf_field_text(loader, object, name);
    /* A later release may add a word, but not one like "Running". */
    lf_load_check(loader, *word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_")],
                  name, "a word in lower case");
    unsigned index = 0;
    while (words[index] && strcmp(words[index], word) != 0) {
        index++;
    }
    return index;
}

lf_items lf_field_items(lf_loader *loader, const cJSON *object, const char *name) {
    const cJSON *array = lf_field(object, name);
    if (!lf_load_check(loader, array && cJSON_IsArray(array), name, "a list")) {
        return (lf_items){0};
    }
    return (lf_items){array->child, (uint32_t)cJSON_GetArraySize(array)};
}
