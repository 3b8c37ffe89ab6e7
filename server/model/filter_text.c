#include "model/filter_text.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <stdio.h>

const char *const lf_filter_names[LF_FILTER_KINDS + 1] = {
    [LF_FILTER_PID] = "pid",
    [LF_FILTER_THREAD] = "thread",
    [LF_FILTER_STATE] = "state",
    [LF_FILTER_LABEL] = "label",
    [LF_FILTER_OPERATION_ID] = "operation_id",
    [LF_FILTER_TRACE_ID] = "trace_id",
};

void lf_filters_set(lf_filters *filters, lf_filter_kind kind, const char *text) {
    lf_utf8_clean(filters->of[kind], LF_FILTER_SIZE, lf_bytes_of(text));
}

void lf_filters_set_number(lf_filters *filters, lf_filter_kind kind, uint64_t number) {
    snprintf(filters->of[kind], LF_FILTER_SIZE, "%" PRIu64, number);
}

lf_filters_phrase lf_filters_text(const lf_filters *filters) {
    lf_filters_phrase phrase = {""};
    char *end = phrase.text;
    for (int kind = 0; kind < LF_FILTER_KINDS; kind++) {
        if (*filters->of[kind]) {
            end = stpcpy(stpcpy(end, end > phrase.text ? " " : ""), lf_filter_names[kind]);
            end = stpcpy(stpcpy(end, "="), filters->of[kind]);
        }
    }
    return phrase;
}

void lf_filter_values_add(lf_filter_values *values, const char *text) {
    for (const char *value = NULL; (value = lf_filter_values_next(values, value));) {
        if (!strcmp(value, text)) {
            return;
        }
    }
    size_t size = strlen(text) + 1;
    if (size > sizeof values->text - values->size) {
        values->has_more = true;
    } else if (*text) {
        memcpy(values->text + values->size, text, size);
        values->size += size;
    }
}

void lf_filter_values_add_number(lf_filter_values *values, uint64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    lf_filter_values_add(values, text);
}

void lf_filter_values_add_label(lf_filter_values *values, const char *wanted, const char *key,
                                const char *value) {
    char label[2 * sizeof values->text];
    snprintf(label, sizeof label, "%s:%s", key, value);
    size_t key_size = strcspn(wanted, ":") + 1;
    bool has_key = !strncmp(label, wanted, key_size);
    bool others_have_key = values->size && !strncmp(values->text, wanted, key_size);
    if (has_key && !others_have_key) {
        *values = (lf_filter_values){0};
    }
    if (has_key || !others_have_key) {
        lf_filter_values_add(values, label);
    }
}

void lf_hex_of(char *text, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    }
}
