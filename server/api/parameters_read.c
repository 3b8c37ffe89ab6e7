#include "api/parameters.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    char text[240];
} phrase;

/* "a, b or c". */
static phrase join(const char *const *words, const char *last_joint) {
    phrase joined = {""};
    for (size_t i = 0; words[i]; i++) {
        const char *joint = words[i + 1] ? ", " : last_joint;
        size_t size = strlen(joined.text);
        snprintf(joined.text + size, sizeof joined.text - size, "%s%s", i ? joint : "", words[i]);
    }
    return joined;
}

/* The index of `word`, or of the NULL at the end. */
static size_t find(const char *const *words, const char *word) {
    size_t index = 0;
    while (words[index] && strcmp(words[index], word) != 0) {
        index++;
    }
    return index;
}

const char *lf_parameters_text(const lf_parameters *parameters, const char *name) {
    for (size_t i = 0; i < parameters->count; i++) {
        if (!strcmp(parameters->items[i].name, name)) {
            return parameters->items[i].value;
        }
    }
    return NULL;
}

void lf_parameters_allow(lf_parameters *parameters, const char *const *names) {
    for (size_t i = 0; i < parameters->count; i++) {
        const char *name = parameters->items[i].name;
        if (!names[find(names, name)]) {
            lf_problem_set(&parameters->problem, 400, "unknown_parameter",
                           "unknown parameter %s: this route takes %s", lf_quote(name).text,
                           names[0] ? join(names, " and ").text : "none");
        }
    }
}

void lf_parameters_exclude(lf_parameters *parameters, const char *name, const char *const *others) {
    for (; *others && lf_parameters_text(parameters, name); others++) {
        if (lf_parameters_text(parameters, *others)) {
            lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                           "%s and %s cannot be used together: give one of them", name, *others);
        }
    }
}

void lf_parameters_reject(lf_parameters *parameters, const char *name, const char *accepted) {
    const char *value = lf_parameters_text(parameters, name);
    lf_problem_set(&parameters->problem, 400, "invalid_parameter", "%s must be %s, not %s", name,
                   accepted, lf_quote(value ? value : "").text);
}

size_t lf_parameters_choice(lf_parameters *parameters, const char *name,
                            const char *const *choices) {
    const char *value = lf_parameters_text(parameters, name);
    size_t index = value ? find(choices, value) : 0;
    if (!choices[index]) {
        lf_parameters_reject(parameters, name, join(choices, " or ").text);
        return 0;
    }
    return index;
}

bool lf_parameters_flag(lf_parameters *parameters, const char *name) {
    static const char *const choices[] = {"false", "true", NULL};
    return lf_parameters_choice(parameters, name, choices) == 1;
}

/* NaN, which is in no range, unless all of `text` is a number made of those characters. strtod
 * alone would also take spaces, hexadecimal and "inf". */
static double read_number(const char *text, const char *characters) {
    char *end = NULL;
    double number = strtod(text, &end);
    return *text && !*end && !text[strspn(text, characters)] ? number : NAN;
}

static double read_decimal(const char *text) {
    return read_number(text, "0123456789.eE+-");
}

uint64_t lf_parameters_whole(lf_parameters *parameters, const char *name, uint64_t least,
                             uint64_t most, uint64_t otherwise) {
    const char *value = lf_parameters_text(parameters, name);
    if (!value) {
        return otherwise;
    }
    double number = read_number(value, "0123456789");
    if (number >= (double)least && number <= (double)most) {
        return (uint64_t)number;
    }
    phrase accepted;
    snprintf(accepted.text, sizeof accepted.text, "a whole number from %" PRIu64 " to %" PRIu64,
             least, most);
    lf_parameters_reject(parameters, name, accepted.text);
    return otherwise;
}

lf_time lf_parameters_duration(lf_parameters *parameters, const char *name, unsigned most_seconds,
                               lf_time otherwise) {
    const char *value = lf_parameters_text(parameters, name);
    if (!value) {
        return otherwise;
    }
    double seconds = read_decimal(value);
    if (seconds > 0 && seconds <= most_seconds) {
        lf_time duration = llround(seconds * LF_SECOND);
        return duration ? duration : 1;
    }
    phrase accepted;
    snprintf(accepted.text, sizeof accepted.text, "a number of seconds above 0 and at most %u",
             most_seconds);
    lf_parameters_reject(parameters, name, accepted.text);
    return otherwise;
}

bool lf_parameters_point(lf_parameters *parameters, const char *name, lf_time *point) {
    /* Far in the future, yet small enough to catch a time in milliseconds. */
    const double latest = 1e11;
    const char *value = lf_parameters_text(parameters, name);
    if (!value) {
        return false;
    }
    double seconds = read_decimal(value);
    if (seconds >= 0 && seconds <= latest) {
        *point = llround(seconds * LF_SECOND);
        return true;
    }
    lf_parameters_reject(parameters, name, "a time in Unix seconds, from 0 to 1e11");
    return false;
}
