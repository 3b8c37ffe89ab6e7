#include "recorder/file_names.h"

#include "base/date.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const endings[LF_OCCASIONS] = {"s.json", "s-finding.json", "s-exit.json"};

lf_name_text lf_name_spell(const lf_record_name *name) {
    lf_date date = lf_date_of(name->written / 1000);
    lf_name_text spelt;
    snprintf(spelt.text, sizeof spelt.text,
             "liveflame-%04d%02d%02dT%02d%02d%02d.%03dZ-%" PRIu32 "-%08" PRIx32 "-%" PRIu32 "%s",
             date.year, date.month, date.day, date.hour, date.minute, date.second,
             (int)(name->written % 1000), name->pid, name->run, name->age, endings[name->occasion]);
    return spelt;
}

/* Skips to the next digit, and takes at most `most` of them. The caller checks by spelling. */
static uint32_t take_number(const char **at, size_t most, unsigned base) {
    static const char digits[] = "0123456789abcdef";
    const char *digit;
    while (**at && !memchr(digits, **at, base)) {
        ++*at;
    }
    uint64_t value = 0;
    for (; most && (digit = memchr(digits, **at, base)); most--, ++*at) {
        value = value * base + (uint64_t)(digit - digits);
    }
    return (uint32_t)value;
}

bool lf_name_read(const char *text, lf_record_name *name) {
    const char *at = text;
    lf_date date = {.year = (int16_t)take_number(&at, 4, 10)};
    uint8_t *parts[] = {&date.month, &date.day, &date.hour, &date.minute, &date.second};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        *parts[i] = (uint8_t)take_number(&at, 2, 10);
    }
    name->written = lf_date_seconds(date) * 1000 + take_number(&at, 3, 10);
    name->pid = take_number(&at, 10, 10);
    name->run = take_number(&at, 8, 16);
    name->age = take_number(&at, 10, 10);
    name->occasion = LF_OCCASIONS - 1;
    while (name->occasion != LF_BY_CLOCK && strcmp(at, endings[name->occasion]) != 0) {
        name->occasion--;
    }
    return name->written >= 0 && !strcmp(lf_name_spell(name).text, text);
}

#define DRAFT_PREFIX ".liveflame-draft-"

lf_name_text lf_name_of_draft(uint32_t run) {
    lf_name_text spelt;
    snprintf(spelt.text, sizeof spelt.text, DRAFT_PREFIX "%08" PRIx32, run);
    return spelt;
}

bool lf_name_is_draft(const char *text) {
    if (strncmp(text, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) != 0) {
        return false;
    }
    const char *at = text + strlen(DRAFT_PREFIX);
    return !strcmp(lf_name_of_draft(take_number(&at, 8, 16)).text, text);
}
