/* The filters that a profile was made with, as the user would type them. Plain data; any thread. */
#ifndef LF_MODEL_FILTER_TEXT_H
#define LF_MODEL_FILTER_TEXT_H

#include "model/record.h"

typedef enum {
    LF_FILTER_PID,
    LF_FILTER_THREAD,
    LF_FILTER_STATE,
    LF_FILTER_LABEL,
    LF_FILTER_OPERATION_ID,
    LF_FILTER_TRACE_ID,
    LF_FILTER_KINDS,
} lf_filter_kind;

enum {
    LF_LISTED_FILTERS = LF_FILTER_OPERATION_ID, /* the values of those before it can be listed */
    LF_FILTER_SIZE = 2 * LF_MAX_LABEL_SIZE + 8,
};

/* Their parameters, and then NULL. */
extern const char *const lf_filter_names[LF_FILTER_KINDS + 1];

static inline bool lf_filter_is_number(lf_filter_kind kind) {
    return kind == LF_FILTER_PID || kind == LF_FILTER_OPERATION_ID;
}

/* Valid UTF-8; empty for a filter that was not given. */
typedef struct {
    char of[LF_FILTER_KINDS][LF_FILTER_SIZE];
} lf_filters;

void lf_filters_set(lf_filters *filters, lf_filter_kind kind, const char *text);
void lf_filters_set_number(lf_filters *filters, lf_filter_kind kind, uint64_t number);

/* Such as "pid=7 label=tenant:acme"; empty if there are none. */
typedef struct {
    char text[LF_FILTER_KINDS * (LF_FILTER_SIZE + 16)];
} lf_filters_phrase;
lf_filters_phrase lf_filters_text(const lf_filters *filters);

/* The values that one filter could have had: each once, and each ended by a zero byte. */
typedef struct {
    uint16_t size;
    bool has_more; /* some found no room */
    char text[1021];
} lf_filter_values;

void lf_filter_values_add(lf_filter_values *values, const char *text);
void lf_filter_values_add_number(lf_filter_values *values, uint64_t number);

/* Of the labels, those with the key of the filter `wanted` are listed if there are any. */
void lf_filter_values_add_label(lf_filter_values *values, const char *wanted, const char *key,
                                const char *value);

/* The one after `value`, or the first for NULL. NULL at the end. */
static inline const char *lf_filter_values_next(const lf_filter_values *values, const char *value) {
    const char *next = value ? lf_word_after(value) : values->text;
    return next < values->text + values->size ? next : NULL;
}

/* Lower-case hexadecimal. `text` has room for twice `size`, and a terminator. */
void lf_hex_of(char *text, const uint8_t *bytes, size_t size);

#endif
